"""Valid points, ready to be logged, learnt or exported."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.points.table import Floats

Integers = NDArray[np.int64]


class Batch(msgspec.Struct, frozen=True, eq=False):
    features: Floats  # (n, d); NaN where a value is missing and the stream fills it in
    time: Floats  # (n,), Unix seconds
    weight: Floats  # (n,)
    attributes: dict[str, list[Any]] = {}  # JSON values, None if absent

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: slice | Integers) -> "Batch":
        if isinstance(rows, slice):
            attributes = {name: cells[rows] for name, cells in self.attributes.items()}
        else:
            order = rows.tolist()
            attributes = {name: [c[i] for i in order] for name, c in self.attributes.items()}
        return Batch(self.features[rows], self.time[rows], self.weight[rows], attributes)

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        names = dict.fromkeys(name for batch in batches for name in batch.attributes)
        return Batch(
            np.concatenate([batch.features for batch in batches]),
            np.concatenate([batch.time for batch in batches]),
            np.concatenate([batch.weight for batch in batches]),
            {
                name: list(chain(*(b.attributes.get(name) or [None] * len(b) for b in batches)))
                for name in names
            },
        )
