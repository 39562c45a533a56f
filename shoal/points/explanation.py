"""Every choice that a layout holds, with its reason, and a preview of what points would give."""

import time
from itertools import islice
from typing import Any

import numpy as np

from shoal.points.batch import Batch
from shoal.points.json_rows import as_text
from shoal.points.layout import Field, Layout, Roles, metric_of
from shoal.points.reading import Reader
from shoal.points.routing import route, shared_layout
from shoal.points.settings import PointSettings, Role
from shoal.points.table import Names, PointTable, refusal

SHOWN_BAD_ROWS = 100
EXAMPLES, EXAMPLE_LENGTH = 4, 60
NOT_NUMERIC = "the first points had no numbers in it"

_METRICS = {
    "euclidean": "the features are not a position or an embedding",
    "haversine": "the features are a latitude and its longitude",
    "cosine": "the features are an embedding",
}


def explain(settings: PointSettings, layout: Layout, attributes: list[str]) -> dict[str, Any]:
    """`attributes` are all the stored fields but the features, the time and the weight."""
    finder, names = Roles(settings, layout), Names(attributes)
    found: dict[Role, str | None] = {
        "id": finder.field("id", names),
        "label": finder.field("label", names),
        "time": layout.time,
        "weight": settings.columns.get("weight"),
    }
    roles = {role: name for role, name in found.items() if name}
    others = [name for name in attributes if name not in (found["id"], found["label"])]
    metric, reasons = metric_of(settings, layout), dict(layout.reasons)
    measured = "`features` names it" if settings.features else "it holds measurements"
    columns = [
        *((field.name, "feature", measured) for field in layout.fields),
        *((name, role, _why_role(role, name, settings, layout)) for role, name in roles.items()),
        *((n, "attribute", reasons.get(n) or _why_attribute(n, settings, finder)) for n in others),
    ]
    return {
        "features": layout.features,
        "metric": metric,
        "metric_reason": _METRICS[metric] if settings.metric == "auto" else "`metric` sets it",
        "roles": roles,
        "attributes": others,
        "columns": [{"name": name, "role": role, "reason": why} for name, role, why in columns],
    }


def _why_role(role: Role, name: str, settings: PointSettings, layout: Layout) -> str:
    if role in settings.columns:
        return "`columns` names it"
    if name == layout.key:
        return "it is a key that never repeats"
    return "it holds dates" if role == "time" and layout.time_guessed else "it has the usual name"


def _why_attribute(name: str, settings: PointSettings, roles: Roles) -> str:
    if settings.features:
        return "`features` leaves it out"
    return "its name marks a key or a role" if roles.reserves(name) else NOT_NUMERIC


class Preview:
    """What a new stream would make of some tables, one after another."""

    def __init__(self, settings: PointSettings, by: str | None = None) -> None:
        self._settings, self._by = settings, by
        self._members: set[str] = set()
        self._layout: Layout | None = None
        self._attributes: dict[str, None] = {}
        self._bad_rows: list[dict[str, Any]] = []
        self._fields: list[dict[str, Any]] = []
        self._counts = dict.fromkeys(("rows", "filled", "bad"), 0)

    def add(self, table: PointTable) -> list[dict[str, Any]]:
        """Read a table, and give those of its bad rows that are among the first few of all."""
        now, is_first = time.time(), self._layout is None
        if self._by:
            table, names, _ = route(table, "", self._by)
            self._members.update(names)
        layout = self._layout = self._layout or shared_layout(table, self._settings, self._by, now)
        reader = Reader(self._settings, layout)
        batch, faults, incomplete, _ = reader.read(table, self._attributes, now, is_first)
        left_out = sorted((incomplete | faults).items())
        shown: list[dict[str, Any]] = [
            {
                "row": row,
                "sheet_row": table.sheet_row_of(row) if table.sheet_row_of else None,
                "field": fault.field,
                "reason": refusal(row, fault, table.line_of).detail,
            }
            for row, fault in left_out[: SHOWN_BAD_ROWS - len(self._bad_rows)]
        ]
        self._bad_rows += [bad | {"row": self._counts["rows"] + bad["row"]} for bad in shown]
        if is_first:
            self._fields = _fields(table, layout, batch)
        self._attributes |= dict.fromkeys(batch.attributes)
        gaps = np.delete(np.isnan(batch.features).sum(axis=1), [row for row, _ in left_out])
        for name, count in ("rows", table.rows), ("filled", gaps.sum()), ("bad", len(left_out)):
            self._counts[name] += int(count)
        return shown

    def result(self) -> dict[str, Any]:
        about = explain(self._settings, self._layout or Layout(()), list(self._attributes))
        about |= {"members": len(self._members)} if self._by else {}
        found = {"fields": self._fields, "bad_rows": self._bad_rows}
        about["half_life"] = self._settings.half_life
        return self._counts | about | found


def _fields(table: PointTable, layout: Layout, batch: Batch) -> list[dict[str, Any]]:
    """What each column holds, in the table's order, and then any features from within them."""
    columns, fields = table.columns, layout.fields
    if table.by_position and (layout.bare or not table.spread(layout.features).bare):
        columns, fields = table.by_position, tuple(map(Field, layout.features))
    found: dict[str, tuple[str, Any]] = dict.fromkeys(columns, ("blank", ()))
    start = 0
    for field in fields:  # as they were read: a list of every value would be costly
        rows = batch.features[:100, start : (start := start + (field.width or 1))]
        rows = rows[~np.isnan(rows).any(axis=1), :EXAMPLES]
        cells = [
            ", ".join(f"{value:.{4 if field.width else 12}g}" for value in row) for row in rows
        ]
        found[field.name] = ("vector", cells[:1]) if field.width else ("number", cells)
    for name, column in columns.items():
        if found[name][0] == "blank":
            found[name] = column.kind(), batch.attributes.get(name) or column.values()
    return [
        {"name": name, "kind": kind, "examples": _examples(cells)}
        for name, (kind, cells) in found.items()
    ]


def _examples(cells: list[Any]) -> list[str]:
    given = islice((cell for cell in cells if cell is not None), 100)
    return list(dict.fromkeys(str(as_text(cell))[:EXAMPLE_LENGTH] for cell in given))[:EXAMPLES]
