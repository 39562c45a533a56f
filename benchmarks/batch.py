"""Times `offline` beside the usual libraries, and checks that their answers agree.

python -m benchmarks.batch              the comparisons
python -m benchmarks.batch ward kmeans  some of them
python -m benchmarks.batch --catalogue  every algorithm at its usual size and ten times that

Both sides get one thread. Times are the best of three runs, or one run if it takes over 2 s.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import offline
from benchmarks.workloads import blobs


class Row(NamedTuple):
    """One comparison. `target` is the least ratio of the peer's time to ours."""

    task: str
    peer: str
    ours: float
    theirs: float
    target: float
    agreement: str


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 and sum(times[:1]) < 2:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def ari(first: Any, second: Any) -> str:
    from sklearn.metrics import adjusted_rand_score

    return f"ARI {adjusted_rand_score(first, second):.3f}"


def dbscan() -> Iterator[Row]:
    from sklearn.cluster import DBSCAN

    X, _ = blobs(200_000, 2, noise=0.05)
    ours, labels = timed(lambda: offline.cluster(X, "dbscan", eps=0.003, min_samples=10).labels)
    theirs, expected = timed(lambda: DBSCAN(0.003, min_samples=10).fit_predict(X))
    yield Row("DBSCAN, 200k x 2", "scikit-learn", ours, theirs, 2, ari(labels, expected))


def hdbscan() -> Iterator[Row]:
    from sklearn.cluster import HDBSCAN

    X, _ = blobs(50_000, 2, noise=0.05)
    ours, labels = timed(lambda: offline.cluster(X, "hdbscan", min_cluster_size=50).labels)
    theirs, expected = timed(lambda: HDBSCAN(50, copy=True).fit_predict(X))
    yield Row("HDBSCAN, 50k x 2", "scikit-learn", ours, theirs, 2, ari(labels, expected))


def linkage(method: str) -> Iterator[Row]:
    from scipy.cluster import hierarchy

    X, _ = blobs(20_000, 8, sigma=0.1)
    ours, result = timed(lambda: offline.cluster(X, "agglomerative", linkage=method, k=10))
    theirs, merges = timed(lambda: hierarchy.linkage(X, method))
    error = np.abs(result.details["linkage"][:, 2] / merges[:, 2] - 1).max()
    agreement = (
        f"{ari(result.labels, hierarchy.fcluster(merges, 10, 'maxclust'))}, heights to {error:.0e}"
    )
    yield Row(f"{method.title()} linkage, 20k x 8", "scipy", ours, theirs, 2, agreement)


def silhouette() -> Iterator[Row]:
    from sklearn.metrics import silhouette_score

    X, y = blobs(20_000, 8, sigma=0.1)
    ours, score = timed(lambda: offline.cluster(X, "given", labels=y).validity["silhouette"])
    theirs, expected = timed(lambda: silhouette_score(X, y))
    agreement = f"{score:.6f} and {expected:.6f}"
    yield Row("Silhouette, 20k x 8", "scikit-learn", ours, theirs, 2, agreement)


def fuzzy() -> Iterator[Row]:
    from skfuzzy import cmeans

    X, _ = blobs(100_000, 8, k=5, sigma=0.1)
    ours, result = timed(lambda: offline.cluster(X, "fuzzy_cmeans", k=5))
    theirs, expected = timed(lambda: cmeans(X.T, 5, 2, error=0.005, maxiter=300, seed=0))
    ratio = result.details["objective"] / expected[4][-1]
    agreement = f"{ari(result.labels, expected[1].argmax(axis=0))}, objective x{ratio:.4f}"
    yield Row("Fuzzy c-means, 100k x 8", "scikit-fuzzy", ours, theirs, 2, agreement)


def kmeans() -> Iterator[Row]:
    from sklearn.cluster import KMeans

    for kind, sigma in (("apart", 0.02), ("overlapping", 0.4)):
        X, _ = blobs(1_000_000, 16, k=20, sigma=sigma)
        ours, result = timed(lambda X=X: offline.cluster(X, "kmeans", k=20))
        theirs, model = timed(lambda X=X: KMeans(20, random_state=0).fit(X))
        ratio = result.validity["cohesion"] / model.inertia_
        agreement = f"{ari(result.labels, model.labels_)}, error x{ratio:.4f}"
        yield Row(f"k-means, 1M x 16, {kind}", "scikit-learn", ours, theirs, 1, agreement)


def mixture() -> Iterator[Row]:
    from sklearn.mixture import GaussianMixture

    X, _ = blobs(100_000, 8, sigma=0.15)
    ours, result = timed(lambda: offline.cluster(X, "gaussian_mixture", k=10))
    theirs, model = timed(lambda: GaussianMixture(10, random_state=0).fit(X))
    gain = result.details["log_likelihood"] / len(X) - model.score(X)
    agreement = f"{ari(result.labels, model.predict(X))}, log-likelihood {gain:+.4f}"
    yield Row("Gaussian mixture, 100k x 8", "scikit-learn", ours, theirs, 1, agreement)


def _reduced_ward() -> tuple[float, float, str]:
    offline.warm_up()
    X, y = blobs(1_000_000, 16, k=20)
    with threadpool_limits(1):
        plain, _ = timed(lambda: offline.cluster(X, "kmeans", k=20).labels)
        ours, labels = timed(lambda: offline.cluster(X, "agglomerative", k=20, reduce=5000).labels)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 if sys.platform == "darwin" else 1e-3
    )
    return ours, plain, f"{ari(labels, y)} with the truth, process peak {peak / 1e6:.0f} MB"


def reduce() -> Iterator[Row]:
    # A child inherits its parent's peak memory, so this comparison runs first.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        ours, plain, agreement = fresh.submit(_reduced_ward).result()
    yield Row("Ward, reduce 5000, 1M x 16", "our k-means", ours, plain, 0.1, agreement)


COMPARISONS: dict[str, Callable[[], Iterator[Row]]] = {
    "reduce": reduce,
    "dbscan": dbscan,
    "hdbscan": hdbscan,
    "ward": lambda: linkage("ward"),
    "single": lambda: linkage("single"),
    "silhouette": silhouette,
    "fuzzy": fuzzy,
    "kmeans": kmeans,
    "mixture": mixture,
}


def compare(names: list[str]) -> bool:
    """Print the comparisons; return whether every target was met."""
    print("| Task | Peer | Shoal, s | Peer, s | Ratio | Target | Agreement |\n" + "|---" * 7 + "|")
    met = True
    for name in (name for name in COMPARISONS if name in names or not names):
        for task, peer, ours, theirs, target, agreement in COMPARISONS[name]():
            met &= theirs / ours >= target
            times = f"{ours:.3f} | {theirs:.3f} | {theirs / ours:.2f}x | {target:g}x"
            print(f"| {task} | {peer} | {times} | {agreement} |", flush=True)
    return met


def catalogue(names: list[str], d: int) -> None:
    """Time each algorithm with its defaults and its full report, beside the plan's estimate."""
    print(
        "| Algorithm | Points | Run, s | Report, s | Estimate, s | Agreement |\n" + "|---" * 6 + "|"
    )
    for entry in offline.algorithms():
        if names and entry["name"] not in names:
            continue
        usual = 2000 if entry["cost"].startswith(("n²", "up to n²")) else 10_000
        for n in (usual, 10 * usual):
            X, y = blobs(n, d, sigma=0.05)
            params = {"labels": y.tolist()} if entry["name"] == "given" else {}
            plan = offline.plan(offline.Data(numeric=X), entry["name"], params)
            start = time.perf_counter()
            result = offline.run(plan)
            middle = time.perf_counter()
            result.to_dict()
            times = (
                f"{middle - start:.2f} | {time.perf_counter() - middle:.2f} | {plan.seconds:.2f}"
            )
            print(f"| {entry['name']} | {n:,} | {times} | {ari(result.labels, y)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"of {', '.join(COMPARISONS)}; or algorithms")
    parser.add_argument("--catalogue", action="store_true", help="time every algorithm, alone")
    parser.add_argument("--columns", type=int, default=8, help="of the catalogue's data")
    arguments = parser.parse_args()
    known = (
        [entry["name"] for entry in offline.algorithms()] if arguments.catalogue else COMPARISONS
    )
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")
    offline.warm_up()  # also loads the native libraries whose threads are then limited
    with threadpool_limits(1):
        if arguments.catalogue:
            catalogue(arguments.names, arguments.columns)
            return 0
        return 0 if compare(arguments.names) else 1


if __name__ == "__main__":
    sys.exit(main())
