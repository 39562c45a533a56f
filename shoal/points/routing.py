"""A fleet's points: the stream that each row goes to, and the layout that they all share."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shoal.errors import InvalidPoint, quoted
from shoal.fleets import member_name
from shoal.points.batch import Integers
from shoal.points.layout import Layout, infer_layout
from shoal.points.nesting import lifted
from shoal.points.settings import PointSettings
from shoal.points.table import Fault, Names, PointTable

REASON = "`by` names it"


class Routes(NamedTuple):
    """Row i goes to `names[codes[i]]`. The code is -1 in a row that the table has a fault for."""

    table: PointTable  # with the field as a column of its own
    names: list[str]  # sorted
    codes: Integers


def route(table: PointTable, fleet: str, by: str) -> Routes:
    if table.bare:
        raise InvalidPoint(
            f"Row 0: the point is an array, with no field {quoted(by)} to say which stream it goes "
            "to. Send objects or a table with a header, and put a vector in a field of its own.",
            row=0,
            field=by,
        )
    table = lifted(table, [by]) if "." in by else table
    field = Names(table.columns).find(by)
    cells = table.columns[field].written() if field else [None] * table.rows
    keys: list[Any] = cells
    if not set(map(type, cells)) <= {str, int, float, type(None)}:  # True == 1; a list has no hash
        keys = list(map(repr, cells))
    named, reasons = {}, {}
    for key, cell in dict(zip(keys, cells, strict=True)).items():
        try:
            named[key] = member_name(fleet, cell)
        except ValueError as error:
            reasons[key] = str(error)
    places = {name: i for i, name in enumerate(sorted(set(named.values())))}
    code_of = {key: places[name] for key, name in named.items()} | dict.fromkeys(reasons, -1)
    codes = np.fromiter(map(code_of.__getitem__, keys), np.int64, table.rows)
    if reasons:
        rows = np.flatnonzero(codes < 0).tolist()
        faults = {row: Fault(field or by, reasons[keys[row]]) for row in rows}
        table = replace(table, faults=faults | (table.faults or {}))
    return Routes(table, list(places), codes)


def shared_layout(table: PointTable, settings: PointSettings, by: str | None, now: float) -> Layout:
    """The layout of the table without the field `by`, which is then read as an attribute."""
    if by is None or (field := Names(table.columns).find(by)) is None:
        return infer_layout(table, settings, now)
    others = {name: column for name, column in table.columns.items() if name != field}
    layout = infer_layout(replace(table, columns=others), settings, now)
    return msgspec.structs.replace(layout, reasons=(*layout.reasons, (field, REASON)))
