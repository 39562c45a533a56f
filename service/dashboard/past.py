"""The past, from a stream's history: the clusters of one frame, and the weights of them all."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from service.dashboard.space import distances, measured_centres
from service.models import Columns, Model
from service.streams.fold.history import Frame
from service.streams.fold.models import Models
from service.streams.read.members import Labeller
from shoal.points.table import Floats
from stream_algos import Cluster
from stream_algos.preprocess.sphere import length_to_user
from stream_algos.preprocess.stage import Preprocessor

REACH = 3.0
"""A point is noise beyond this many radii from a past centre."""
BANDS = 16


@dataclass
class _PastModel:
    """The part of a `Model` that labels. A frame keeps centres and radii, and no shapes."""

    stage: Preprocessor
    past: list[Cluster]
    ready = True

    def clusters(self) -> list[Cluster]:
        return self.past

    def assign_prepared(self, rows: Floats) -> Columns:
        """The likeliest cluster, were each a round Gaussian in a plane."""
        if not self.past:
            return [np.full(len(rows), -1)]
        ids, centres, _, radii = map(np.array, zip(*self.past, strict=True))
        gaps = distances(rows * self.stage.gain, measured_centres(self.stage, centres))
        gaps = length_to_user(gaps, self.stage.metric)
        radii = np.maximum(radii, 1e-6 * gaps.max(initial=1e-90))  # for a value that recurs
        cost = np.square(gaps / radii) + 2 * np.log(radii)
        cost[gaps > REACH * radii] = np.inf
        return [np.where(np.isfinite(cost.min(axis=1)), ids[cost.argmin(axis=1)], -1)]


def as_it_was(labeller: Labeller, frame: Frame) -> Labeller:
    """A labeller with the frame's clusters."""
    assert labeller.models
    stage = labeller.models.preprocessor
    model = cast(Model, _PastModel(stage, frame.clusters()))
    return replace(labeller, models=Models(stage, {"past": model}), model="past")


def weights(frames: list[Frame], names: dict[int, str], chosen: int | None) -> dict[str, Any]:
    """A band for the chosen cluster and for those that were ever heaviest, and the rest as one."""
    tables = [np.frombuffer(frame.summaries, "<f8").reshape(-1, 3) for frame in frames]
    every = np.concatenate([np.empty((0, 3)), *tables])
    ids, which = np.unique(every[:, 0].astype(int), return_inverse=True)
    peaks = np.zeros(len(ids))
    np.maximum.at(peaks, which, every[:, 1])
    own = ids == chosen
    own[np.argsort(-peaks, kind="stable")[:BANDS]] = True
    bands = np.zeros((own.sum() + 1, len(frames)))
    band = np.where(own, own.cumsum() - 1, -1)[which]
    np.add.at(
        bands, (band, np.repeat(np.arange(len(frames)), list(map(len, tables)) or 0)), every[:, 1]
    )
    known = {id: name for frame in frames for id, name in frame.names.items()} | names
    return {
        "seen": [frame.seen for frame in frames],
        "time": [frame.time for frame in frames],
        "bands": [
            {"id": id, "name": known.get(id), "weights": bands[i].round(3)}
            for i, id in enumerate(ids[own].tolist())
        ],
        "others": {"count": int((~own).sum()), "weights": bands[-1].round(3)},
    }
