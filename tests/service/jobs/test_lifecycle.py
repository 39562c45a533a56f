"""A job always ends: done, cancelled or failed."""

import asyncio
import pickle

import psutil
import pytest

import offline
from service.config import Config
from service.jobs import records
from service.jobs.pool import Worker
from service.jobs.records import JobNotFound, JobRecord
from service.jobs.worker import _outcome
from service.stores.base import Ref
from shoal import limits
from tests.service.conftest import serving
from tests.service.processes import wait_until
from tests.service.samples import Stream, run_job

JOB = {"algorithm": "kmeans", "params": {"k": 2}, "points": [0, 1, 10, 11]}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return Config(data_dir=tmp_path_factory.mktemp("jobs"), job_workers=1)


@pytest.fixture(scope="module")
def app(config):
    with serving(config) as client:
        yield client


def worker():
    children = psutil.Process().children()
    (found,) = (child for child in children if "service.jobs.worker" in child.cmdline())
    return found


@pytest.fixture
def stuck(app):
    """The location of a job whose worker makes no progress."""
    run_job(app, "/v1", **JOB)
    process = worker()
    process.suspend()
    response = app.post("/v1/offline?wait=0", json=JOB)
    assert response.status_code == 202
    location = response.headers["location"]
    wait_until(lambda: app.get(location).json()["status"] == "running")
    yield location
    if process.is_running():
        process.resume()


def test_a_job_waits_its_turn_in_a_bounded_queue_while_ingest_goes_on(app, stuck, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 2)
    queued = app.post("/v1/offline?wait=0.05", json=JOB)
    assert (queued.status_code, queued.json()["status"]) == (202, "queued")
    assert app.post("/v1/offline", json=JOB).status_code == 429
    assert Stream(app).post([1, 2])["seq"] == 0
    worker().resume()
    for location in (stuck, queued.headers["location"]):
        job = app.get(f"{location}?wait=60").json()
        assert (job["status"], len(job["result"]["clusters"])) == ("done", 2)
        assert app.delete(location).json() == job


def test_cancelling_ends_the_work(app, stuck):
    process = worker()
    assert app.delete(stuck).json()["status"] == "cancelled"
    wait_until(lambda: not process.is_running())
    assert app.get(stuck).json()["status"] == "cancelled"


def test_a_worker_that_dies_leaves_a_failed_job(app, stuck):
    worker().kill()
    job = app.get(f"{stuck}?wait=60").json()
    assert (job["status"], "died" in job["error"]) == ("failed", True)


def test_a_job_is_stopped_at_its_limit_of_time(app, config, monkeypatch):
    run_job(app, "/v1", **JOB)
    monkeypatch.setitem(vars(config), "job_seconds", 0.3)
    worker().suspend()
    assert "0.3 seconds" in app.post("/v1/offline", json=JOB).json()["error"]


def test_a_job_is_stopped_at_its_limit_of_memory(app, stuck, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Worker, "_resident", lambda self: 10**12)
        assert "2,048 MB" in app.get(f"{stuck}?wait=60").json()["error"]


def test_a_failure_in_the_algorithm_is_reported_and_old_jobs_are_removed(app, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_JOBS", 1)
    cliques = JOB | {"algorithm": "cliques", "params": {"threshold": 1, "max_cliques": 1}}
    failed = app.post("/v1/offline?wait=60", json=cliques)
    assert (failed.json()["status"], "max_cliques" in failed.json()["error"]) == ("failed", True)
    run_job(app, "/v1", **JOB)
    assert app.get(failed.headers["location"]).json()["code"] == "job_not_found"


@pytest.mark.anyio
async def test_a_job_whose_server_stops_beating_has_failed_for_good(store, monkeypatch):
    monkeypatch.setattr(records, "HEARTBEAT_SECONDS", 0.05)
    record = JobRecord(store, "j")
    with pytest.raises(JobNotFound):
        await record.describe()
    await record.open(algorithm="kmeans")
    await asyncio.sleep(0.1)
    assert (await JobRecord(store, "j").describe())["status"] == "failed"
    await record.end("done", result=b"{}")
    assert (await record.describe())["status"] == "failed"


@pytest.mark.anyio
async def test_any_replica_lists_every_open_job_and_the_last_that_ended(store):
    jobs = [JobRecord(store, f"j{i}") for i in range(6)]
    for i, job in enumerate(jobs):
        await job.open(Ref("s", "one") if i % 2 else None, algorithm="kmeans")
    for job in jobs[1:]:
        await job.end("done", result=b"{}")
    await jobs[4].remove()

    async def listed(limit, wanted=lambda stream, key: True):
        found = await records.list_jobs(store, limit, wanted)
        assert not any("result" in job for job in found)
        return [(job["id"], job["status"]) for job in found]

    assert await listed(0) == [("j0", "queued")]
    assert await listed(2) == [("j5", "done"), ("j3", "done"), ("j0", "queued")]
    assert await listed(9, lambda stream, key: not stream) == [("j2", "done"), ("j0", "queued")]


def test_a_streams_list_has_no_job_of_an_earlier_stream_of_its_name(app):
    def listed():
        return app.get("/v1/jobs?stream=again").json()

    job = {"algorithm": "kmeans", "params": {"k": 2}, "window": {"last": 3}}
    Stream(app, "again").post([[0], [1], [10], [11]])
    done = app.post("/v1/streams/again/offline?wait=60", json=job).json()
    del done["result"]
    assert (listed(), done["window"]) == ({"jobs": [done]}, {"last": 3})
    app.delete("/v1/streams/again")
    assert listed()["code"] == "stream_not_found"
    Stream(app, "again").post([0])
    assert listed() == {"jobs": []}
    assert done in app.get("/v1/jobs").json()["jobs"]


def test_a_worker_tells_of_every_stage_however_soon_it_follows_the_last():
    plan, told = offline.plan(offline.Data(numeric=[[0], [1], [9]]), "diana", {"k": 2}), []
    _outcome(pickle.dumps((plan, {})), lambda _, share, stage: told.append(stage))
    assert list(dict.fromkeys(told)) == ["preparing", "clustering", "scoring"]
