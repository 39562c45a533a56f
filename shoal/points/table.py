"""A request's points as named columns, whatever format they came in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal import limits
from shoal.errors import InvalidPoint, TooLarge, quoted

Floats = NDArray[np.float64]
Kind = Literal["number", "vector", "other", "blank"]

BARE = "x"  # the field name of a bare array


class Column(ABC):
    """One field of every row."""

    categorical = False  # whether its file declares its values to be categories, in no order
    voted = False  # whether `numbers` has read some cell by what the others hold

    @abstractmethod
    def kind(self) -> Kind:
        """What the column is meant to hold. A few bad cells do not change that."""

    @abstractmethod
    def width(self) -> int:
        """The length of the first vector, in a column of that kind."""

    @abstractmethod
    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        """The cells as numbers (n, 1) or as vectors (n, width), and what is wrong in each bad row.

        Missing and bad values are NaN. A reason follows the field's name: "is 'a', not a number".
        """

    @abstractmethod
    def values(self) -> list[Any]:
        """The cells as JSON values, None where missing."""

    def seconds(self) -> Floats | None:
        """The cells as Unix seconds, if that can be had at once for every one of them."""
        if self.kind() != "number":
            return None
        seconds = self.numbers(None)[0][:, 0]
        return None if np.isnan(seconds).any() else seconds

    def may_be_day_numbers(self) -> bool:
        """Whether these may be a spreadsheet's dates, saved as days since 1900."""
        return False

    def written(self) -> list[Any]:
        """As `values`, but with text as it was written, though it spells a number."""
        return self.values()

    def ids(self) -> list[Any]:
        """As `values`, but text stays text unless it is a plain whole number: 12e3 is not 12000."""
        return self.values()

    def written_times(self) -> list[Any]:
        """The cells as `times.read_times` is to read them, one by one."""
        return self.values()


class Fault(NamedTuple):
    """Why a row cannot be learnt."""

    field: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class PointTable:
    """`bare` rows are matched by position, and are the one vector column BARE."""

    columns: dict[str, Column]
    rows: int
    bare: bool = False
    line_of: Callable[[int], int] | None = None  # a row's line in a text file, from 1
    sheet_row_of: Callable[[int], int] | None = None  # its number in a spreadsheet, from 1
    arrived: Floats | None = None  # when the rows first arrived, if they are being replayed
    faults: dict[int, Fault] | None = None  # rows that the decoder could not make out
    day_first: bool | None = None  # the order of dates, if the sender has said
    headerless: bool = False  # the bare rows are those of a table, and not vectors
    by_position: dict[str, Column] | None = None  # that table's columns, as x0, x1 and so on
    objects: list[dict[str, Any]] | None = None  # the rows, if each names its own fields

    def __post_init__(self) -> None:
        check_size(self.rows, len(self.columns))
        if not self.rows:
            raise InvalidPoint("The body holds no points.")

    def spread(self, features: Sequence[str]) -> "PointTable":
        """A headerless table as its columns x0, x1..., if the features are only some of those."""
        if self.by_position and features and set(features) < self.by_position.keys():
            return replace(self, columns=self.by_position, bare=False, headerless=False)
        return self

    def lacks(self, row: int, name: str | None) -> bool:
        """Whether the row has no such field at all, as opposed to a blank one."""
        if self.objects is None or name is None:
            return name is None
        return name not in self.objects[row] and name.partition(".")[0] not in self.objects[row]


def check_size(rows: int, width: int) -> None:
    """Refuse a table that is past a limit. Decoders call this before they allocate it."""
    if width > limits.DIMENSIONS + limits.ATTRIBUTES:
        raise TooLarge(
            f"The points have {width:,} values each. The limit is {limits.DIMENSIONS:,} features "
            f"and {limits.ATTRIBUTES} attributes."
        )
    if rows > limits.ROWS or rows * width > limits.VALUES:
        raise too_many_values()


def too_many_values() -> TooLarge:
    return TooLarge(
        f"A request may hold {limits.ROWS:,} rows and {limits.VALUES:,} values. "
        "Send smaller batches, as `shoal send` does."
    )


def refusal(row: int, fault: Fault, line_of: Callable[[int], int] | None = None) -> InvalidPoint:
    """The error for a bad row."""
    place = f"Row {row}" if line_of is None else f"Row {row} (line {line_of(row)})"
    subject = "the point" if fault.field is None else f"field {quoted(fault.field)}"
    return InvalidPoint(f"{place}: {subject} {fault.reason}.", row=row, field=fault.field)


@lru_cache(maxsize=1 << 15)
def name_key(name: str) -> str:
    """The form in which names are compared: "User ID" is user_id."""
    return "_".join(name.casefold().split())


class Names:
    """Finds a name as it is spelt, or else in another letter case or spacing."""

    def __init__(self, names: "list[str] | dict[str, Any]") -> None:
        self._names = set(names)
        self._by_key = {name_key(name): name for name in reversed(names)}

    def find(self, name: str) -> str | None:
        return name if name in self._names else self._by_key.get(name_key(name))
