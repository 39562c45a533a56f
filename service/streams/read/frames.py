"""Reading a stream's history: its frames in a span of time, or the one in force at a time."""

import math

from service.streams.fold.history import Frame
from service.streams.fold.state import StreamState
from service.streams.read.windows import read_time
from shoal.errors import InvalidRequest, NotFound


class NoFrame(NotFound):
    code = "no_frame"


def frames_between(state: StreamState, since: str | None, until: str | None) -> list[Frame]:
    low = -math.inf if since is None else _time(state, "since", since)
    high = math.inf if until is None else _time(state, "until", until)
    if low > high:
        raise InvalidRequest("since must not be after until.")
    state.online()
    return [frame for frame in state.observers.history.frames if low <= frame.time < high]


def frame_at(state: StreamState, at: str) -> Frame:
    """The last frame that is not after that time."""
    time, frames = _time(state, "at", at), frames_between(state, None, None)
    if earlier := [frame for frame in frames if frame.time <= time]:
        return earlier[-1]
    begins = f"begins at {frames[0].time:.3f} in Unix seconds" if frames else "is empty"
    raise NoFrame(f"There is no frame of the clusters at that time: the history {begins}.")


def _time(state: StreamState, name: str, value: str) -> float:
    return read_time(name, value, state.facts.layout.day_first if state.facts.layout else None)
