"""The online models on text embeddings, beside MiniBatchKMeans and a matrix product, on one thread.

python -m benchmarks.embeddings FOLDER

FOLDER is as for `benchmarks.quality`: its `text` folder holds .npz files of `vectors`. The largest
file is one stream, and all files together are another. With no folder, topics are generated. Rows
are shuffled, and rotated so that vectors that were stored as bytes do not round exactly again.
Times are CPU times. Each model is timed from its first point, seeding and refreshes included.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_limits

from benchmarks.online import heading, report, seconds
from stream_algos import DenStream, OnlineKMeans, warm_up

BATCH, CENTERS = 1024, 1000


def streams(folder):
    """Yield names, and rows of unit length."""
    rng = np.random.default_rng(0)
    if folder:
        files = {path.stem: np.load(path)["vectors"] for path in sorted(folder.glob("text/*.npz"))}
        if not files:
            raise SystemExit(f"{folder / 'text'} has no .npz files")
        largest = max(files, key=lambda name: len(files[name]))
        sets = {largest: files[largest], "all files": np.vstack(list(files.values()))}
    else:
        topics = rng.normal(size=(80, 48))[rng.integers(80, size=20_000)]
        sets = {"generated": rng.normal(topics, 0.8) @ rng.normal(size=(48, 384))}
    for name, vectors in sets.items():
        rotation = np.linalg.qr(rng.normal(size=(vectors.shape[1],) * 2)).Q
        rows = rng.permutation(vectors) @ rotation
        yield name, rows / np.linalg.norm(rows, axis=1, keepdims=True)


def rate(function, rows):
    """Rows a second at the best of three calls, or of a third of a second's, and the result."""
    first, _ = seconds(function, 1, time.process_time)
    elapsed, result = seconds(function, max(round(1 / 3 / first), 2), time.process_time)
    return len(rows) / min(first, elapsed), result


def in_batches(learn, rows):
    return [learn(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH)][-1]


def kmeans(rows, k):
    def peer():
        return MiniBatchKMeans(k, batch_size=BATCH, compute_labels=False, random_state=0)

    def error(centers):
        return f"error {np.mean(pairwise_distances_argmin_min(rows, centers)[1] ** 2):.4f}"

    ours, model = rate(lambda: in_batches(OnlineKMeans(k).partial_fit, rows), rows)
    theirs, other = rate(lambda: in_batches(peer().partial_fit, rows), rows)
    centers = np.array([cluster.center for cluster in model.clusters()])
    report(f"k-means, k={k}", ours, theirs, 2, error(centers), error(other.cluster_centers_))


def denstream(rows):
    singles = rows.astype(np.float32)
    product, _ = rate(
        lambda: in_batches(lambda part: (part @ singles[:CENTERS].T).argmax(axis=1), singles), rows
    )
    learnt, model = rate(lambda: in_batches(DenStream(metric="cosine").partial_fit, rows), rows)
    notes = f"{len(model.micro_clusters().id)} micro", f"{CENTERS} centres"
    report("DenStream partial_fit", learnt, product, 0.8, *notes)
    predicted, _ = rate(lambda: in_batches(model.predict, rows), rows)
    report("DenStream predict", predicted, product, 1, *notes)
    times = [seconds(partial(model.learn, row[None], refresh=True))[0] for row in rows[:20]]
    print(f"A refresh: median {np.median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    warm_up()
    with threadpool_limits(1):
        for name, rows in streams(folder):
            heading(f"{name}, {len(rows):,} x {rows.shape[1]}, per second")
            for k in (8, 150, 1000):
                kmeans(rows, k)
            denstream(rows)


if __name__ == "__main__":
    main()
