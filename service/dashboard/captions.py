"""The attribute that says most about a point: the one in which neighbours agree."""

from typing import Any, NamedTuple

import numpy as np

from service.dashboard.space import distances
from shoal.points.json_rows import as_text
from shoal.points.table import Floats

ROWS, ATTRIBUTES, LETTERS = 300, 40, 120
"""The choice rests on at most this many of each."""
SIGNIFICANT = 4.0
"""Standard errors by which neighbours must agree more than strangers do."""
SENTENCE = 20
"""Text of at least this many characters on average is prose."""
CAPTION_LENGTH = 200


class Caption(NamedTuple):
    name: str | None
    telling: bool  # whether it is text that says something of a point's cluster too


class Merit(NamedTuple):
    """Compared in this order."""

    textual: bool
    telling: bool  # neighbours agree in it, as in a place's name and not in its driver's
    prose: bool
    amount: float  # how well they agree if that decides, or else how many words it has


def best_caption(attributes: dict[str, list[Any]], points: Floats | None) -> Caption:
    """`points` (n, d) are the rows in measured space, if they have features."""
    count = len(next(iter(attributes.values()), ()))
    if not count:
        return Caption(None, False)
    # In random order, so that the next row is a stranger, and equal points pair off at random.
    rows = np.random.default_rng(0).permutation(count)[:ROWS]
    neighbours = strangers = np.roll(np.arange(len(rows)), -1)
    if points is not None:
        gaps = distances(points[rows], points[rows])
        np.fill_diagonal(gaps, np.inf)
        neighbours = gaps.argmin(axis=1)

    def merit(name: str) -> Merit:
        cells = [attributes[name][row] for row in rows.tolist()]
        texts = ["" if cell is None else str(as_text(cell))[:LETTERS].lower() for cell in cells]
        grams = [_trigrams(text) for text in texts]
        near, far = (
            np.array([_overlap(own, grams[i]) for own, i in zip(grams, others, strict=True)])
            for others in (neighbours, strangers)
        )
        gain = near - far
        telling = bool(gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)))
        textual = any(type(cell) is str for cell in cells)
        prose = sum(map(len, texts)) >= SENTENCE * max(sum(map(bool, texts)), 1)
        variety = len({word for text in texts for word in text.split() if word.isalpha()})
        agreement = gain.mean() / (1 - far.mean()) if telling and not prose else None
        return Merit(textual, telling, telling and prose, agreement or variety)

    merits = {name: merit(name) for name in list(attributes)[:ATTRIBUTES]}
    best = max(merits, key=merits.__getitem__)
    return Caption(best, merits[best].textual and merits[best].telling)


def captions(name: str | None, attributes: dict[str, list[Any]]) -> list[str | None] | None:
    """Each row's caption. A bare number says nothing without its field's name."""

    def caption(cell: Any) -> str:
        return (cell if type(cell) is str else f"{name}: {as_text(cell)}")[:CAPTION_LENGTH]

    if name is None or name not in attributes:
        return None
    return [None if cell is None else caption(cell) for cell in attributes[name]]


def _trigrams(text: str) -> set[str]:
    """Unlike words, these need no spaces."""
    padded = f" {text} "
    return {padded[i : i + 3] for i in range(len(text))}


def _overlap(a: set[str], b: set[str]) -> float:
    """Jaccard's index."""
    return len(a & b) / max(len(a | b), 1)
