"""Batch jobs, and the algorithms that they run."""

import asyncio
from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

import offline
from service.api import schemas
from service.api.context import Services, ServicesArg, StreamArg, encode, reply
from service.jobs.preparing import inline_task, stream_task
from service.jobs.requests import InlineJob, StreamJob

router = APIRouter(prefix="/v1", tags=["jobs"])

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job's end.")]
JobId = Annotated[str, Path(alias="id", max_length=64)]

_SUBMIT: dict[str, Any] = {
    "response_model": schemas.Job,
    "responses": {202: {"model": schemas.Job, "description": "Not ended yet: GET its Location."}},
}
_INLINE = {"application/json": {"schema": InlineJob.model_json_schema()}}


@router.get("/algorithms", response_model=schemas.Algorithms)
async def list_algorithms() -> Response:
    """Each batch algorithm, with its parameters as JSON Schema and the data that it takes."""
    return reply(await asyncio.to_thread(_algorithms))


@router.post("/streams/{name}/offline", **_SUBMIT)
async def cluster_window(
    job: StreamJob, stream: StreamArg, services: ServicesArg, wait: Wait = 30
) -> Response:
    """Run a batch algorithm on a stream's stored points."""
    prepare = partial(stream_task, stream, job, services.jobs.megabytes)
    return await _submitted(services, await services.jobs.submit(prepare, stream.ref.name), wait)


@router.post(
    "/offline", **_SUBMIT, openapi_extra={"requestBody": {"required": True, "content": _INLINE}}
)
async def cluster_inline(request: Request, services: ServicesArg, wait: Wait = 30) -> Response:
    """Run a batch algorithm on the points, distances or similarities in the request."""
    prepare = partial(asyncio.to_thread, inline_task, await request.body())
    return await _submitted(services, await services.jobs.submit(prepare, None), wait)


@router.get("/jobs/{id}", response_model=schemas.Job)
async def get_job(job_id: JobId, services: ServicesArg, wait: Wait = 0) -> Response:
    """A job's progress and, once it is done, its result."""
    return reply(await services.jobs.describe(job_id, wait))


@router.delete("/jobs/{id}", response_model=schemas.Job)
async def cancel_job(job_id: JobId, services: ServicesArg) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    return reply(await services.jobs.cancel(job_id))


@cache
def _algorithms() -> bytes:
    return encode({"algorithms": offline.algorithms()})


async def _submitted(services: Services, job_id: str, wait: float) -> Response:
    job = await services.jobs.describe(job_id, wait)
    return reply(
        job, 200 if wait and "finished" in job else 202, {"Location": f"/v1/jobs/{job_id}"}
    )
