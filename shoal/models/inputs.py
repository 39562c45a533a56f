"""What an estimator is given, as the arrays that its online model takes."""

import time as clock
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils import check_array

from shoal.errors import InvalidArgument
from shoal.points.formats.arrow_column import ArrowColumn
from shoal.points.frames import as_value_errors, has_names, read_tables, tables_of
from shoal.points.layout import Layout
from shoal.points.settings import PointSettings
from shoal.points.table import Fault, Floats, refusal
from shoal.points.times import read_times
from stream_algos.validation import check_times, check_weights


class Known(msgspec.Struct, frozen=True):
    """What the points learnt so far have settled."""

    layout: Layout
    attributes: tuple[str, ...]
    given_times: bool  # they came with `time=`


class Rows(NamedTuple):
    """The rows that are not skipped, which `kept` marks if any are."""

    features: Floats
    weights: Any
    times: Any
    kept: NDArray[np.bool_] | None
    known: Known

    def spread(self, column: NDArray[Any]) -> NDArray[Any]:
        """A value for each row that was given: -1 or NaN for those that were skipped."""
        if self.kept is None or len(column) != len(self.features):
            return column
        whole = np.full(len(self.kept), np.nan if column.dtype.kind == "f" else -1, column.dtype)
        whole[self.kept] = column
        return whole


def takes_plain_rows(settings: PointSettings, layout: Layout) -> bool:
    """Whether a row of features needs no reading, and can go straight to the online model."""
    has_roles = settings.by_time or settings.columns.get("weight")
    fills_some = settings.missing == "auto" and len(layout.fields) > 1 and not layout.named
    return not (has_roles or layout.flipped or fills_some or settings.missing == "skip")


def to_learn(
    X: Any, sample_weight: Any, time: Any, settings: PointSettings, known: Known | None
) -> Rows:
    """`sample_weight` and `time` take the place of the columns that have those roles."""
    if time is None and known and known.given_times and not known.layout.time:
        raise InvalidArgument("The model's first points came with `time`, so all need it.")
    # With times of their own, the rows need no column of them.
    reading = settings if time is None else settings.model_copy(update={"half_life": None})
    rows = _read(X, reading, known, timed=time is None or not known)
    count, kept = len(rows.features if rows.kept is None else rows.kept), rows.kept
    if sample_weight is not None:
        if not np.asarray(sample_weight).all():
            raise InvalidArgument("A weight cannot be zero: leave such rows out.")
        rows = rows._replace(weights=_only(check_weights(sample_weight, count), kept))
    if time is not None:
        rows = rows._replace(times=_only(check_times(_seconds(time, settings), count), kept))
    elif not settings.by_time:
        rows = rows._replace(times=None)
    layout, given = (
        (known.layout, known.given_times) if known else (rows.known.layout, time is not None)
    )
    return rows._replace(known=Known(layout, rows.known.attributes, given))


def to_label(X: Any, settings: PointSettings, known: Known) -> Rows:
    return _read(X, settings, known, timed=False)


def _read(X: Any, settings: PointSettings, known: Known | None, timed: bool) -> Rows:
    if not has_names(X):
        is_clean = type(X) is np.ndarray and X.dtype == float and X.ndim == 2
        if is_clean and known and takes_plain_rows(settings, known.layout) and np.isfinite(X).all():
            return Rows(X, None, None, None, known)
        X = check_array(X, ensure_all_finite="allow-nan", input_name="X").astype(float, copy=False)
    layout, attributes = (known.layout, known.attributes) if known else (None, ())
    if layout and not timed:
        layout = msgspec.structs.replace(layout, time=None)
    with as_value_errors():
        layout, batch, incomplete = read_tables(tables_of(X), settings, layout, attributes)
    if not layout.fields:
        raise InvalidArgument(
            "No column holds numbers to cluster on. shoal.cluster has methods for nominal data."
        )
    kept = None
    if incomplete:
        kept = np.ones(len(batch), bool)
        kept[list(incomplete)] = False
    found = Known(layout, tuple(dict.fromkeys([*attributes, *batch.attributes])), False)
    features, weights, times = (_only(a, kept) for a in (batch.features, batch.weight, batch.time))
    return Rows(features, weights, times, kept, found)


def _only(values: Floats, kept: NDArray[np.bool_] | None) -> Floats:
    return values if kept is None else values[kept]


def _seconds(time: Any, settings: PointSettings) -> Any:
    """Times in Unix seconds if the half-life is a duration, and otherwise in its own unit."""
    if not settings.by_time and np.asarray(time).dtype.kind in "fiu":
        return time
    if not settings.by_time and settings.half_life is not None:
        raise InvalidArgument('These times are not numbers, so half_life must be like "1h".')
    is_one = np.ndim(time) == 0
    try:
        column = ArrowColumn("time", pa.array(np.atleast_1d(time) if is_one else time))
    except (TypeError, pa.ArrowException) as error:
        raise InvalidArgument(f"`time` cannot be read: {error}.") from None
    day_first = None if settings.dates == "auto" else settings.dates == "day_first"
    with as_value_errors():
        seconds, faults, _ = read_times(column, day_first, clock.time())
        if faults:
            raise refusal(min(faults), Fault("time", faults[min(faults)]))
    return seconds[0] if is_one else seconds
