"""Finding stored points by their id."""

import re
from collections.abc import Iterable
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from service.streams.fold.state import StreamState
from shoal.errors import Conflict
from shoal.points.batch import Batch
from shoal.points.layout import Roles
from shoal.points.table import Names, name_key

Wanted = frozenset[str | int | float]

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
# An exponent counts only as a float's is written. 12e3 is more likely a hash than 12000.
_EXPONENT = r"-?[1-9](\.[0-9]+)?e(-[0-9]+|\+?(1[6-9]|[2-9][0-9]|[12][0-9][0-9]))"
_FRACTION = re.compile(rf"-?(0|[1-9][0-9]*)\.[0-9]+|{_EXPONENT}")
_PLAIN = {str, int, float, type(None)}


class NoIds(Conflict):
    code = "no_id_field"

    def __init__(self) -> None:
        super().__init__(
            "This stream's points have no id field, so none can be found by id. Send a field "
            'called id, or create the stream with "columns": {"id": "NAME"}.'
        )


def spellings(ids: Iterable[str | int | float]) -> Wanted:
    """Text must match exactly. The number 7 and the text "7" are one id, as in a URL."""
    texts = frozenset(map(str, ids))
    wholes, fractions = filter(_WHOLE.fullmatch, texts), filter(_FRACTION.fullmatch, texts)
    return texts.union(map(int, wholes), map(float, fractions))


class Ids:
    """Looks for some ids in one stream's points."""

    def __init__(self, state: StreamState, wanted: Wanted) -> None:
        facts, self._wanted = state.facts, wanted
        field = Roles(state.settings, facts.layout).field("id", Names(facts.attributes))
        if field is None and facts.seen:
            raise NoIds
        self.fields = [name for name in facts.attributes if name_key(name) == name_key(field or "")]

    def among(self, cells: list[Any]) -> list[int]:
        """The rows of an id column that have one of the ids."""
        if not _PLAIN.issuperset(map(type, cells)):  # a boolean or a nested id goes by its JSON
            cells = [c if type(c) in _PLAIN else msgspec.json.encode(c).decode() for c in cells]
        return list(compress(range(len(cells)), map(self._wanted.__contains__, cells)))

    def __call__(self, batch: Batch) -> NDArray[np.bool_]:
        found = np.zeros(len(batch), bool)
        for field in self.fields:
            found[self.among(batch.attributes.get(field, []))] = True
        return found
