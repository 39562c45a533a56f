"""The clusters from one refresh to the next: the present ones, their places, and the events."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import LIGHTEST, CFTable, weights_now
from stream_algos.denstream.change import Noise, has_changed, noise_of
from stream_algos.denstream.identity import Event, carry_ids
from stream_algos.denstream.macro import Summary, empty_summary, summarise, with_ids
from stream_algos.denstream.places import remember, returning
from stream_algos.serialization import State, require, restore
from stream_algos.validation import Ints

MAX_PENDING_EVENTS = 10_000
"""If nobody takes the events, only this many of the latest are kept."""


class Lineage:
    """For a table of d features."""

    def __init__(self, d: int) -> None:
        self.summary = self.places = empty_summary(0, d)
        self.events: deque[Event] = deque(maxlen=MAX_PENDING_EVENTS)
        self._next_id = 0
        self._noise: Noise = 0.0, 0.0

    def follow(self, table: CFTable, groups: Ints, watch: bool) -> float:
        """Make the cells' new groups the clusters, and write their ids in the cells.

        Returns the share of the weight whose label that changes. `is_outdated` needs `watch`.
        """
        before, weights, state = self.summary, weights_now(table), table.state[0]
        cells, now = table.cells[: len(groups)], summarise(table, weights, groups)
        taken = set(before.ids.tolist())

        def new_id(group: int) -> int:
            cluster = returning(self.places, taken, now, group, table.gain)
            if cluster < 0:
                cluster, self._next_id = self._next_id, self._next_id + 1
            taken.add(cluster)
            return cluster

        living = dict(zip(before.ids.tolist(), before.weights.tolist(), strict=True))
        ages, seq = state["clock"] - cells["arrived"], int(state["seen"]) - 1
        ids, events = carry_ids(cells["cluster"], groups, weights, ages, living, new_id, seq)
        labels = np.append(ids, -1)[groups]
        relabelled = weights[labels != cells["cluster"]].sum() / max(weights.sum(), LIGHTEST)
        cells["cluster"] = labels
        self.summary = with_ids(now, ids)
        self.places = remember(self.places, self.summary)
        self.events.extend(events)
        self._noise = noise_of(table, weights) if watch else (0.0, 0.0)
        return float(relabelled)

    def is_outdated(self, table: CFTable, points: int, mu: float) -> bool:
        """Whether the table has changed by more than chance, at `points` points for each look."""
        return has_changed(table, self.summary, self._noise, max(points, 1), mu)

    def dump(self) -> State:
        """The state that `load` takes."""
        meta = {"events": list(self.events), "next_cluster": self._next_id, "noise": self._noise}
        places = {f"places.{name}": part for name, part in self.places._asdict().items()}
        return meta, self.summary._asdict() | places

    def load(
        self, table: CFTable, meta: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        """Check and take over a stored state."""
        self.events.extend(msgspec.convert(meta["events"], list[Event]))
        self._next_id = msgspec.convert(meta["next_cluster"], int)
        self._noise = msgspec.convert(meta["noise"], Noise)
        require(all(weight >= 0 for weight in self._noise), "weights")
        self.summary, self.places = (_restore(arrays, p, len(table.gain)) for p in ("", "places."))
        require(len(set(self.places.ids.tolist())) == len(self.places.ids), "cluster ids")
        ids = np.concatenate([table.cells["cluster"], self.summary.ids, self.places.ids])
        require(0 <= self._next_id < 2**47, "cluster ids")
        require(((ids >= -1) & (ids < self._next_id)).all(), "cluster ids")


def _restore(arrays: Mapping[str, NDArray[Any]], prefix: str, d: int) -> Summary:
    count = len(arrays[prefix + "ids"])
    require(not count or arrays[prefix + "means"].shape == (count, d), "clusters")
    summary = empty_summary(count, d)
    for name, array in zip(Summary._fields, summary if count else (), strict=bool(count)):
        restore(arrays[prefix + name], array, "clusters")
    return summary
