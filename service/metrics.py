"""Prometheus metrics. None is labelled by stream, so their number is bounded."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client import generate_latest as _render
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

_SECONDS = (0.0005, 0.002, 0.005, 0.02, 0.05, 0.2, 1, 5, 30, 300)

REQUESTS = Histogram(
    "shoal_request_seconds", "Time to answer", ["method", "route", "status"], buckets=_SECONDS
)
POINTS = Counter("shoal_points", "Points that this server stored")
APPENDS = Histogram("shoal_store_append_seconds", "Time of each append", buckets=_SECONDS)
STORE_ERRORS = Counter("shoal_store_errors", "Calls that the store failed")
SNAPSHOTS = Counter("shoal_snapshots", "Snapshots stored, or found damaged", ["outcome"])
REFRESHES = Histogram(
    "shoal_refresh_seconds", "Time of each fold that ends in a refresh", buckets=_SECONDS
)
STREAMS = Gauge("shoal_streams_loaded", "Streams in memory", multiprocess_mode="livesum")
JOBS = Histogram("shoal_job_seconds", "Time from acceptance to end", ["status"], buckets=_SECONDS)
JOBS_ACTIVE = Gauge("shoal_jobs_active", "Jobs queued or running", multiprocess_mode="livesum")
INCIDENTS_OPEN = Gauge(
    "shoal_incidents_open", "Open incidents in the store", multiprocess_mode="livemostrecent"
)
WEBHOOKS = Counter("shoal_webhook_messages", "Alerts delivered, failed or dropped", ["outcome"])
for _outcome in ("delivered", "failed", "dropped"):  # from 0, so that `increase` sees the first
    WEBHOOKS.labels(_outcome)
WEBHOOK_BACKLOG = Gauge("shoal_webhook_backlog", "Alerts waiting", multiprocess_mode="livesum")
WEBHOOK_LAG = Gauge(
    "shoal_webhook_lag_seconds",
    "The longest that a stream has had alerts waiting",
    multiprocess_mode="livemax",
)


def render() -> bytes:
    """The metrics of this process or, under `--workers`, of all the workers."""
    if not (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        return _render(REGISTRY)
    for gauges in Path(folder).glob("gauge_livesum_*.db"):
        if not _alive(pid := int(gauges.stem.rpartition("_")[2])):
            with suppress(FileNotFoundError):  # another worker was first
                mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return _render(registry)


def _alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
