"""A job's columns as arrays: the numeric ones scaled, the nominal ones encoded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offline.arrays import Floats, Ints, factorize
from offline.inputs.data import Data
from offline.inputs.options import Options


@dataclass(frozen=True, eq=False)
class Features:
    """A job's columns. Either kind may have width 0."""

    raw: Floats
    scaled: Floats
    """Scaled, and multiplied by `numeric_factors`."""
    numeric_names: list[str]
    numeric_factors: Floats
    codes: Ints
    levels: dict[str, list[Any]]
    """For each nominal column, the value of each code. Missing is a value of its own."""
    nominal_factors: Floats

    def take(self, rows: Ints) -> "Features":
        raw = self.raw[rows]
        scaled = raw if self.scaled is self.raw else self.scaled[rows]
        return replace(self, raw=raw, scaled=scaled, codes=self.codes[rows])


def encode(data: Data, options: Options, weights: Floats) -> Features:
    """Scale the numeric columns and encode the nominal ones."""
    factors = options.feature_weights or {}
    names = list(data.numeric_names)
    raw = np.empty((len(data), 0)) if data.numeric is None else data.numeric
    raw = np.require(raw, np.float64, ["C", "W", "A"])  # the one layout the kernels compile for
    numeric_factors = np.array([factors.get(name, 1.0) for name in names])
    scaled = rescale(raw, options.scale, weights)
    if (numeric_factors != 1).any():
        scaled = scaled * numeric_factors
    codes, levels = np.empty((len(data), len(data.nominal)), np.int64), {}
    for j, (name, column) in enumerate(data.nominal.items()):
        codes[:, j], levels[name] = factorize(column)
    nominal_factors = np.array([factors.get(name, 1.0) for name in levels])
    return Features(raw, scaled, names, numeric_factors, codes, levels, nominal_factors)


def deviations(columns: Floats, weights: Floats) -> Floats:
    """The weighted standard deviation of each column; exactly 0 for a constant one."""
    shifted = columns - columns[0]
    shifted -= weights @ shifted / weights.sum()
    return np.asarray(np.sqrt(np.einsum("i,ij,ij->j", weights, shifted, shifted) / weights.sum()))


def rescale(raw: Floats, scale: str, weights: Floats) -> Floats:
    """The columns under one of the options' scales."""
    if scale == "none":
        return raw
    spread = np.ptp(raw, axis=0) if scale in ("minmax", "range") else deviations(raw, weights)
    if scale == "minmax":
        raw = raw - raw.min(axis=0)
    if scale == "standard":
        raw = raw - raw[0]
        raw -= weights @ raw / weights.sum()
    return raw / np.where(spread > 0, spread, 1)
