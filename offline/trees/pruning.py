"""Cuts a hierarchy into k clusters without spending any on a clump of outliers."""

import numpy as np

from offline.arrays import Floats, Ints
from offline.geometry.neighbours import closest
from offline.geometry.space import Space
from offline.trees.dendrogram import Dendrogram

_SMALL = 0.2
"""A branch is small below this share of the mean cluster size."""


def cut_without_outliers(
    tree: Dendrogram, leaf: Ints, space: Space, k: int, clear_gap: float
) -> Ints:
    """Label the points of `space`, each of which is in a `leaf` of the tree.

    The last k - 1 merges of two large branches are undone. A small branch that is left over joins
    the clusters nearest to its points. Smaller branches count after all if, with them, the k
    clusters are set off from the next merge by a ratio of heights above `clear_gap`.
    """
    smaller_side = _smaller_sides(tree, leaf)
    first_undone = _first_undone(tree.heights, smaller_side, k, _SMALL * len(leaf) / k, clear_gap)
    labels = tree.cut(np.arange(len(tree.heights)) < first_undone)[leaf]
    outliers = ~np.isin(labels, np.argsort(-np.bincount(labels), kind="stable")[:k])
    if outliers.any():
        kept = np.flatnonzero(~outliers)
        labels[outliers] = labels[kept[closest(space.take(kept), space.points[outliers])[1]]]
    return labels


def k_at_gap(tree: Dendrogram, leaf: Ints, top: int, clear_gap: float) -> int | None:
    """The most clusters, up to `top`, that are set off from the next merge by `clear_gap`.

    Failing that, those with the widest gap, if that is at least sqrt(`clear_gap`).
    """
    smaller_side, ks = _smaller_sides(tree, leaf), range(top, 1, -1)
    merges = (_last_merges(tree.heights, smaller_side, _SMALL * len(leaf) / k, k) for k in ks)
    gaps = np.array(
        [_height_ratio(tree.heights, last, k) for last, k in zip(merges, ks, strict=True)]
    )
    if gaps.max(initial=0) ** 2 < clear_gap:
        return None
    return ks[int(np.minimum(gaps, clear_gap).argmax())]


def _smaller_sides(tree: Dendrogram, leaf: Ints) -> Floats:
    return np.asarray(tree.totals(np.bincount(leaf).astype(np.float64))[tree.children].min(axis=1))


def _last_merges(heights: Floats, smaller_side: Floats, least: float, k: int) -> Ints:
    """The last k merges of two branches of at least this size, latest first."""
    return np.flatnonzero((smaller_side >= least) & (heights > 0))[::-1][:k]


def _height_ratio(heights: Floats, merges: Ints, k: int) -> float:
    """How far the k - 1 merges that are undone stand above the next one."""
    return float(heights[merges[:-1]].min() / heights[merges[-1]]) if len(merges) == k else 0.0


def _first_undone(
    heights: Floats, smaller_side: Floats, k: int, large: float, clear_gap: float
) -> int:
    """The first merge that is not made."""
    chosen, clearest, least = None, clear_gap, 2 * max(large, 1)
    while least > 1 and k > 1:
        least /= 2
        merges = _last_merges(heights, smaller_side, least, k)
        gap = _height_ratio(heights, merges, k)
        if chosen is None:
            if len(merges) >= k - 1 or least <= 1:
                chosen, clearest = merges[: k - 1], max(gap, clear_gap)
        elif gap > clearest and smaller_side[merges[:-1]].max() >= large:
            chosen, clearest = merges[:-1], gap
    return len(heights) if chosen is None else int(chosen.min(initial=len(heights)))
