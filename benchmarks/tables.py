"""The online models on real tables, beside River's DenStream and MiniBatchKMeans, on one thread.

python -m benchmarks.tables FOLDER

The tables are those of `FOLDER/real` that are no embeddings, as in `benchmarks.quality`. With no
folder, it is scikit-learn's handwritten digits. All get the same rows, already scaled. Shoal has
its defaults, and is timed from its first point. River has the epsilon that Shoal arrived at, and is
timed on the later half of up to 6,000 rows.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.online import heading, report, run_kmeans, run_river, run_shoal
from benchmarks.quality import generate, read_folder
from stream_algos import warm_up

RIVER_ROWS = 6000


def compare(name, points, truth):
    model, ours, found = run_shoal(points, truth)
    _, theirs, notes = run_river(points[:RIVER_ROWS], truth[:RIVER_ROWS], model.epsilon)
    what = f"{name}, {len(points):,} x {points.shape[1]}"
    report(f"{what}, DenStream", ours, theirs, 2, found, notes)
    run_kmeans(f"{what}, k-means", points, truth, len(np.unique(truth)), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    sets = read_folder(folder, "real", 0) if folder else generate("real", 0)
    warm_up()
    heading("per second")
    with threadpool_limits(1):
        for name, points, truth, settings in sets:
            if "metric" not in settings:
                spreads = np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
                compare(name, points / spreads if "scale" in settings else points, truth)


if __name__ == "__main__":
    main()
