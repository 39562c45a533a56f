"""Labels for points that are not learnt."""

import time
from typing import Any, NamedTuple

import msgspec
import numpy as np

from service.models import outputs
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.write.admission import Skipped
from shoal.points.decoding import OnePoint, as_table
from shoal.points.layout import infer_layout
from shoal.points.reading import Reader
from shoal.points.table import PointTable, refusal


class Prediction(NamedTuple):
    points: int
    labels: list[list[Any]] | None
    skipped: Skipped


async def predict(stream: LiveStream, points: OnePoint | PointTable) -> Prediction:
    table = as_table(points)
    return await stream.view(lambda s: _predict(s, table), refresh=stream.refresh_due(at_once=True))


def _predict(state: StreamState, table: PointTable) -> Prediction:
    models, now = state.online(), time.time()
    layout = state.facts.layout or infer_layout(table, state.settings, now)
    if layout.time:  # a point that is not learnt needs no time
        layout = msgspec.structs.replace(layout, time=None)
    reader = Reader(state.settings, layout)
    batch, faults, incomplete, _ = reader.read(table, state.facts.attributes, now)
    if faults:
        raise refusal(min(faults), faults[min(faults)], table.line_of)
    features = np.delete(batch.features, list(incomplete), 0) if incomplete else batch.features
    count = len(features)
    if models is None or not count:
        return Prediction(count, [[output.blank] * count for output in outputs()], incomplete)
    return Prediction(count, [column.tolist() for column in models.assign(features)], incomplete)
