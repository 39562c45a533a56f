"""A column of an Arrow table."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from shoal.errors import InvalidPoint, quoted
from shoal.points.json_rows import JsonColumn
from shoal.points.table import Column, Floats, Kind
from shoal.points.times import iso_seconds


def is_list(kind: Any) -> bool:
    return isinstance(
        kind,
        pa.ListType
        | pa.LargeListType
        | pa.FixedSizeListType
        | pa.ListViewType
        | pa.LargeListViewType,
    ) and not types.is_map(kind)


def plain(array: Any) -> Any:
    """The same values, without the encodings that only save space or add meaning."""
    kind = array.type
    if types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if types.is_run_end_encoded(kind):
        rows = np.arange(array.offset, array.offset + len(array))
        return plain(array.values).take(np.searchsorted(array.run_ends.to_numpy(), rows, "right"))
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return array.cast(pa.bool_()) if isinstance(kind, pa.Bool8Type) else plain(array.storage)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return array.cast(pa.large_string() if types.is_string_view(kind) else pa.large_binary())
    if types.is_decimal(kind):  # through text, which is rounded as a JSON number is
        text = array.cast(pa.string())
        return text.cast(pa.int64() if kind.scale == 0 and kind.precision < 19 else pa.float64())
    if types.is_timestamp(kind):
        in_utc = array.cast(pa.timestamp(kind.unit, kind.tz and "UTC"))
        if kind.unit == "ns":
            in_utc = pc.floor_temporal(in_utc, unit="microsecond")
        return in_utc.cast(pa.timestamp("us", kind.tz and "UTC"))
    return array.cast(pa.float32()) if types.is_float16(kind) else array


class ArrowColumn(Column):
    """Numbers, vectors and times are read in bulk. Anything else is read as its JSON would be."""

    def __init__(self, name: str, array: Any) -> None:
        self._name = name
        self._array = plain(array)

    def kind(self) -> Kind:
        if _is_numeric(self._array.type):
            return "blank" if np.isnan(self._floats).all() else "number"
        if self._vectors is not None:
            return "vector"
        return self._json.kind()

    def width(self) -> int:
        return self._json.width() if self._vectors is None else self._vectors.shape[1]

    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        if width is None and _is_numeric(self._array.type):
            return self._floats[:, None], {}
        if self._vectors is not None and self._vectors.shape[1] == width:
            return self._vectors, {}
        return self._json.numbers(width)

    def values(self) -> list[Any]:
        return self._json.values()

    def seconds(self) -> Floats | None:
        array = self._array
        if _is_text(array.type):
            return iso_seconds(array)
        if types.is_date32(array.type) and not array.null_count:
            return _as_floats(array.cast(pa.int32())) * 86_400
        if types.is_timestamp(array.type) and not array.null_count:
            return _as_floats(array.cast(pa.int64())) / 1e6
        return super().seconds()

    @cached_property
    def _floats(self) -> Floats:
        return _as_floats(self._array)

    @cached_property
    def _vectors(self) -> Floats | None:
        """The matrix, if every row is a list of as many numbers."""
        array = self._array
        if not is_list(array.type) or array.null_count:
            return None
        lengths, flat = pc.list_value_length(array).to_numpy(), plain(array.flatten())
        if not _is_numeric(flat.type) or not 0 < lengths.min() == lengths.max():
            return None
        return _as_floats(flat).reshape(len(array), -1)

    @cached_property
    def _json(self) -> JsonColumn:
        kind = self._array.type
        try:
            if types.is_floating(kind):
                return JsonColumn([v if v == v else None for v in self._floats.tolist()])
            cells = self._array.to_pylist(maps_as_pydicts="strict" if kind.num_fields else None)
            if not (_is_text(kind) or types.is_integer(kind) or types.is_boolean(kind)):
                cells = msgspec.to_builtins(cells, enc_hook=str, str_keys=True)
            return JsonColumn(cells)
        except (ValueError, ArithmeticError, KeyError, TypeError, pa.ArrowException) as error:
            raise InvalidPoint(
                f"Field {quoted(self._name)} has a value that cannot be stored: {quoted(error)}.",
                field=self._name,
            ) from None


def _is_numeric(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind))


def _is_text(kind: Any) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _as_floats(array: Any) -> Floats:
    floats: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return floats
