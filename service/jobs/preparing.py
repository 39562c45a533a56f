"""Turns a job's request and its points into a checked plan."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import offline
from offline.catalogue import find
from service.jobs.requests import InlineJob, StreamJob
from service.settings import StreamSettings
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.read.members import Labeller
from service.streams.read.pins import open_window
from service.streams.read.windows import OpenWindow, Rows
from shoal.errors import InvalidRequest
from shoal.points import json_rows
from shoal.points.job_inputs import JobInputs
from shoal.points.layout import Layout
from shoal.points.settings import parse
from shoal.points.table import BARE, Fault, PointTable, refusal
from stream_algos.preprocess.stage import Preprocessor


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
    live = method.uses_stream_model
    if live and (given := {"features", "metric", "scale"} & job.model_fields_set):
        raise InvalidRequest(f"{method.name} uses the stream's own model; leave out {min(given)}.")
    settings, layout, stage, scale, model = await stream.view(lambda state: _about(state, live))
    parts, size = [], 0
    async for rows in _rows(stream, window, job):
        parts.append(rows)
        size += rows.batch.features.nbytes + 64 * len(rows.seq) * (1 + len(rows.batch.attributes))
        if size > megabytes * 1e6:
            raise JobTooLarge(
                f"The window alone needs more than a job's {megabytes:,} MB. Choose a smaller one."
            )
    if not parts or layout is None:
        of = "" if job.cluster is None else f" of cluster {job.cluster}"
        raise InvalidRequest(f"The window holds no points{of}.")

    def prepare() -> Task:
        seq, batch = Rows.join(parts)
        features = stage.fill(batch.features) if stage else batch.features
        points = JobInputs(batch, layout, settings, features)
        data, context = points.data(job, job.label, model)
        defaults: dict[str, Any] = {"metric": points.metric(job, data)}
        if job.scale == "auto":
            defaults["scale"] = "none" if job.metric in ("cosine", "haversine") else scale
        defaults["feature_weights"] = points.factors(job)
        context |= {"seq": seq, "window": window.extent}
        return Task(_plan(data, job.model_copy(update=defaults)), context)

    return await asyncio.to_thread(prepare)


async def _rows(stream: LiveStream, window: OpenWindow, job: StreamJob) -> AsyncIterator[Rows]:
    """The window's points, or those of the cluster that the job names. No part is empty."""
    if job.cluster is None:
        async for rows in window.rows():
            yield rows
        return
    labeller = await Labeller.of(stream, job.model)
    async for members in labeller.in_order(window, job.cluster, 0, None):
        if len(members.cluster):
            yield members.rows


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
        chosen = {"metric": points.metric(job, data), "feature_weights": points.factors(job)}
        job = job.model_copy(update=chosen)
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
) -> tuple[StreamSettings, Layout | None, Preprocessor | None, str, bytes | None]:
    """The settings, the layout, a copy of the preprocessor, the scale in use, and the model."""
    models = state.online() if live else state.models
    stage = Preprocessor.load(models.preprocessor.dump()) if models else None
    model = models.main.to_bytes() if live and models else None
    return state.settings, state.facts.layout, stage, state.scale, model


def _plan(data: offline.Data, job: StreamJob | InlineJob) -> offline.Plan:
    with _as_invalid_request():
        return offline.plan(data, job.algorithm, job.params, job, strict=bool(job.features))


@contextmanager
def _as_invalid_request() -> Iterator[None]:
    try:
        yield
    except offline.BadRequest as error:
        raise InvalidRequest(str(error)) from None


def _inline_points(rows: Any, job: InlineJob) -> JobInputs:
    if type(rows) is not list:
        raise InvalidRequest("points must be an array of rows.")
    rows = [row if type(row) in (list, dict) else [row] for row in rows]
    table = json_rows.table_of(rows)
    if table.bare and {str, bool} & set(map(type, rows[0])):
        table = _by_position(rows)
    return JobInputs.read(table, (), job, auto=not table.bare)


def _by_position(rows: list[list[Any]]) -> PointTable:
    """Arrays that hold text, as the columns x0, x1 and so on."""
    names = [f"{BARE}{i}" for i in range(len(rows[0]))]
    for row, cells in enumerate(rows):
        if len(cells) != len(names):
            raise refusal(row, Fault(None, f"has {len(cells)} values, not {len(names)}"))
    return json_rows.table_of([dict(zip(names, cells, strict=True)) for cells in rows])
