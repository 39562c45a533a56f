"""The online models beside River's DenStream and scikit-learn's MiniBatchKMeans, on one thread.

Shoal is timed from its first point, refreshes included. River is timed after its start-up, and is
given its points as ready-made dicts. ARI is on the last points, with each noise point on its own.
"""

import argparse
import copy
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from river.cluster import DenStream as RiverDenStream
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks.quality import agreement
from benchmarks.workloads import blobs
from stream_algos import DenStream, OnlineKMeans, warm_up

HALF_LIFE, MU, BETA, NOISE = 5000, 10, 0.3, 0.05
RIVER_TICK = 100  # points in one unit of River's clock
# Dimensions: blobs, and the epsilon that suits them. Cosine rows are normalised for River.
EUCLIDEAN = {2: (10, 0.012), 16: (20, 0.096), 128: (20, 0.27)}
COSINE = {384: (20, 0.042), 1536: (20, 0.042)}
TESTED = 1000


def seconds(function, repeats=1, clock=time.perf_counter):
    """The best time of several calls, and the last one's result."""
    best = np.inf
    for _ in range(repeats):
        start = clock()
        result = function()
        best = min(best, clock() - start)
    return best, result


def as_dicts(points):
    return [dict(enumerate(row)) for row in points.tolist()]


def learn_each(model, rows):
    for row in rows:
        model.learn_one(row)


def learn_and_predict_each(model, rows):
    for row in rows:
        model.learn_one(row)
        model.predict_one(row)


def run_river(points, truth, epsilon):
    """Return River's model, its points a second, and a description of what it found."""
    start_up = 1000 if points.shape[1] <= 128 else 300
    model = RiverDenStream(RIVER_TICK / HALF_LIFE, BETA, MU, epsilon, start_up, RIVER_TICK)
    rows = as_dicts(points)
    learn_each(model, rows[: len(rows) // 2])
    elapsed, _ = seconds(lambda: learn_each(model, rows[len(rows) // 2 :]))
    judge = copy.deepcopy(model)
    judge.predict_one(rows[-1])  # reclusters; the rest of predict_one is the nearest centre
    centers = np.array([list(center.values()) for center in judge.centers.values()])
    found = [np.linalg.norm(centers - point, axis=1).argmin() for point in points[-TESTED:]]
    count = len(model.p_micro_clusters) + len(model.o_micro_clusters)
    quality = f"{count} micro, ARI {agreement(truth[-TESTED:], np.array(found)):.2f}"
    return model, len(rows) / 2 / elapsed, quality


def run_shoal(points, truth, **settings):
    elapsed, model = seconds(lambda: DenStream(**settings).partial_fit(points), repeats=3)
    score = agreement(truth[-TESTED:], model.predict(points[-TESTED:]))
    return model, len(points) / elapsed, f"{len(model.micro_clusters().id)} micro, ARI {score:.2f}"


def heading(title):
    print(f"{title:42} {'Shoal':>11} {'':21} {'peer':>10} {'':21} {'ratio':>8} target")


def report(what, ours, theirs, target, our_notes="", their_notes=""):
    ratio = ours / theirs
    print(
        f"{what:42} {ours:11,.0f} {our_notes:21} {theirs:10,.0f} {their_notes:21}"
        f" {ratio:7.1f}x {target:4}x{'' if ratio >= target else '  SHORT'}",
        flush=True,
    )


def denstream(d):
    k, epsilon = EUCLIDEAN[d]
    points, truth = blobs(100_000, d, k, noise=NOISE)
    river, rate, notes = run_river(points[:20_000], truth[:20_000], epsilon)
    same = {"epsilon": epsilon, "mu": MU, "beta": BETA, "half_life": HALF_LIFE}
    for name, settings, target in (
        ("same epsilon", same, 25 if d == 128 else 40),
        ("defaults", {}, 20 if d == 2 else 10),
        ("defaults, same half-life", {"half_life": HALF_LIFE}, 15 if d == 16 else 25),
    ):
        model, ours, found = run_shoal(points, truth, **settings)
        report(f"partial_fit, d={d}, {name}", ours, rate, target, found, notes)

    rows = as_dicts(points[:20_000])
    theirs = 100 / seconds(lambda: learn_and_predict_each(river, rows[:100]))[0]
    ours = len(rows) / seconds(lambda: learn_and_predict_each(DenStream(**same), rows), 2)[0]
    report(f"learn_one + predict_one, d={d}, dicts", ours, theirs, 100)
    if d == 2:
        ours = 1 / seconds(lambda: model.learn(points[:1], refresh=True), repeats=20)[0]
        notes = f"{len(river.p_micro_clusters)} potential"
        report("refreshes, d=2, defaults", ours, theirs, 1, found, notes)


def embeddings(d):
    k, epsilon = COSINE[d]
    points, truth = blobs(20_000, d, k, noise=NOISE)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    _, rate, notes = run_river(points[:4000], truth[:4000], epsilon)
    _, ours, found = run_shoal(points, truth, metric="cosine")
    report(f"partial_fit, d={d}, defaults, cosine", ours, rate, 10, found, notes)


def short_half_life(before):
    here, rates = Path(__file__).resolve().parent, []
    for checkout in (here.parent, before.resolve()) if before else (here.parent,):
        command = [sys.executable, here / "short_half_life.py"]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)})
        rates.append(float(output))
    if before:
        report("partial_fit, d=8, half-life 200", *rates, 3, "", "before")
    else:
        print(f"{'partial_fit, d=8, half-life 200':42} {rates[0]:11,.0f}")


def kmeans(d):
    k, _ = EUCLIDEAN[d]
    run_kmeans(f"k-means partial_fit, d={d}", *blobs(200_000, d, k), k, 1 if d == 128 else 2)


def run_kmeans(what, points, truth, k, target):
    def mini_batches():
        model = MiniBatchKMeans(k, batch_size=1024, compute_labels=False, random_state=0)
        for start in range(0, len(points), 1024):
            model.partial_fit(points[start : start + 1024])
        return model

    rates, notes = [], []
    for fit in (lambda: OnlineKMeans(k).partial_fit(points), mini_batches):
        elapsed, model = seconds(fit, repeats=3)
        rates.append(len(points) / elapsed)
        notes.append(f"ARI {agreement(truth[-TESTED:], model.predict(points[-TESTED:])):.2f}")
    report(what, *rates, target, *notes)


def main():
    parts = {"denstream": EUCLIDEAN, "embeddings": COSINE, "kmeans": EUCLIDEAN}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--before", type=Path, help="another checkout of Shoal")
    args = parser.parse_args()
    chosen = args.only or parts
    warm_up()
    heading("per second")
    with threadpool_limits(1):
        for run in (denstream, embeddings, kmeans):
            for d in parts[run.__name__] if run.__name__ in chosen else ():
                run(d)
    if "denstream" in chosen:
        short_half_life(args.before)


if __name__ == "__main__":
    main()
