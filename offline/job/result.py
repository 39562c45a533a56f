"""The answer to a job."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from offline.arrays import Ints, json_ready
from offline.job.planning import Plan

if TYPE_CHECKING:
    from offline.problem import Fit, Problem
    from offline.validity.report import Report


class Result:
    """Labels at once; centres, indices and statistics when they are first asked for.

    Those read the points again, so do not change the array in between.
    """

    def __init__(
        self, plan: Plan, problem: Problem, fit: Fit, reduced: dict[str, Any] | None
    ) -> None:
        self._plan, self._problem, self._fit, self._reduced = plan, problem, fit, reduced

    def __repr__(self) -> str:
        sizes = f"{len(self.labels)} points in {len(self._report.ids)} clusters"
        return f"<Result of {self._plan.params.name}: {sizes}>"

    @property
    def labels(self) -> Ints:
        """The cluster of each point; -1 is noise."""
        return self._fit.labels

    @cached_property
    def _report(self) -> Report:
        from offline.validity.report import Report

        return Report(self._problem, self._fit, self._plan.data.truth)

    @property
    def centers(self) -> np.ndarray | None:
        """The centre `[k, d]` of each cluster by rising id, in the units of the numeric columns."""
        return self._report.centers

    @property
    def validity(self) -> dict[str, Any]:
        """Every index by name. One that is None has its reason under "undefined"."""
        return self._report.validity

    @property
    def estimated(self) -> dict[str, Any]:
        """The values chosen for parameters that were omitted or "auto"."""
        asked, chosen = self._plan.params, self._fit.estimated
        return {
            name: value
            for name, value in chosen.items()
            if getattr(asked, name, None) in (None, "auto") or getattr(asked, name) != value
        }

    @cached_property
    def details(self) -> dict[str, Any]:
        """What only some algorithms give, such as "memberships", "linkage" or "tree"."""
        fit = self._fit
        optional = {"groups": fit.groups, "outliers": fit.outliers}
        present = {name: value for name, value in optional.items() if value is not None}
        return fit.per_point | fit.rows | present | fit.details

    def to_dict(self) -> dict[str, Any]:
        """The whole result, ready for JSON once its finite numpy arrays become lists."""
        plan, report = self._plan, self._report
        options = plan.options.model_dump(exclude={"tendency"}) | {"metric": plan.metric}
        used = options | {
            "params": plan.params.model_dump() | self.estimated,
            "features": list(plan.data.numeric_names),
            "attributes": list(plan.data.nominal),
            "weights": plan.data.weights is not None,
        }
        head = {"algorithm": plan.params.name, "labels": self.labels, "clusters": report.clusters()}
        rest = {
            "validity": report.validity,
            "silhouettes": report.silhouettes(),
            "similarity": report.similarity(),
            "between": report.between(),
            "tendency": report.tendency() if plan.options.tendency else None,
            "used": used,
            "estimated": self.estimated,
            "left_out": dict(plan.left_out),
            "reduced": self._reduced,
            "sampled": self._fit.sampled | report.sampled,
            **self.details,
        }
        return head | {name: json_ready(value) for name, value in rest.items()}
