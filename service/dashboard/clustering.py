"""The clusters that the live view shows: a model's own, another cut of its tree, or past ones."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from service.dashboard import past
from service.models import MAIN
from service.settings import Count, ModelName, SettingsChange
from service.streams.fold.history import Frame
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.read.frames import NoFrame
from service.streams.read.members import Labeller
from service.streams.read.windows import OpenWindow
from shoal.points.settings import parse
from stream_algos.schema import Frozen


class Cut(Frozen):
    """Another cut of the tree, as `PATCH` would make it."""

    n_clusters: int | None = None
    max_radius: float | None = None


class Shown(Frozen):
    model: ModelName = MAIN
    cut: Cut | None = None  # of the main model
    at: Count | None = None  # the main model's first frame that covers this many points


class Clustering(NamedTuple):
    model: str
    labeller: Labeller
    names: dict[int, str]
    frame: Frame | None  # if it is of the past

    def labelled(self, window: OpenWindow) -> OpenWindow:
        """The part of a window that it can label: past centres know only the points until then."""
        if not self.frame:
            return window
        to = max(min(self.frame.seen, window.to), window.first)
        return replace(window, to=to, parts=[part for part in window.parts if part.first < to])


async def clustering_of(stream: LiveStream, shown: Shown) -> Clustering:
    """It works on a copy of the models, so ingest does not wait."""
    aside = shown.cut or shown.at is not None
    model = MAIN if aside else shown.model
    labeller = await Labeller.of(stream, model)

    def read(state: StreamState) -> tuple[dict[int, str], Frame | None]:
        if aside:
            state.online()
        if shown.cut:  # is refused as the change would be
            parse(SettingsChange, {MAIN: dict(shown.cut)}).applied_to(state.settings)
        names = dict(state.facts.names[model])
        if shown.at is None:
            return names, None
        if not (frames := state.observers.history.frames):
            raise NoFrame("This stream has no history yet.")
        frame = next((frame for frame in frames if frame.seen >= shown.at), frames[-1])
        return names | frame.names, frame

    names, frame = await stream.view(read)
    if frame:
        labeller = past.as_it_was(labeller, frame)
    elif shown.cut and labeller.models:
        await asyncio.to_thread(labeller.models.main.reconfigure, **dict(shown.cut))
    return Clustering(model, labeller, names, frame)
