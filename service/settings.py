"""A stream's settings, as users give them."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from service.models import MODELS
from shoal import limits
from shoal.errors import InvalidRequest
from shoal.points.settings import (
    DURATION,
    FieldName,
    PointSettings,
    Span,
    in_units,
    length_of,
    parse,
)
from shoal.points.table import Names
from stream_algos.params import ModelParams, StreamParams
from stream_algos.schema import Frozen, explain, pattern

NAME_PATTERN = pattern(
    r"^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$",
    "a name has up to 128 letters, digits and _ . : @ -, and starts with a letter, digit or _",
)

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Count = Annotated[int, Field(ge=0, le=2**53, strict=True)]


if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[*MODELS]


class Retention(Frozen):
    """How much of the stream is kept for windows. The models remember beyond it."""

    points: int = Field(1_000_000, ge=1, le=10**12, strict=True)
    bytes: int = Field(256 * limits.MIB, ge=1, le=2**50, strict=True)
    age: str | None = Field(
        None,
        pattern=DURATION,
        examples=["30d"],
        description="Points whose time is further than this in the past are erased, from pinned "
        "windows too.",
    )

    def oldest_time(self, now: float) -> float:
        """The earliest time that a point may have."""
        return now - (length_of(self.age) or math.inf)

    @field_validator("age")
    @classmethod
    def _positive(cls, age: str | None) -> str | None:
        if length_of(age) == 0:
            raise ValueError("an age is more than 0; null keeps points of any age")
        return age


class Window(Frozen):
    """Stored points: the last few, a range of `seq`, a span of time, or a pinned window."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    last: Count | None = Field(None, description="The newest points, this many at most.")
    first: Count | None = Field(None, alias="from", description="The first seq.")
    to: Count | None = Field(None, description="The seq after the last.")
    since: float | str | None = Field(None, description="The earliest time.")
    until: float | str | None = Field(None, description="The time after the latest.")
    name: Name | None = Field(None, description="A pinned window.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [(self.last,), (self.first, self.to), (self.since, self.until), (self.name,)]
        if sum(any(bound is not None for bound in kind) for kind in kinds) > 1:
            raise ValueError("a window is one of: last; from and to; since and until; name")
        if self.first is not None and self.to is not None and self.first > self.to:
            raise ValueError("from must not be after to")
        return self


class Source(Frozen):
    """Another stream's window, which a new stream starts by replaying."""

    stream: Name
    window: Window = Window()


def _with_durations(params: type[ModelParams]) -> type[ModelParams]:
    """A model's parameters, with those in the half-life's unit also taking a time such as "15m"."""
    fields: dict[str, Any] = {}
    for name in params.spans:
        field = params.model_fields[name]
        fields[name] = (Span | None, Field(field.default, description=field.description))
    title = params.__name__.replace("Params", "Settings")
    return create_model(title, __base__=params, **fields) if fields else params


def _live_only(params: type[ModelParams]) -> type[Frozen]:
    """Those of a model's parameters that can change, none of them required."""
    fields: dict[str, Any] = {}
    for name in params.live:
        field = params.model_fields[name]
        fields[name] = (field.rebuild_annotation(), Field(None, description=field.description))
    title = re.sub("(Params|Settings)?$", "Change", params.__name__, count=1)
    return create_model(title, __base__=Frozen, **fields)


# The settings, and a change to them, have a section for each model under its name.
if TYPE_CHECKING:
    _ModelSettings = PointSettings
    _ModelChanges = Frozen
else:
    _SECTIONS = {name: _with_durations(model.params) for name, model in MODELS.items()}
    _ModelSettings = create_model(
        "ModelSettings",
        __base__=PointSettings,
        **{name: (section, section()) for name, section in _SECTIONS.items()},
    )
    _ModelChanges = create_model(
        "ModelChanges",
        __base__=Frozen,
        **{name: (_live_only(s) | None, None) for name, s in _SECTIONS.items() if s.live},
    )


class StreamSettings(_ModelSettings):
    """All are optional."""

    by: FieldName | None = Field(
        None,
        description="A field. Each row goes to the stream NAME:VALUE, which is created with this "
        "stream's other settings.",
    )
    retention: Retention = Retention()
    source: Source | None = None

    def for_members(self) -> Self:
        """The settings with which a fleet creates a member."""
        return self.model_copy(update={"by": None})

    def reading_rules(self) -> str:
        """Streams that have the same rules and the same layout read any point alike."""
        return repr(
            (self.features, self.columns, self.metric, self.missing, self.dates, self.by_time)
        )

    def params_of(self, model: str) -> dict[str, Any]:
        """A model's parameters as it takes them, with times in seconds."""
        section = getattr(self, model)
        return in_units(dict(section), type(section), self)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        try:
            metric = "euclidean" if self.metric == "auto" else self.metric
            StreamParams(half_life=length_of(self.half_life), metric=metric, scale=self.scale)
            for model, registration in MODELS.items():
                registration.params(**self.params_of(model))
        except ValidationError as error:
            raise ValueError(explain(error.errors())) from None
        if self.by:
            numbers = (*(self.features or ()), self.columns.get("time"), self.columns.get("weight"))
            if Names([name for name in numbers if name]).find(self.by):
                raise ValueError("the field of by cannot also be a feature, the time or the weight")
            if self.source:
                raise ValueError(
                    "by cannot go with source. Export that stream's points, and send them here"
                )
        return self


class SettingsChange(_ModelChanges):
    """What can change on a live stream. What is left out stays as it is."""

    half_life: Span | None = Field(None, description="A new length, in the same unit.")
    retention: Retention | None = None

    def applied_to(self, settings: StreamSettings) -> StreamSettings:
        changes: dict[str, Any] = {}
        if "half_life" in self.model_fields_set:
            if isinstance(self.half_life, str) != settings.by_time:
                raise InvalidRequest(
                    "half_life can change its length, but not between points and time. To try "
                    'another unit, create a stream with "source".'
                )
            changes["half_life"] = self.half_life
        for name, section in self:
            if isinstance(section, BaseModel):
                given = section.model_dump(exclude_unset=True)
                changes[name] = dict(getattr(settings, name)) | given
        return parse(StreamSettings, dict(settings) | changes)
