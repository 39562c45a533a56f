"""How fast `shoal pipe` drains a backlog from each broker, beside `shoal send` of the same rows."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import blobs
from tests.service.cli.pipe.brokers import Kafka, Mosquitto, Redis
from tests.service.processes import ShoalServer

PUBLISHED_AT_ONCE = 10_000


def seconds(server, *arguments):
    command = [sys.executable, "-m", "service", *map(str, arguments), "--url", server.url]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def report(server, title, name, count, spent):
    with server.client() as client:
        seen = client.get(f"/v1/streams/{name}").json()["seen"]
    assert seen == count, f"{title}: {seen} of {count}"
    print(f"{title:28}{count / spent:12,.0f}", flush=True)


def piped(server, broker, name, rows, sink):
    source = broker.address(name)
    options = ["--drain", *(["--to", broker.address(f"{name}-out")] if sink else [])]
    start = seconds(server, "pipe", name, source, *options)  # which also begins MQTT's session
    for first in range(0, len(rows), PUBLISHED_AT_ONCE):
        broker.publish(name, rows[first : first + PUBLISHED_AT_ONCE])
    return seconds(server, "pipe", name, source, *options) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    count = parser.parse_args().messages
    values = blobs(count, 4, k=5)[0].round(3).tolist()
    rows = [{"id": i, **dict(zip("abcd", row, strict=True))} for i, row in enumerate(values)]
    with (
        tempfile.TemporaryDirectory() as temporary,
        ShoalServer(folder := Path(temporary)) as server,
        Redis(folder) as redis,
        Mosquitto(folder) as mqtt,
        Kafka() as kafka,
    ):
        print(f"{'':28}{'messages/s':>12}")
        (file := folder / "rows.ndjson").write_text("\n".join(map(json.dumps, rows)))
        (small := folder / "row.ndjson").write_text(json.dumps(rows[0]))
        spent = seconds(server, "send", "file", file) - seconds(server, "send", "start", small)
        report(server, "shoal send", "file", count, spent)
        kafka.partitions = 1 + count // 25_000  # the mock keeps only a partition's last 5 MB
        for title, broker in {"redis": redis, "kafka": kafka, "mqtt": mqtt}.items():
            for sink in (False, True):
                spent = piped(server, broker, name := f"{title}-{sink}", rows, sink)
                report(server, title + ", labels written back" * sink, name, count, spent)


if __name__ == "__main__":
    main()
