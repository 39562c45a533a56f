"""What has happened in a stream: its latest events and incidents, and its worst outliers."""

from typing import Any, NamedTuple, Self

import numpy as np

from service.dashboard.drawing import Canvas
from service.models import MAIN
from service.streams.fold.state import StreamState
from service.streams.read.incidents import record_of
from service.streams.read.members import Members
from service.streams.read.reasons import feature_reasons
from stream_algos import OUTLIER_THRESHOLD

EVENTS, INCIDENTS, OUTLIERS = 100, 50, 20


class News(NamedTuple):
    events: list[dict[str, Any]]
    incidents: list[dict[str, Any]]
    outliers: dict[int, dict[str, Any]]  # the score and the reasons, by seq

    @classmethod
    def of(cls, state: StreamState) -> Self:
        facts, observers, features = state.facts, state.observers, state.features
        metric = state.models.preprocessor.metric if state.models else ""
        first = max(facts.index.first, observers.outliers.recent_from(facts.seen))
        return cls(
            _events(state),
            [record_of(i, state) for i in observers.incidents.kept[-INCIDENTS:]],
            {
                int(f["seq"]): {
                    "score": float(f["score"]),
                    "why": feature_reasons(f, features, metric),
                }
                for f in observers.outliers.worst(first, facts.seen)[:OUTLIERS]
            },
        )

    @property
    def seqs(self) -> list[int]:
        """The points that it speaks of."""
        return [*self.outliers, *(incident["worst"] for incident in self.incidents)]

    def drawn(self, canvas: Canvas, members: Members) -> dict[str, Any]:
        """`members` are those of `seqs` that are still stored. Each gets its place and caption."""
        drawn = canvas.points(members.rows, members.cluster) | {"time": members.rows.batch.time}
        columns = {name: np.asarray(c, object) for name, c in drawn.items() if c is not None}
        points = {
            seq: {name: column[row] for name, column in columns.items()}
            for row, seq in enumerate(members.rows.seq.tolist())
        }
        return {
            "threshold": OUTLIER_THRESHOLD,
            "events": self.events,
            "incidents": [i | {"point": points.get(i["worst"])} for i in self.incidents],
            "outliers": [points[seq] | o for seq, o in self.outliers.items() if seq in points],
        }


def _events(state: StreamState) -> list[dict[str, Any]]:
    """A cluster that had no name at the time has the last one that it is known by."""
    events, known = state.facts.events[-EVENTS:], dict[int, str]()
    for event in events:
        named = zip(
            (event.cluster, *event.related), (event.name, *event.related_names), strict=True
        )
        known |= {id: name for id, name in named if name}
    known |= state.facts.names[MAIN]
    return [
        event.record()
        | {
            "center": None,
            "name": event.name or known.get(event.cluster),
            "related_names": [
                name or known.get(id)
                for id, name in zip(event.related, event.related_names, strict=True)
            ],
        }
        for event in events
    ]
