"""Batch jobs, and the algorithms that they run."""

import asyncio
from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

import offline
from service.api import schemas
from service.api.context import KeyArg, Services, ServicesArg, StreamArg, encode, reply
from service.api.permissions import require_role, sees_job
from service.jobs import records
from service.jobs.preparing import inline_task, stream_task
from service.jobs.requests import InlineJob, StreamJob
from service.keys import Key
from service.settings import NAME_PATTERN
from service.stores.base import Ref
from service.streams.read.windows import last_erasure
from shoal import limits
from shoal.errors import StreamNotFound

router = APIRouter(prefix="/v1", tags=["jobs"])

Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job's end.")]
JobId = Annotated[str, Path(alias="id", max_length=64, description="As `GET /v1/jobs` lists it.")]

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
    job: StreamJob, stream: StreamArg, services: ServicesArg, key: KeyArg, wait: Wait = 30
) -> Response:
    """Run a batch algorithm on a stream's stored points."""
    prepare = partial(stream_task, stream, job, services.jobs.megabytes)
    window = job.window.model_dump(exclude_none=True)
    erased_at = await last_erasure(stream)
    job_id = await services.jobs.submit(prepare, stream.ref, key=key.id, window=window)
    if await last_erasure(stream) != erased_at:  # before the job was listed, for it to find
        await records.JobRecord(services.store, job_id).withdraw()
    return await _submitted(services, job_id, wait)


@router.post(
    "/offline", **_SUBMIT, openapi_extra={"requestBody": {"required": True, "content": _INLINE}}
)
async def cluster_inline(
    request: Request, services: ServicesArg, key: KeyArg, wait: Wait = 30
) -> Response:
    """Run a batch algorithm on the points, distances or similarities in the request."""
    prepare = partial(asyncio.to_thread, inline_task, await request.body())
    return await _submitted(services, await services.jobs.submit(prepare, None, key=key.id), wait)


@router.get("/jobs", response_model=schemas.Jobs)
async def list_jobs(
    services: ServicesArg,
    key: KeyArg,
    stream: Annotated[
        str | None, Query(pattern=NAME_PATTERN, description="Only this stream's jobs.")
    ] = None,
    limit: Annotated[
        int, Query(ge=0, le=limits.KEPT_JOBS, description="How many ended jobs, at most.")
    ] = 50,
) -> Response:
    """Every queued or running job and the last that have ended, newest first, without results."""
    if stream:
        key.reach.require(stream)
    found = await services.store.find(stream) if stream else None
    if stream and not found:
        raise StreamNotFound(stream)

    def wanted(ref: Ref | None, owner: str | None) -> bool:
        if not sees_job(key, ref.name if ref else None, owner):
            return False
        return found is None or ref == found[0]  # and not an earlier stream of that name

    return reply({"jobs": await records.list_jobs(services.store, limit, wanted)})


@router.get("/jobs/{id}", response_model=schemas.Job)
async def get_job(job_id: JobId, services: ServicesArg, key: KeyArg, wait: Wait = 0) -> Response:
    """A job's progress and, once it is done, its result."""
    await _visible(services, key, job_id)
    return reply(await services.jobs.describe(job_id, wait))


@router.delete("/jobs/{id}", response_model=schemas.Job)
async def cancel_job(job_id: JobId, services: ServicesArg, key: KeyArg) -> Response:
    """Cancel a job. One that has ended stays as it is."""
    if (await _visible(services, key, job_id)).get("key") != key.id:
        require_role(key, "write")
    return reply(await services.jobs.cancel(job_id))


@cache
def _algorithms() -> bytes:
    return encode({"algorithms": offline.algorithms()})


async def _visible(services: Services, key: Key, job_id: str) -> dict[str, Any]:
    """A job that this key may not see is as good as none."""
    job = await records.JobRecord(services.store, job_id).summary()
    if not sees_job(key, job["stream"], job.get("key")):
        raise records.JobNotFound
    return job


async def _submitted(services: Services, job_id: str, wait: float) -> Response:
    job = await services.jobs.describe(job_id, wait)
    return reply(
        job, 200 if wait and "finished" in job else 202, {"Location": f"/v1/jobs/{job_id}"}
    )
