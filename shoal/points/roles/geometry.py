"""Finds a position or an embedding among columns of numbers."""

import re
from itertools import groupby
from string import digits

import numpy as np

from offline.places import find_coordinates
from shoal.points.roles import names
from shoal.points.table import Column, Floats

_WIDE = 32  # the fewest values of an embedding that is not named as one
_NARROW = 3  # a named one of this width is a projection, made for Euclidean distance
_SAMPLE = 200
_PAIR = re.compile(r"lat(itude)?[\W_]?(lng|lon)", re.IGNORECASE)


def position(columns: dict[str, Column]) -> list[str] | None:
    """The first latitude and longitude, if most of their values can be degrees, or `latlng`."""
    single = [name for name, column in columns.items() if column.kind() == "number"]
    if not (pair := find_coordinates(single)):
        vectors = (n for n, c in columns.items() if _PAIR.search(n) and c.kind() == "vector")
        return next(([name] for name in vectors if columns[name].width() == 2), None)
    for i, most in zip(pair, (90, 360), strict=True):
        sizes = np.abs(columns[single[i]].numbers(None)[0])
        if (sizes > most).sum() > (sizes <= most).sum():
            return None
    return [single[i] for i in pair]


def embedding(columns: dict[str, Column], bare: bool) -> list[str] | None:
    """The first vector that is an embedding, or the run of numbered columns that spells one."""
    for stem, group in groupby(columns, lambda name: name.rstrip(digits)):
        run = list(group)
        for name in run:
            if columns[name].kind() == "vector" and (width := columns[name].width()) > _NARROW:
                rows = columns[name].numbers(width)[0][:_SAMPLE]
                if names.is_embedding(name) or _is_unit(rows) or (not bare and _is_centred(rows)):
                    return [name]
        if len(run) > _NARROW and all(columns[name].kind() == "number" for name in run):
            rows = np.hstack([columns[name].numbers(None)[0][:_SAMPLE] for name in run])
            if names.is_embedding(stem) or _is_unit(rows):
                return run
    return None


def _is_unit(rows: Floats) -> bool:
    """Whether most rows are wide, of length 1, and not one-hot."""
    sizes = np.abs(rows).clip(max=2)
    is_unit = np.abs(np.linalg.norm(sizes, axis=1) - 1) < 0.02
    return rows.shape[1] >= _WIDE and bool(np.mean(is_unit & (sizes.max(axis=1) < 1)) > 0.5)


def _is_centred(rows: Floats) -> bool:
    """Whether most rows are wide, with about as many values below zero as above."""
    is_even = np.abs((rows < 0).mean(axis=1) - 0.5) < 0.2
    return rows.shape[1] >= 2 * _WIDE and bool(is_even.mean() > 0.5)
