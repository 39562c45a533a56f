"""How large Arrow data is once its dictionaries, runs and views are written out."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from shoal import limits
from shoal.errors import TooLarge, UnsupportedFormat
from shoal.points.formats.arrow_column import is_list
from shoal.points.table import Floats, check_size

VALUE_BYTES = limits.BODY_BYTES // limits.VALUES  # what each value counts for, at the least


def check_bytes(size: float) -> None:
    if size > limits.BODY_BYTES:
        raise TooLarge(
            f"The points are over the limit of {limits.BODY_BYTES // limits.MIB} MiB once "
            "decompressed and written out. Send smaller batches, as `shoal send` does."
        )


def check_schema(schema: Any, rows: int) -> None:
    check_size(rows, sum(least_values(field.type) for field in schema))


def least_values(kind: Any, depth: int = 0) -> int:
    """The values that every row of this type has room for, even if it is null."""
    if depth > 2 * limits.NESTING:
        raise TooLarge(f"A column is nested too deeply; the limit is {limits.NESTING}.")
    if isinstance(kind, pa.BaseExtensionType):
        return least_values(kind.storage_type, depth + 1)
    if types.is_dictionary(kind):
        return least_values(kind.value_type, depth + 1)
    if types.is_union(kind):
        raise UnsupportedFormat("A column has a union type. Give each column one type.")
    inner = sum(least_values(kind.field(i).type, depth + 1) for i in range(kind.num_fields))
    if types.is_fixed_size_list(kind):
        return max(1, inner * int(kind.list_size))
    return max(1, inner) if types.is_struct(kind) else 1


def row_bytes(batch: Any) -> Floats:
    sizes = np.zeros(batch.num_rows)
    for column in batch.columns:
        sizes += _sizes(column)
    return sizes


def _sizes(array: Any) -> Any:
    """The bytes of each cell: an array of them, or one number if they are all alike."""
    kind, count = array.type, len(array)
    if isinstance(kind, pa.BaseExtensionType):
        return _sizes(array.storage)
    if not count:
        return 0
    if types.is_dictionary(kind):
        return _at(_sizes(array.dictionary), array.indices.fill_null(0).to_numpy())
    if types.is_run_end_encoded(kind):
        rows = np.arange(array.offset, array.offset + count)
        return _at(_sizes(array.values), np.searchsorted(array.run_ends.to_numpy(), rows, "right"))
    if types.is_struct(kind):
        return sum((_sizes(array.field(i)) for i in range(kind.num_fields)), VALUE_BYTES)
    if is_list(kind) or types.is_map(kind):
        return np.maximum(VALUE_BYTES, _list_sizes(array))
    if types.is_string_view(kind) or types.is_binary_view(kind):
        lengths = np.frombuffer(array.buffers()[1], np.uint32, 4 * count, 16 * array.offset)[::4]
        return np.maximum(VALUE_BYTES, lengths.astype(float))
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return np.maximum(float(VALUE_BYTES), pc.binary_length(array).fill_null(0).to_numpy())
    return max(VALUE_BYTES, kind.byte_width if types.is_fixed_size_binary(kind) else 0)


def _at(sizes: Any, rows: Any) -> Any:
    return sizes[rows] if np.ndim(sizes) else max(VALUE_BYTES, sizes)


def _list_sizes(array: Any) -> Any:
    kind, inner = array.type, _sizes(array.values)
    if types.is_fixed_size_list(kind):
        if not np.ndim(inner):
            return float(inner) * kind.list_size
        starts = (array.offset + np.arange(len(array))) * kind.list_size
        ends = starts + kind.list_size
    else:
        starts = array.offsets.to_numpy().astype(np.int64)
        is_view = isinstance(kind, pa.ListViewType | pa.LargeListViewType)
        starts, ends = (
            (starts, starts + array.sizes.to_numpy()) if is_view else (starts[:-1], starts[1:])
        )
    if not np.ndim(inner):
        return float(inner) * (ends - starts)
    before = np.concatenate([[0.0], np.cumsum(inner)])
    return before[ends] - before[starts]
