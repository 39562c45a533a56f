"""Which fields of some points a batch job clusters, weighs by and scores against."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from pydantic import Field

import offline
from shoal import limits
from shoal.errors import InvalidRequest, quoted
from shoal.points import json_rows
from shoal.points.batch import Batch
from shoal.points.frames import read_tables
from shoal.points.json_rows import as_text
from shoal.points.layout import Layout, Roles, metric_of, stream_params
from shoal.points.roles.names import is_key
from shoal.points.settings import FieldName, PointSettings, parse
from shoal.points.table import Fault, Floats, Names, PointTable, refusal
from stream_algos.preprocess.stage import Preprocessor


class JobOptions(offline.Options):
    features: list[FieldName] | None = Field(
        None,
        min_length=1,
        max_length=limits.DIMENSIONS + limits.ATTRIBUTES,
        description="The features and attributes to cluster on. Omitted: the stream's features, "
        "and its nominal attributes where the method takes them.",
    )
    weight: FieldName | None = Field(
        None,
        description="The field that holds each point's weight. Omitted: the stream's; null: none.",
    )


@dataclass
class JobInputs:
    """Picks a job's columns out of a batch."""

    batch: Batch
    layout: Layout
    settings: PointSettings
    features: Floats

    def __post_init__(self) -> None:
        self.roles = Roles(self.settings, self.layout)
        self.position = {name: i for i, name in enumerate(self.layout.features)}
        self.vectors = {field.name: field.features for field in self.layout.fields if field.width}
        self.names = Names([*self.position, *self.vectors, *self.batch.attributes])

    @classmethod
    def read(
        cls, first: PointTable, rest: Iterable[PointTable], job: JobOptions, auto: bool = False
    ) -> Self:
        """Points that come with the job, and belong to no stream.

        With `auto`, the metric is chosen and gaps are filled as a new stream would do it.
        """
        declared = None
        if job.features and not first.bare:  # so that a flaw in an unused column does no harm
            names = filter(None, map(Names(first.columns).find, job.features))
            numeric = [n for n in names if first.columns[n].kind() in ("number", "vector")]
            declared = tuple(numeric) or None
        metric = "auto" if auto and job.metric is None else "euclidean"
        metric = "haversine" if job.metric == "haversine" else metric
        # Under "skip", an incomplete row's reason comes without advice on a stream's settings.
        values = {"features": declared, "metric": metric, "missing": "auto" if auto else "skip"}
        settings = parse(PointSettings, values)
        layout, batch, incomplete = read_tables(chain([first], rest), settings)
        if incomplete:
            raise refusal(*min(incomplete.items()))
        features = batch.features
        if np.isnan(features).any():
            features = Preprocessor(stream_params(settings, layout)).learn(features).rows
        return cls(batch, layout, settings, features)

    def metric(self, job: JobOptions, data: offline.Data) -> str | None:
        """The job's metric, or else the stream's, unless the job is on nominal columns."""
        is_nominal = not self.layout.fields or (job.features and data.nominal)
        if job.metric or is_nominal:
            return job.metric
        is_other = self.settings.metric == "auto" and data.numeric_names != self.layout.features
        return "euclidean" if is_other else metric_of(self.settings, self.layout)

    def data(
        self, job: JobOptions, label: str | list[Any] | None, model: bytes | None = None
    ) -> tuple[offline.Data, dict[str, Any]]:
        if "label" not in job.model_fields_set:
            label = self.roles.field("label", self.names)
        elif isinstance(label, str):
            label = self.find(label)
        weight = self.find(job.weight) if job.weight else None
        weights = self.numbers(weight) if weight else self.batch.weight
        if job.features:
            found = map(self.find, job.features)
            chosen = list(
                dict.fromkeys(f for name in found for f in self.vectors.get(name, [name]))
            )
        else:
            nominal = [n for n in self.batch.attributes if self.is_nominal(n)]
            chosen = [*self.position, *(n for n in nominal if not self.roles.reserves(n))]
            chosen = chosen if model else [name for name in chosen if name not in (label, weight)]
        numeric = [name for name in chosen if not self.is_nominal(name)]
        if numeric == self.layout.features:
            matrix = self.features
        else:
            matrix = np.column_stack([*map(self.numbers, numeric), self.features[:, :0]])
        data = offline.Data(
            numeric=matrix if numeric else None,
            numeric_names=numeric,
            nominal={name: self.values(name) for name in chosen if self.is_nominal(name)},
            weights=None if weight is None and "weight" in job.model_fields_set else weights,
            truth=self.values(label) if isinstance(label, str) else label,
            model=model,
        )
        ids = self.batch.attributes.get(self.roles.field("id", self.names) or "")
        context: dict[str, Any] = {"ids": ids, "label": label if isinstance(label, str) else None}
        if ids is None:  # a key that repeats, or came in a small first batch, is no id
            keys = {name: cells for name, cells in self.batch.attributes.items() if is_key(name)}
            context |= {"keys": keys} if keys else {}
        return data, context

    def factors(self, job: JobOptions) -> dict[str, float] | None:
        """Feature weights under the columns' own names. A vector's goes to each of its values."""
        if not job.feature_weights:
            return None
        found = {self.find(name): factor for name, factor in job.feature_weights.items()}
        return {f: factor for name, factor in found.items() for f in self.vectors.get(name, [name])}

    def find(self, name: str) -> str:
        if (found := self.names.find(name)) is None:
            known = [field.name for field in self.layout.fields] + list(self.batch.attributes)
            raise InvalidRequest(
                f"The points have no field {quoted(name)}. They have: {', '.join(known[:30])}."
            )
        return found

    def is_nominal(self, name: str) -> bool:
        cells = () if name in self.position else self.batch.attributes.get(name, ())
        return any(type(cell) not in (int, float, type(None)) for cell in cells)

    def numbers(self, name: str) -> Floats:
        if name in self.position:
            return self.features[:, self.position[name]]
        numbers, faults = json_rows.JsonColumn(self.values(name)).numbers(None)
        for row in np.flatnonzero(np.isnan(numbers))[:1].tolist():
            raise refusal(row, Fault(name, faults.get(row, "is missing")))
        return numbers[:, 0]

    def values(self, name: str) -> list[Any]:
        if name in self.position:
            return list(self.numbers(name).tolist())
        if name not in self.batch.attributes:
            raise InvalidRequest(f"Field {quoted(name)} is a vector, so it cannot have that role.")
        return [as_text(c) if type(c) in (list, dict) else c for c in self.batch.attributes[name]]
