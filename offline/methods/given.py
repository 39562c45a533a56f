"""A partition made elsewhere. Numbers stay as the ids; names are numbered as they appear."""

from typing import Annotated

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import NOISE, factorize, renumber
from offline.errors import BadRequest
from offline.problem import Fit, Problem


class Given(Algorithm):
    """Takes labels as they are, to score a partition made elsewhere."""

    name = "given"
    takes = "distances"
    weighted = True
    complexity = "n"
    reducible = False

    labels: list[Annotated[int, Field(strict=True, ge=-1, lt=2**53)] | str | None] = Field(
        description="A cluster number or name for each point; -1 or null for noise.",
        exclude=True,  # from the parameters that a result repeats
    )

    def check(self, size: Size) -> None:
        if len(self.labels) != size.n:
            raise BadRequest(f"labels has {len(self.labels)} values for {size.n} points.")

    def cost(self, size: Size) -> Cost:
        return Cost(32 * size.n, 1e-7 * size.n)

    def fit(self, problem: Problem) -> Fit:
        codes, values = factorize(self.labels)
        if not any(isinstance(value, str) for value in values):
            return Fit(np.array([NOISE if value is None else value for value in values])[codes])
        is_noise = np.array([value in (None, NOISE) for value in values])
        names = [value for value in values if value not in (None, NOISE)]
        return Fit(renumber(np.where(is_noise[codes], NOISE, codes)), per_cluster={"name": names})
