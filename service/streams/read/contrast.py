"""What sets each group of rows apart: ranges of numbers, values of categories, and words.

All three are traits that a row has or lacks. A trait is ranked by the share of the group's weight
that has it less the share of the other rows', and left out if chance would explain that.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from shoal.points.batch import Integers
from shoal.points.table import Floats

MOST_TRAITS = 5
"""Of each kind, for each group."""
LEAST_GAP = 0.2
"""Between the two shares. Half of it is enough for a word, since a topic has many wordings."""
CHANCE = 0.05
"""How often a group that is like the rest may be given a trait of one kind."""
RANGES = ((0.05, 0.95), (0.05, 0.5), (0.5, 0.95))
"""The quantiles of a group between which a range may run. Halves suit columns of few values."""
STOP_WORD_RATIO = 8
"""A stop word counts if its share is this many times the others', as "top" may in a bank's mail."""
WORD = r"\b[^\W\d_]\w+(?:['\u2019]t\b)?"
"""It keeps the end of a negation, such as "don't", which counts as a stop word."""

Traits = list[list[dict[str, Any]]]
"""For each group, the most telling first."""


class Tally(NamedTuple):
    """Of some traits in one group."""

    share: Floats  # of the group's weight that has each
    others: Floats  # the same for all other rows
    inside: Integers  # the group's rows that have each


class Contrast:
    """Compares each group with all other rows. `group` numbers them from 0, with none empty."""

    def __init__(self, group: Integers, weights: Floats) -> None:
        self._group, self._weights = group, weights
        self._sizes, self._totals = np.bincount(group), np.bincount(group, weights)

    def ranges(self, columns: Mapping[str, Floats]) -> Traits:
        """NaN is a missing value, which is in no range."""
        found: Traits = [[] for _ in self._sizes]
        if not columns:
            return found
        # Each of these is (groups, columns).
        low, high, below, above, *tally = np.stack(
            [self._best_range(values) for values in columns.values()], axis=-1
        )
        names = list(columns)
        for g, traits in enumerate(found):
            own = Tally(*(part[g] for part in tally))
            for j in self._telling(g, own, LEAST_GAP, len(names) * len(RANGES), given=2):
                side = "high" if below[g, j] > above[g, j] else "low"
                middle = min(below[g, j], above[g, j]) > max(below[g, j], above[g, j]) / 3
                extent = {"low": float(low[g, j]), "high": float(high[g, j])}
                level = {"level": "middle" if middle else side}
                traits.append({"feature": names[j], **level, **extent, **_shares(own, j)})
        return found

    def categories(self, rows: Sequence[Iterable[tuple[str, Any]]]) -> Traits:
        """Each row has pairs of a field and a value."""
        # With its type, since True == 1.
        numbers: dict[tuple[str, Any, type], int] = {}
        held = [{numbers.setdefault((*p, type(p[1])), len(numbers)) for p in row} for row in rows]
        starts, indices = np.cumsum([0, *map(len, held)]), [j for row in held for j in row]
        has = sparse.csr_array((np.ones(len(indices)), indices, starts), (len(rows), len(numbers)))
        names = [{"field": field, "value": value} for field, value, _ in numbers]
        return self._terms(has, names, LEAST_GAP, np.ones(len(names)))

    def words(self, texts: Sequence[str]) -> Traits:
        """Each row has one text."""
        vectorizer = CountVectorizer(binary=True, token_pattern=WORD)
        if not any(map(vectorizer.build_analyzer(), texts)):
            return [[] for _ in self._sizes]
        has = sparse.csr_array(vectorizer.fit_transform(texts))
        words = vectorizer.get_feature_names_out().tolist()
        stops = [word in ENGLISH_STOP_WORDS or word.endswith(("'t", "\u2019t")) for word in words]
        ratios = np.where(stops, STOP_WORD_RATIO, 1.5)
        return self._terms(has, [{"word": word} for word in words], LEAST_GAP / 2, ratios)

    def _terms(self, has: Any, names: list[dict[str, Any]], gap: float, ratios: Floats) -> Traits:
        """`has` is (rows, terms). A term's share must be its ratio times the others', or more."""
        weight, tried, found = self._weights @ has, int((has.sum(axis=0) > 1).sum()), []
        for g, total in enumerate(self._totals):
            rows = np.flatnonzero(self._group == g)
            own = has[rows]
            terms = np.unique(own.indices)
            held = (self._weights[rows] @ own)[terms]
            share, others = held / total, self._of_others(weight[terms] - held, total)
            tally = Tally(share, others, own.sum(axis=0)[terms])
            gaps = np.where(share >= ratios[terms] * others, gap, np.inf)
            best = self._telling(g, tally, gaps, tried)
            found.append([names[terms[j]] | _shares(tally, j) for j in best])
        return found

    def _best_range(self, values: Floats) -> Floats:
        """Rows of low, high, the others' shares below and above, and a Tally; a column a group."""
        levels, rank = np.unique(values, return_inverse=True)  # NaN is the last
        known, groups = np.count_nonzero(~np.isnan(levels)), np.arange(len(self._sizes))
        # Rows sorted by group and then value, and by value alone, with the weight before each.
        keys, first = self._group * len(levels) + rank, groups * len(levels)
        order, ranked = np.argsort(keys), np.argsort(rank)
        keys, ranks = keys[order], rank[ranked]
        before, all_before = (np.append(0, self._weights[o].cumsum()) for o in (order, ranked))

        def between(low: Any, high: Any) -> Tally:
            """Of the ranks from `low` up to `high`."""
            a, b = np.searchsorted(keys, first + low), np.searchsorted(keys, first + high)
            c, d = np.searchsorted(ranks, low), np.searchsorted(ranks, high)
            held = before[b] - before[a]
            others = self._of_others(all_before[d] - all_before[c] - held, self._totals)
            return Tally(held / self._totals, others, b - a)

        start, end = np.searchsorted(keys, first), np.searchsorted(keys, first + known)
        options = []
        for quantiles in RANGES:
            marks = before[start] + np.outer(quantiles, before[end] - before[start])
            rows = np.clip(np.searchsorted(before, marks) - 1, start, np.maximum(end - 1, start))
            low, high = keys[rows] - first
            stop = np.minimum(high + 1, known)  # so a group with no values has an empty range
            beyond = between(0, low).others, between(stop, known).others
            options.append([levels[low], levels[high], *beyond, *between(low, stop)])
        table = np.array(options)
        best: Floats = table[(table[:, 4] - table[:, 5]).argmax(axis=0), :, groups].T
        return best

    def _of_others(self, weight: Floats, total: Any) -> Floats:
        """A weight as a share of all that is outside a group of weight `total`."""
        rest = self._totals.sum() - total
        share: Floats = np.clip(weight / np.where(rest > 0, rest, np.inf), 0, 1)
        return share

    def _telling(
        self, g: int, tally: Tally, least_gap: Any, tried: int, given: int = 0
    ) -> list[int]:
        """The best traits that pass Fisher's exact test, with Bonferroni's correction.

        `given` rows of the group defined the trait, as the ends of a range do, and are no evidence.
        """
        gap = tally.share - tally.others
        best = np.argsort(-gap, kind="stable")
        best = best[(gap >= least_gap)[best]][: 4 * MOST_TRAITS]
        rest, size = len(self._group) - self._sizes[g], self._sizes[g] - given
        inside, outside = tally.inside[best] - given, np.round(tally.others[best] * rest)
        chance = hypergeom.sf(inside - 1, size + rest, inside + outside, size)
        return [int(j) for j in best[chance * max(tried, 1) < CHANCE][:MOST_TRAITS]]


def _shares(tally: Tally, j: int) -> dict[str, float]:
    return {"share": round(float(tally.share[j]), 3), "others": round(float(tally.others[j]), 3)}
