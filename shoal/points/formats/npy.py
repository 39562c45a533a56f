"""numpy's .npy: a matrix of points, one point, or an array of records. Never a pickle."""

import io
import math
import tokenize
import warnings
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from shoal.errors import InvalidPoint, MalformedBody
from shoal.points.array_column import ArrayColumn
from shoal.points.formats import arrow_table
from shoal.points.table import BARE, PointTable, check_size

# numpy parses the header as Python, which warns of odd text before it is refused.
warnings.filterwarnings("ignore", module="<unknown>")


class Header(NamedTuple):
    shape: tuple[int, ...]
    order: Any
    dtype: np.dtype[Any]
    offset: int

    @property
    def is_one_point(self) -> bool:
        return len(self.shape) == 1 and not self.dtype.names


def read_header(file: IO[bytes], size: int) -> Header:
    """The header of a file of `size` bytes, if that holds points."""
    try:
        first = npy_format.read_magic(file) == (1, 0)
        parse = npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0
        shape, fortran, dtype = parse(file, max_header_size=1 << 18)
    except (ValueError, TypeError, LookupError, SyntaxError, tokenize.TokenError, Warning,
            RecursionError, MemoryError, OverflowError):  # fmt: skip
        raise MalformedBody("This is not a .npy file, as numpy.save writes it.") from None
    if dtype.hasobject:
        raise InvalidPoint(
            "The array holds Python objects, and Shoal never unpickles. Save it as numbers, with "
            "array.astype(float)."
        )
    if len(shape) not in ((1,) if dtype.names else (1, 2)):
        raise InvalidPoint(f"The array has shape {shape[:9]}. Save it as (points, features).")
    if not dtype.names and dtype.kind not in "fiu":
        raise InvalidPoint(f"The array holds {dtype.name}, not real numbers.")
    if min(shape) < 0 or math.prod(shape) * dtype.itemsize != size - file.tell():
        raise MalformedBody(
            f"This .npy file is not whole: its header promises shape {shape} of {dtype.name}, but "
            f"{size - file.tell():,} bytes follow."
        )
    if not math.prod(shape) * dtype.itemsize:
        raise InvalidPoint("The array holds no points.")
    return Header(tuple(map(int, shape)), "F" if fortran else "C", dtype, file.tell())


def read(body: bytes) -> PointTable | list[Any]:
    """A table or, as in JSON, one point if the array is flat."""
    header = read_header(io.BytesIO(body), len(body))
    shape, order, dtype, offset = header
    array = np.ndarray(shape, dtype, body, offset, order=order)
    if dtype.names:
        check_size(len(array), sum(math.prod(dtype[name].shape) for name in dtype.names))
        with arrow_table.reading(".npy"):
            return arrow_table.table_of(pa.table({n: _column(array[n]) for n in dtype.names}))
    matrix = np.atleast_2d(array)
    check_size(*matrix.shape)
    with np.errstate(all="ignore"):
        matrix = np.ascontiguousarray(matrix, float)
    if header.is_one_point:
        return [None if math.isnan(value) else value for value in matrix[0].tolist()]
    return PointTable({BARE: ArrayColumn(matrix)}, len(matrix), bare=True)


def _column(values: NDArray[Any]) -> Any:
    if values.ndim > 2 or values.dtype.kind not in "fiubUSM" or not values.nbytes:
        raise InvalidPoint("Each field of a record array must be a number, vector, time or text.")
    flat = values.ravel().astype(values.dtype.newbyteorder("="))
    if flat.dtype.kind == "M":
        flat = flat.astype("datetime64[us]")
    array = pa.array(flat, pa.string() if flat.dtype.kind in "US" else None)
    array.validate(full=True)
    return array if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(array, values.shape[1])
