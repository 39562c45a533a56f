"""Arguments of the client's methods, as the HTTP API takes them."""

import math
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from shoal.errors import InvalidArgument

WINDOW = {"last": "last", "from_": "from", "to": "to", "since": "since", "until": "until"}

Id = str | float | Decimal | UUID
Ids = Id | Iterable[Id]


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: merged(base[name], value) if type(value) is type(base.get(name)) is dict else value
        for name, value in changes.items()
    }


def listed_ids(ids: Any) -> list[str]:
    """Of one id, or of a list, an array or a column of them."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    listed = list(ids) if several else [ids]
    return list(map(_written_id, listed))


def _written_id(id: Any) -> str:
    if isinstance(id, str | Integral | UUID) and not isinstance(id, bool):
        return str(id)
    if isinstance(id, float | np.floating | Decimal) and math.isfinite(id):
        # pandas makes floats of whole numbers that have a blank among them.
        return str(int(id) if id == int(id) and abs(float(id)) <= 2**53 else float(id))
    raise InvalidArgument(f"An id is text, a number or a UUID, and not {id!r:.60}.")


def as_json(value: Any) -> dict[str, Any]:
    from shoal.points.bodies import to_json

    try:
        return {"content": to_json(value), "headers": {"Content-Type": "application/json"}}
    except TypeError as error:
        raise InvalidArgument(f"The arguments cannot be sent: {error}.") from None


def as_query(arguments: dict[str, Any]) -> dict[str, Any]:
    def written(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return ",".join(value)
        return value.isoformat() if isinstance(value, date) else value

    return {WINDOW.get(name, name): written(v) for name, v in arguments.items() if v is not None}
