"""Turns a job's request and its points into a checked plan."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import offline
from offline.catalogue import find
from service.export import as_text
from service.jobs.requests import InlineJob, StreamJob
from service.settings import StreamSettings, parse
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.read.pins import open_window
from service.streams.read.windows import Rows
from shoal.errors import InvalidRequest, quoted
from shoal.points import json_rows
from shoal.points.batch import Batch
from shoal.points.layout import Layout, Roles, infer_layout
from shoal.points.reading import Reader
from shoal.points.table import BARE, Fault, Floats, Names, PointTable, refusal


class Task(NamedTuple):
    """A plan, and what the result says besides what the algorithm finds."""

    plan: offline.Plan
    context: dict[str, Any]


class JobTooLarge(InvalidRequest):
    code = "job_too_large"


async def stream_task(stream: LiveStream, job: StreamJob, megabytes: int) -> Task:
    window = await open_window(stream, job.window)
    with _as_invalid_request():
        method = await asyncio.to_thread(find, job.algorithm)  # the first call imports them all
    live = method.stream_model is not None
    if live and (given := {"features", "metric", "scale"} & job.model_fields_set):
        raise InvalidRequest(f"{method.name} uses the stream's own model; leave out {min(given)}.")
    settings, layout, means, scale, model = await stream.view(lambda state: _about(state, live))
    parts, size = [], 0
    async for rows in window.rows():
        parts.append(rows)
        size += rows.batch.features.nbytes + 64 * len(rows.seq) * (1 + len(rows.batch.attributes))
        if size > megabytes * 1e6:
            raise JobTooLarge(
                f"The window alone needs more than a job's {megabytes:,} MB. Choose a smaller one."
            )
    if not parts or layout is None:
        raise InvalidRequest("The window holds no points.")

    def prepare() -> Task:
        seq, batch = Rows.join(parts)
        features = np.where(np.isnan(batch.features), means, batch.features) if len(means) else None
        points = _Points(batch, layout, settings, batch.features if features is None else features)
        data, context = points.data(job, job.label, model)
        defaults: dict[str, Any] = {}
        if layout.fields and not (job.features and data.nominal):
            defaults = {"metric": job.metric or settings.metric}
        if job.scale == "auto":
            defaults["scale"] = "none" if job.metric in ("cosine", "haversine") else scale
        defaults["feature_weights"] = points.factors(job)
        context |= {"seq": seq, "window": window.extent}
        return Task(_plan(data, job.model_copy(update=defaults)), context)

    return await asyncio.to_thread(prepare)


def inline_task(body: bytes) -> Task:
    value = json_rows.parse(body)
    if type(value) is not dict:
        raise InvalidRequest(
            'A job is an object: {"algorithm": "kmeans", "points": [[1, 2], ...]}.'
        )
    rows = value.pop("points", None)
    job = parse(InlineJob, value)
    if sum(given is not None for given in (rows, job.distances, job.similarities)) != 1:
        raise InvalidRequest("Give one of points, distances and similarities.")
    if rows is not None:
        points = _inline_points(rows, job)
        data, context = points.data(job, job.label)
        job = job.model_copy(update={"feature_weights": points.factors(job)})
    elif job.features or job.weight or isinstance(job.label, str):
        raise InvalidRequest(
            "A matrix has no fields: leave out features and weight, and give label as a list."
        )
    else:
        matrices: dict[str, Any] = {"distances": job.distances, "similarities": job.similarities}
        data, context = offline.Data(**matrices, truth=job.label), {}
    return Task(_plan(data, job), context)


def _about(
    state: StreamState, live: bool
) -> tuple[StreamSettings, Layout | None, Floats, str, bytes | None]:
    """The settings, the layout, the means for missing values, the scale in use, and the model."""
    models = state.online() if live else state.models
    means = models.means[0].copy() if models else np.empty(0)
    model = models.denstream.to_bytes() if live and models else None
    return state.settings, state.facts.layout, means, state.scale, model


def _plan(data: offline.Data, job: StreamJob | InlineJob) -> offline.Plan:
    with _as_invalid_request():
        return offline.plan(data, job.algorithm, job.params, job, strict=bool(job.features))


@contextmanager
def _as_invalid_request() -> Iterator[None]:
    try:
        yield
    except offline.BadRequest as error:
        raise InvalidRequest(str(error)) from None


def _inline_points(rows: Any, job: InlineJob) -> "_Points":
    if type(rows) is not list:
        raise InvalidRequest("points must be an array of rows.")
    rows = [row if type(row) in (list, dict) else [row] for row in rows]
    table = json_rows.table_of(rows)
    if table.bare and {str, bool} & set(map(type, rows[0])):
        table = _by_position(rows)
    declared = None
    if job.features and not table.bare:  # so that a flaw in an unused column does no harm
        names = filter(None, map(Names(table.columns).find, job.features))
        declared = [n for n in names if table.columns[n].kind() in ("number", "vector")] or None
    metric = job.metric if job.metric == "haversine" else "euclidean"
    # Under "skip", the reason for an incomplete row comes without advice on a stream's settings.
    settings = parse(StreamSettings, {"features": declared, "metric": metric, "missing": "skip"})
    now = time.time()
    layout = infer_layout(table, settings, now)
    batch, faults, incomplete = Reader(settings, layout).read(table, (), now)
    if faults := incomplete | faults:
        raise refusal(min(faults), faults[min(faults)])
    return _Points(batch, layout, settings, batch.features)


def _by_position(rows: list[list[Any]]) -> PointTable:
    """Arrays that hold text, as the columns x0, x1 and so on."""
    names = [f"{BARE}{i}" for i in range(len(rows[0]))]
    for row, cells in enumerate(rows):
        if len(cells) != len(names):
            raise refusal(row, Fault(None, f"has {len(cells)} values, not {len(names)}"))
    return json_rows.table_of([dict(zip(names, cells, strict=True)) for cells in rows])


@dataclass
class _Points:
    """Picks a job's columns out of a batch."""

    batch: Batch
    layout: Layout
    settings: StreamSettings
    features: Floats

    def __post_init__(self) -> None:
        self.roles = Roles(self.settings)
        self.position = {name: i for i, name in enumerate(self.layout.features)}
        self.vectors = {field.name: field.features for field in self.layout.fields if field.width}
        self.names = Names([*self.position, *self.vectors, *self.batch.attributes])

    def data(
        self, job: StreamJob | InlineJob, label: str | list[Any] | None, model: bytes | None = None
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
        return data, {"ids": ids, "label": label if isinstance(label, str) else None}

    def factors(self, job: StreamJob | InlineJob) -> dict[str, float] | None:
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
