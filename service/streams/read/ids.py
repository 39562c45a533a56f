"""Finding stored points by their id."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.streams.fold.state import StreamState
from shoal.errors import Conflict
from shoal.points.batch import Batch
from shoal.points.layout import Roles
from shoal.points.table import Names, name_key

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


class NoIds(Conflict):
    code = "no_id_field"

    def __init__(self) -> None:
        super().__init__(
            "This stream's points have no id field, so none can be found by id. Send a field "
            'called id, or create the stream with "columns": {"id": "NAME"}.'
        )


class Ids:
    """Text must match exactly. The number 7 and the text "7" are one id, as in a URL."""

    def __init__(self, state: StreamState, ids: Iterable[str | int]) -> None:
        facts = state.facts
        field = Roles(state.settings, facts.layout).field("id", Names(facts.attributes))
        if field is None and facts.seen:
            raise NoIds
        self.fields = [name for name in facts.attributes if name_key(name) == name_key(field or "")]
        texts = set(map(str, ids))
        numbers = (
            *map(int, filter(_WHOLE.fullmatch, texts)),
            *map(float, filter(_FRACTION.fullmatch, texts)),
        )
        self._wanted: set[Any] = texts.union(numbers)

    def among(self, cells: list[Any]) -> list[int]:
        """The rows of an id column that have one of the ids."""
        wanted, kinds = self._wanted, (str, int, float)
        with suppress(TypeError):  # a list among them cannot be hashed
            if wanted.isdisjoint(cells):
                return []
        return [row for row, cell in enumerate(cells) if type(cell) in kinds and cell in wanted]

    def __call__(self, batch: Batch) -> NDArray[np.bool_]:
        found = np.zeros(len(batch), bool)
        for field in self.fields:
            found[self.among(batch.attributes.get(field, []))] = True
        return found
