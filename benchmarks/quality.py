"""How well untuned DenStream clusters a folder of labelled files, over several orders of the rows.

The folder has a subfolder for each suite, of CSV files (plain or gzipped) with a header row and the
label last; -1 is noise. A suite's optional settings.json gives a file's metric or scaling, such as
{"intents": {"metric": "cosine"}}. Those of `tables` are given as data frames, so they are scaled.
Embeddings are .npz files of `vectors` and `labels`, scored under cosine: whole, and as draws of 3,
10 and 30 of their classes (but not log lines). With no folder, a few generated sets are scored.

Rows are shuffled, at most 20,000 are learnt once, and all are then predicted. A suite named `drift`
is instead learnt in order (40,000 rows at most) with a half-life of 200 points, and the last 200
are predicted at each of 20 checkpoints. Each of its runs starts a third of a half-life later.
"""

import argparse
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.metrics import roc_auc_score

from benchmarks.workloads import blobs
from stream_algos import DenStream, OnlineKMeans
from stream_algos.denstream.tree.constants import CONSTANTS
from stream_algos.denstream.tree.link import link_by_tree
from tests.stream_algos.streams import agreement

HORIZON, CHECKPOINTS = 200, 20
SUITES = ("text", "tables", "real", "shapes", "drift")
ABLATIONS = {
    "whitening": {"ridge": 1e9},
    "the dip": {"dip": 0.0, "local_dip": 0.0},
    "the valley": {"valley": 0.0, "sparser": 0.0},
    "the bottleneck": {"bottleneck": 0.0, "threshold": 0.5},  # less its usual contribution
    "the doubt of bands": {"band": 0.0},
    "the doubt of small pieces": {"small": 0.0, "imbalance": 0.0},
    "the doubt of tiny clusters": {"substantial": 1.0},
    "evidence in the cut": {"say": 0.0},
    "the pull of centres": {"pull": 0.0},
    "memory of the last refresh": {"hold": 0.0, "old_border": 1.0},
}


def read_folder(folder, suite, order):
    """Each set's name, points, labels and settings."""
    with_settings = folder / suite / "settings.json"
    settings = json.loads(with_settings.read_text()) if with_settings.exists() else {}
    for path in sorted((folder / suite).glob("*.csv*")):
        name, rows = path.name.partition(".csv")[0], pd.read_csv(path)
        if suite != "drift":
            rows = rows.iloc[np.random.default_rng(order).permutation(len(rows))[:20_000]]
        else:
            rows = rows.iloc[order * HORIZON // 3 :]
        points, truth = rows.iloc[:, :-1], rows.iloc[:, -1].to_numpy(int)
        points = points if suite == "tables" else points.to_numpy(float)
        yield name, points, truth, settings.get(name, {})
    for path in sorted((folder / suite).glob("*.npz")):
        with np.load(path) as stored:
            vectors, truth = stored["vectors"].astype(float), stored["labels"]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        rng, common = np.random.default_rng(order), np.flatnonzero(np.bincount(truth) >= 30)
        draws = {path.stem: (rows := rng.permutation(len(truth)))}
        for count in () if path.stem.startswith("log") else (3, 10, 30):
            if 1.5 * count <= len(common):
                classes = rng.choice(common, count, replace=False)
                draws[f"{path.stem}/{count}"] = rows[np.isin(truth[rows], classes)]
        for name, kept in draws.items():
            yield name, vectors[kept], truth[kept], {"metric": "cosine"}


def generate(suite, order):
    if suite == "shapes":
        yield "moons", *make_moons(2000, noise=0.08, random_state=order), {}
        yield "circles", *make_circles(2000, noise=0.05, factor=0.5, random_state=order), {}
    elif suite == "drift":
        points, truth = blobs(20_000, 2, k=5)
        yield "moving blobs", points + np.linspace(0, 2, len(points))[:, None], truth, {}
    elif suite == "real":
        points, truth = load_digits(return_X_y=True)
        rows = np.random.default_rng(order).permutation(len(truth))
        yield "digits", points[rows], truth[rows], {}


def score(suite, points, truth, settings):
    if suite != "drift":
        return agreement(truth, DenStream(**settings).partial_fit(points).predict(points))
    model, scores = DenStream(half_life=HORIZON, **settings), []
    for piece in np.array_split(np.arange(min(len(points), 40_000)), CHECKPOINTS):
        model.partial_fit(points[piece])
        recent = piece[-HORIZON:]
        scores.append(agreement(truth[recent], model.predict(points[recent])))
    return np.mean(scores)


def scores_of(folder, suite, orders):
    """A table of each set's score in each order."""
    found = {}
    for order in range(orders):
        sets = read_folder(folder, suite, order) if folder else generate(suite, order)
        found[order] = {name: score(suite, *rest) for name, *rest in sets}
    return pd.DataFrame(found)


def kmeans_error(points, truth):
    """Online k-means' squared error over that of scikit-learn's best of ten starts."""
    k = len(np.unique(truth[truth >= 0]))
    online = OnlineKMeans(k).partial_fit(points)
    centers = np.array([cluster.center for cluster in online.clusters()])
    error = ((points - centers[online.predict(points)]) ** 2).sum()
    return error / KMeans(k, n_init=10, random_state=0).fit(points).inertia_


def print_other_measures(folder):
    sets = read_folder(folder, "shapes", 0) if folder else generate("shapes", 0)
    if errors := [kmeans_error(points, truth) for _, points, truth, _ in sets]:
        print(f"k-means' error on shapes: mean {np.mean(errors):.3f}, worst {max(errors):.3f}")
    for d in (2, 16, 128):
        points, truth = blobs(10_000, d, noise=0.05)
        auc = roc_auc_score(truth < 0, DenStream().learn(points).outlier_score)
        print(f"outlier AUC, 5% noise in {d} dimensions: {auc:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--orders", type=int, default=3)
    parser.add_argument("--suites", nargs="+", default=SUITES)
    parser.add_argument("--ablate", action="store_true", help="switch each term off in turn")
    args = parser.parse_args()
    if not args.ablate:
        print_other_measures(args.folder)
    for name, change in ({"nothing": {}} | ABLATIONS).items() if args.ablate else ():
        with patch.object(link_by_tree, "__defaults__", (CONSTANTS._replace(**change),)):
            means = [scores_of(args.folder, s, args.orders).mean(axis=None) for s in args.suites]
        print(f"without {name:28}", *(f"{mean:.3f}" for mean in means), flush=True)
    for suite in () if args.ablate else args.suites:
        if not (table := scores_of(args.folder, suite, args.orders)).empty:
            sets, orders = table.mean(axis=1), table.mean()
            print(sets.round(3).to_string())
            print(
                f"{suite}: mean {sets.mean():.3f}, orders {orders.min():.3f} to {orders.max():.3f},"
                f" worst {sets.idxmin()} {sets.min():.3f}\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
