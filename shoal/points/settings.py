"""The settings that say how points are read, measured and timed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from shoal import limits
from shoal.errors import InvalidArgument, InvalidRequest
from stream_algos.params import DEFAULT_HALF_LIFE, MAX_SPAN, Metric, ModelParams, Scale
from stream_algos.schema import Frozen, explain, pattern

_UNITS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
DURATION = pattern(
    r"^([0-9]{1,9}(?:\.[0-9]{1,6})?) ?(ms|s|m|h|d|w)$",
    'Input should be a number, or a time such as "15m" (ms, s, m, h, d, w)',
)

Model = TypeVar("Model", bound=BaseModel)
FieldName = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Role = Literal["id", "label", "time", "weight"]
Span = (
    Annotated[int, Field(gt=0, le=MAX_SPAN, strict=True)]
    | Annotated[float, Field(gt=0, le=MAX_SPAN, strict=True)]
    | Annotated[str, Field(pattern=DURATION, examples=["15m"])]
)


def parse(model: type[Model], values: Any) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidRequest(f"{explain(error.errors())}.") from None


def length_of(span: float | str | None) -> float | None:
    """A number of points as it is, and a duration in seconds."""
    if isinstance(span, str) and (duration := re.match(DURATION, span)):
        return float(duration[1]) * _UNITS[duration[2]]
    return None if span is None else float(span)


class PointSettings(Frozen):
    """What a stream on the server and a model in the library have in common."""

    features: tuple[FieldName, ...] | None = Field(
        None,
        min_length=1,
        max_length=limits.DIMENSIONS,
        description="The fields to cluster on. Null: the first points' measurements.",
    )
    columns: dict[Role, FieldName | None] = Field(
        {}, description="Gives a role to a field of another name, or turns it off with null."
    )
    metric: Literal["auto", Metric] = Field(
        "auto",
        description="How distance is measured. Auto: haversine for a latitude and longitude, "
        "cosine for an embedding, and otherwise Euclidean.",
    )
    scale: Scale = Field("auto", description="How features are brought to a like spread.")
    missing: Literal["auto", "error", "skip", "mean"] = Field(
        "auto",
        description="For a missing feature: refuse the request, skip the row, or use the mean. "
        "Auto fills a table's blank cell from similar rows, and refuses a hole in a vector or a "
        "position.",
    )
    dates: Literal["auto", "day_first", "month_first"] = Field(
        "auto", description="How to read a date such as 01/02/2026. Auto refuses an unclear one."
    )
    half_life: Span | None = Field(
        DEFAULT_HALF_LIFE,
        description='Age at which a point weighs half: a number of points, a time such as "15m" '
        "(ms, s, m, h, d, w), or null for no fading.",
    )

    @property
    def by_time(self) -> bool:
        """Whether points fade with event time, and not with the count of later points."""
        return isinstance(self.half_life, str)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        roles = [name for name in self.columns.values() if name]
        names = [*(self.features or ()), *roles]
        if len(set(names)) < len(names):
            raise ValueError("a field is named twice among features and columns")
        if self.metric == "haversine" and len(self.features or ()) > 2:
            raise ValueError("haversine takes two features, latitude and longitude")
        return self


def in_units(
    values: Mapping[str, Any], declared: type[ModelParams], settings: PointSettings
) -> dict[str, Any]:
    """An algorithm's parameters as its model takes them, with each duration in seconds."""
    durations = [name for name in declared.spans if re.match(DURATION, str(values.get(name)))]
    if durations and not settings.by_time:
        raise InvalidArgument(
            f"{durations[0]} has the half-life's unit: both are points, or both are times"
        )
    return {**values, **{name: length_of(values[name]) for name in durations}}
