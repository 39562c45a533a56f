"""How well untuned DenStream clusters a folder of labelled files.

The folder has a subfolder for each suite, of CSV files (plain or gzipped) with a header row and the
label last; -1 is noise. A suite's optional settings.json gives a file's metric or scaling, such as
{"intents": {"metric": "cosine"}}. With no folder, a few generated sets are scored.

Rows are shuffled, at most 20,000 are learnt once, and all are then predicted. A suite named `drift`
is instead learnt in order (40,000 rows at most) with a half-life of 200 points, and the last 200
are predicted at each of 20 checkpoints.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.workloads import blobs
from stream_algos import OUTLIER_THRESHOLD, DenStream, OnlineKMeans

HORIZON, CHECKPOINTS = 200, 20


def agreement(truth, found):
    """The adjusted Rand index, with each noise point, true or found, as a cluster of its own."""
    alone = -1 - np.arange(len(truth))
    return adjusted_rand_score(np.where(truth < 0, alone, truth), np.where(found < 0, alone, found))


def read_folder(folder):
    for path in sorted(folder.glob("*/*.csv*")):
        with_settings = path.with_name("settings.json")
        settings = json.loads(with_settings.read_text()) if with_settings.exists() else {}
        name = path.name.partition(".csv")[0]
        rows, header = np.loadtxt(path, delimiter=",", skiprows=1), read_header(path)
        if header[-1] == "label":
            yield path.parent.name, name, rows[:, :-1], rows[:, -1], settings.get(name, {})


def read_header(path):
    return np.loadtxt(path, delimiter=",", max_rows=1, dtype=str)


def generate():
    yield "shapes", "moons", *make_moons(2000, noise=0.08, random_state=0), {}
    yield "shapes", "circles", *make_circles(2000, noise=0.05, factor=0.5, random_state=0), {}
    for d in (2, 16, 128):
        yield "blobs", f"noisy, d={d}", *blobs(10_000, d, noise=0.05), {}
    points, truth = blobs(20_000, 2, k=5)
    yield "drift", "moving blobs", points + np.linspace(0, 2, len(points))[:, None], truth, {}
    yield "real", "digits", *load_digits(return_X_y=True), {}


def score_drift(points, truth, settings):
    model, scores = DenStream(half_life=HORIZON, **settings), []
    for piece in np.array_split(np.arange(min(len(points), 40_000)), CHECKPOINTS):
        model.partial_fit(points[piece])
        recent = piece[-HORIZON:]
        scores.append(agreement(truth[recent], model.predict(points[recent])))
    return {"ARI": np.mean(scores)}


def score_shuffled(points, truth, settings, seed):
    chosen = np.random.default_rng(seed).permutation(len(points))[:20_000]
    points, truth = points[chosen], truth[chosen]
    model = DenStream(**settings)
    found, scores = model.learn(points, refresh=True)
    result = {"ARI": agreement(truth, found)}
    if truth.min() < 0:
        result["outlier AUC"] = roc_auc_score(truth < 0, scores)
    else:
        result["% flagged"] = 100 * np.mean(scores > OUTLIER_THRESHOLD)
    if not settings:
        k = len(np.unique(truth[truth >= 0]))
        online = OnlineKMeans(k).partial_fit(points)
        centers = np.array([cluster.center for cluster in online.clusters()])
        error = ((points - centers[online.predict(points)]) ** 2).sum()
        result["k-means SSE"] = error / KMeans(k, n_init=10, random_state=0).fit(points).inertia_
    return result


def print_row(name, result):
    columns = ("ARI", "outlier AUC", "% flagged", "k-means SSE")
    cells = (f"{key} {result[key]:.3f}" if key in result else "" for key in columns)
    print(f"{name:28}", *(f"{cell:18}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the shuffle")
    args = parser.parse_args()
    suites = defaultdict(lambda: defaultdict(list))
    for suite, name, points, truth, told in read_folder(args.folder) if args.folder else generate():
        if suite == "drift":
            result = score_drift(points, truth, told)
        else:
            result = score_shuffled(points, truth, told, args.seed)
        print_row(f"{suite}/{name}", result)
        for key, value in result.items():
            suites[suite][key].append(value)
    if not suites:
        parser.error(f"{args.folder} has no subfolder with CSV files whose last column is `label`")
    for suite, results in suites.items():
        print_row(f"{suite}, mean", {key: np.mean(values) for key, values in results.items()})


if __name__ == "__main__":
    main()
