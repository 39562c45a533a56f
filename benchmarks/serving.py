"""Times the HTTP service with default settings, durable, on SQLite and on Redis.

python -m benchmarks.serving                 everything
python -m benchmarks.serving single batches  some of it

The load generator, the server and Redis share this machine.
"""

import argparse
import http.client
import json
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.footprint import STORES, measured_server
from benchmarks.workloads import blobs
from benchmarks.wrk import event, post_points
from stream_algos import DenStream, OnlineKMeans
from tests.service.processes import ShoalServer

ARROW = "application/vnd.apache.arrow.stream"
SECONDS = 3
BATCH = 10_000


@contextmanager
def shoal(store, **settings):
    with measured_server(store, **settings) as (server, _):
        yield server


@contextmanager
def empty_route():
    with tempfile.TemporaryDirectory() as folder:
        server = ShoalServer(Path(folder))
        server.command = [sys.executable, "-m", "uvicorn", "benchmarks.empty_route:app"]
        server.command += ["--app-dir", Path(__file__).parent.parent, "--port", str(server.port)]
        server.command += ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
        with server:
            yield server


@contextmanager
def caller(server):
    """Makes requests over one connection, with as little work of its own as it can."""

    def call(method, path, body=None, content_type="application/json"):
        connection.request(method, f"/v1/streams/{path}", body, {"Content-Type": content_type})
        response = connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(answer)
        return answer

    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        yield call


def seconds_of(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def stream_of(n, d):
    return blobs(n, d, k=10 if d == 2 else 20, noise=0.05)[0]


def as_arrow(points):
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(points.ravel(), points.shape[1])})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def as_json(points):
    return json.dumps(points.tolist()).encode()


def warm_load(server, points, **options):
    post_points(server, points, 1, **options)
    return post_points(server, points, SECONDS, **options)


def beside_empty_route(servers, points, **options):
    """Short loads in turn, so that all meet the same machine. Prints each one's median run."""
    warm_up, *parts = np.array_split(points, 4)
    for server in servers:
        post_points(server, warm_up, 1, **options)
    rounds = [[post_points(server, part, 2, **options) for server in servers] for part in parts]
    peer, *results = (sorted(loads)[1] for loads in zip(*rounds, strict=True))
    print(f"  FastAPI, doing nothing  {peer}")
    for store, ours in zip(STORES, results, strict=True):
        ratios = f"{ours.rate / peer.rate:.2f}x; p99 {ours.p99_ms / ours.median_ms:.1f}x the median"
        print(f"  Shoal on {store:14} {ours}: {ratios}")


def single():
    """One labelled point per POST, 64 connections. Target: 3x, and p99 under 3x the median."""
    points = stream_of(200_000, 2)
    with empty_route() as empty, shoal("sqlite") as sqlite, shoal("redis") as redis:
        beside_empty_route((empty, sqlite, redis), points)
        print("The same, as a whole event with an id, a time and text. Target: 2.5x.")
        beside_empty_route((empty, sqlite, redis), points, name="events", body=event)


def batches():
    """Labelled batches of 10,000 x 16 from one client. Target: Arrow 0.6x, JSON 0.3x."""
    parts = stream_of(40 * BATCH, 16).reshape(-1, BATCH, 16)
    DenStream().partial_fit(parts[0]), OnlineKMeans().partial_fit(parts[0])  # loads the kernels

    def learn():
        models = DenStream(), OnlineKMeans()
        for part in parts:
            for model in models:
                model.partial_fit(part).predict(part)

    def send(call, name, bodies, content_type):
        for body in bodies:
            call("POST", f"{name}/points", body, content_type)

    own = len(parts) * BATCH / min(seconds_of(learn) for _ in range(3))
    print(f"  Both models' partial_fit and predict  {own:,.0f} points/s")
    formats = {"Arrow": (as_arrow, ARROW), "JSON": (as_json, "application/json")}
    bodies = {name: list(map(write, parts)) for name, (write, _) in formats.items()}
    for store in STORES:
        with shoal(store) as server, caller(server) as call:
            for name, (_, content_type) in formats.items():
                runs = (
                    seconds_of(send, call, f"{name}{i}", bodies[name], content_type)
                    for i in range(3)
                )
                rate = len(parts) * BATCH / min(runs)
                print(f"  {name:5} on {store:28} {rate:,.0f} points/s: {rate / own:.2f}x")


def clusters():
    """GET /clusters right after a write, d = 2, beside River's reclustering. Target: 1x."""
    from river.cluster import DenStream as River

    points = stream_of(100_300, 2)
    river = River(decaying_factor=1 / 5000, beta=0.3, mu=10, epsilon=0.008, stream_speed=1)
    for point in points:
        river.learn_one(dict(enumerate(point)))
        if len(river.p_micro_clusters) >= 225:
            break
    peer = statistics.median(seconds_of(river.predict_one, {0: 0.5, 1: 0.5}) for _ in range(30))
    print(f"  River, {len(river.p_micro_clusters)} micro-clusters  {peer * 1e3:.2f} ms")
    for store in STORES:
        with shoal(store) as server, caller(server) as call:
            call("POST", "s/points", as_json(points[:-300]))
            times = []
            for point in points[-300:]:
                call("POST", "s/points", as_json(point))
                times.append(seconds_of(call, "GET", "s/clusters"))
            count = len(json.loads(call("GET", "s/micro-clusters"))["micro_clusters"])
        ours = statistics.median(times)
        print(
            f"  Shoal on {store}, {count} micro-clusters  {ours * 1e3:.2f} ms: {peer / ours:.2f}x"
        )


def clients():
    """Single points from one sequential client, to 1,000 streams, and to two workers."""
    points = stream_of(200_000, 2)
    for store in STORES:
        with shoal(store) as server:
            print(f"  {store:6} one client     {warm_load(server, points, connections=1)}")
            process = psutil.Process(server.process.pid)
            before = process.memory_info().rss
            many = warm_load(server, points, streams=1000, name="many")
            each = (process.memory_info().rss - before) / 1000
            print(f"  {store:6} 1,000 streams  {many}; {each / 1e3:.0f} kB a stream")
    for workers in (1, 2):
        with shoal("redis", workers=workers) as server:
            time.sleep(3)  # until every worker listens
            print(f"  redis  {workers} worker(s)    {warm_load(server, points)}")


def crowded():
    """One sequential client, while another stream takes large batches and a job runs."""
    points, body = stream_of(200_000, 2), as_arrow(stream_of(BATCH, 16))
    job = json.dumps({"algorithm": "hdbscan", "window": {"last": 50_000}})
    for store in STORES:
        with shoal(store, job_workers=1) as server, ExitStack() as stack:
            done = threading.Event()

            def repeat(*request, server=server, done=done):
                with caller(server) as call:
                    while not done.is_set():
                        call("POST", *request)

            with caller(server) as call:
                call("POST", "window/points", as_json(points[:50_000]))
                call("POST", "window/offline?wait=300", job)
            for request in (("bulk/points", body, ARROW), ("window/offline", job)):
                thread = threading.Thread(target=repeat, args=request)
                thread.start()
                stack.callback(thread.join)
            stack.callback(done.set)
            print(f"  {store:6} {warm_load(server, points, connections=1)}")


def restart():
    """From starting the server to its first answer about a stream, after kill -9."""
    parts = stream_of(100 * BATCH, 16).reshape(-1, BATCH, 16)

    def first_answer(server, name):
        server.start()
        with caller(server) as call:
            call("GET", f"{name}/clusters")

    for store in STORES:
        with shoal(store) as server:
            for name, count in (("empty", 0), ("a million points", len(parts))):
                with caller(server) as call:
                    call("PUT", "s")
                    for part in parts[:count]:
                        call("POST", "s/points?labels=false", as_arrow(part), ARROW)
                server.kill()
                print(f"  {store:6} {name:17} {seconds_of(first_answer, server, 's'):.2f} s")


def run_chosen(about, *parts):
    """Run the parts that the command line names, or all."""
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(known)}")
    sys.stdout.reconfigure(line_buffering=True)
    for name in parser.parse_args().parts or known:
        print(known[name].__doc__)
        known[name]()


if __name__ == "__main__":
    run_chosen(__doc__, single, batches, clusters, clients, crowded, restart)
