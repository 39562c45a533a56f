"""A stream's settings, as users give them."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from shoal import limits
from shoal.errors import InvalidRequest
from shoal.points.settings import PointSettings, Span, length_of, parse
from stream_algos.params import (
    DenStreamParams,
    KMeansParams,
    StreamParams,
)
from stream_algos.schema import Frozen, explain, pattern

NAME_PATTERN = pattern(
    r"^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$",
    "a name has up to 128 letters, digits and _ . : @ -, and starts with a letter, digit or _",
)

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Count = Annotated[int, Field(ge=0, le=2**53, strict=True)]


class DenStreamSettings(DenStreamParams):
    t_max: Span | None = Field(  # type: ignore[assignment]
        None, description=DenStreamParams.model_fields["t_max"].description
    )


class Retention(Frozen):
    """How much of the stream is kept for windows. The models remember beyond it."""

    points: int = Field(1_000_000, ge=1, le=10**12, strict=True)
    bytes: int = Field(256 * limits.MIB, ge=1, le=2**50, strict=True)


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


class StreamSettings(PointSettings):
    """All are optional."""

    denstream: DenStreamSettings = DenStreamSettings()
    kmeans: KMeansParams = KMeansParams()
    retention: Retention = Retention()
    source: Source | None = None

    def denstream_params(self) -> dict[str, Any]:
        return {**dict(self.denstream), "t_max": length_of(self.denstream.t_max)}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if isinstance(self.denstream.t_max, str) and not self.by_time:
            raise ValueError("t_max has the half-life's unit: both are points, or both are times")
        try:
            StreamParams(half_life=length_of(self.half_life), metric=self.metric, scale=self.scale)
            DenStreamParams(**self.denstream_params())
        except ValidationError as error:
            raise ValueError(explain(error.errors())) from None
        return self


class SettingsChange(Frozen):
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
        if self.retention:
            given = self.retention.model_dump(exclude_unset=True)
            changes["retention"] = settings.retention.model_copy(update=given)
        return parse(StreamSettings, dict(settings) | changes)
