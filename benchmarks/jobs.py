"""Times whole default jobs on embeddings: planning, the choice of k, clustering and the report.

python -m benchmarks.jobs                        generated topics
python -m benchmarks.jobs FOLDER                 real embeddings, as in benchmarks.quality
python -m benchmarks.jobs FOLDER --before TREE   also beside another checkout of Shoal

The points are those of FOLDER/text/*.npz, largest file first, until there are 11,000, shuffled.
Every side gets one thread. Times are the least processor seconds of two runs.
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

POINTS, COLUMNS = 11_000, 384
JOBS = {
    "hdbscan": POINTS,
    "agglomerative": POINTS,
    "kmeans": POINTS,
    "gaussian_mixture": 4000,
    "tree": POINTS,
}


def read(folder):
    vectors, labels = np.empty((0, COLUMNS)), np.empty(0, int)
    for path in sorted((folder / "text").glob("*.npz"), key=lambda path: -path.stat().st_size):
        if len(labels) < POINTS:
            with np.load(path) as stored:
                vectors = np.vstack([vectors, stored["vectors"]])
                labels = np.append(labels, stored["labels"] + labels.max(initial=-1) + 1)
    if not len(labels):
        sys.exit(f"There is no .npz file in {folder / 'text'}.")
    rows = np.random.default_rng(0).permutation(min(len(labels), POINTS))
    return vectors[rows], labels[rows]


def generate():
    """Overlapping topics, with a spread that falls from axis to axis as that of embeddings does."""
    rng = np.random.default_rng(0)
    labels = rng.integers(50, size=POINTS)
    points = rng.normal(size=(50, COLUMNS))[labels] + rng.normal(size=(POINTS, COLUMNS))
    return points / np.sqrt(np.arange(4, COLUMNS + 4)), labels


def measure(name, points, checkout):
    """The seconds and labels of one method, or None if this checkout lacks it."""
    sys.path.insert(0, str(checkout))
    import offline

    def job():
        if name == "EVoC":
            from evoc import EVoC

            return EVoC().fit_predict(points.astype(np.float32))
        return offline.cluster(points, name, metric="cosine").to_dict()["labels"]

    if name not in ("EVoC", *(entry["name"] for entry in offline.algorithms())):
        return None
    times = []
    for _ in range(2):  # the first also loads or compiles kernels
        start = time.process_time()
        labels = job()
        times.append(time.process_time() - start)
    return min(times), labels


def in_fresh_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--before", type=Path, help="another checkout of Shoal")
    parser.add_argument("--methods", nargs="+", choices=JOBS, default=list(JOBS))
    args, here = parser.parse_args(), Path(__file__).parents[1]
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "NUMBA")})
    vectors, truth = read(args.folder) if args.folder else generate()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    print("| Job | Points | Seconds | AMI | Beside | Seconds | AMI | Ratio |\n" + "|---" * 8 + "|")
    for name in args.methods:
        points, classes = vectors[: JOBS[name]], truth[: JOBS[name]]
        ours, peer, theirs = in_fresh_process(name, points, here), "", None
        if name == "tree":
            peer, theirs = "EVoC", in_fresh_process("EVoC", points, here)
        elif args.before:
            peer, theirs = "before", in_fresh_process(name, points, args.before.resolve())
        left, right = (
            f"{side[0]:.2f} | {adjusted_mutual_info_score(classes, side[1]):.3f}" if side else " | "
            for side in (ours, theirs)
        )
        ratio = f"{theirs[0] / ours[0]:.1f}x" if theirs else ""
        print(f"| {name} | {len(points):,} | {left} | {peer} | {right} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
