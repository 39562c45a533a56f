"""What a client may ask of a batch job."""

from typing import Any, Literal

from pydantic import Field

from offline.inputs.options import Scale
from service.models import MAIN
from service.settings import ModelName, Window
from shoal.points.job_inputs import JobOptions
from shoal.points.settings import FieldName


class _Job(JobOptions):
    algorithm: str = Field(max_length=64, description="A name from GET /v1/algorithms.")
    params: dict[str, Any] = Field({}, description="The algorithm's parameters.")


class StreamJob(_Job):
    """A job on a stream's stored points."""

    window: Window = Window()
    cluster: int | None = Field(
        None,
        ge=-1,
        le=2**53,
        description="Only the window's points that are now in this cluster; -1 is noise.",
    )
    model: ModelName = Field(MAIN, description="The online model that `cluster` refers to.")
    label: FieldName | None = Field(
        None, description="The field of true classes, to score against. Omitted: the stream's."
    )
    scale: Literal["auto", Scale] = Field(  # type: ignore[assignment]
        "auto",
        description="Rescales each column. Auto: as the stream does, but not under cosine or "
        "haversine.",
    )


class InlineJob(_Job):
    """A job on the points, distances or similarities that come with it."""

    points: list[Any] | None = Field(None, description="Rows, as for POST /points.")
    distances: list[list[float]] | None = Field(None, description="A square matrix.")
    similarities: list[list[float]] | None = Field(None, description="A square matrix.")
    label: FieldName | list[str | int | float | bool | None] | None = Field(
        None, description="The field of true classes, or a class for each row."
    )
