"""A partition made elsewhere. Numbers stay as the ids; names are numbered as they appear."""

import numpy as np

from offline.arrays import NOISE, factorize, renumber
from offline.catalogue.given import Given
from offline.problem import Fit, Problem


def fit(problem: Problem, params: Given) -> Fit:
    codes, values = factorize(params.labels)
    if not any(isinstance(value, str) for value in values):
        return Fit(np.array([NOISE if value is None else value for value in values])[codes])
    is_noise = np.array([value in (None, NOISE) for value in values])
    names = [value for value in values if value not in (None, NOISE)]
    return Fit(renumber(np.where(is_noise[codes], NOISE, codes)), per_cluster={"name": names})
