"""Load from wrk: single points over 64 connections, each request with another point."""

import json
import subprocess
from datetime import UTC, datetime
from typing import NamedTuple

from tests.service.processes import program

SCRIPT = """
local requests, i, headers = {}, 0, {["Content-Type"] = "application/json"}
function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("(%S+) (.*)")
    requests[#requests + 1] = wrk.format("POST", path, headers, body)
  end
end
function request()
  i = i % #requests + 1
  return requests[i]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%f, %f, %f, %d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Load(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float

    def __str__(self):
        return f"{self.rate:,.0f}/s, median {self.median_ms:.2f} ms, p99 {self.p99_ms:.2f} ms"


def bare(i, point):
    return {"x": point}


def event(i, point):
    when = datetime.fromtimestamp(1_750_000_000 + i / 100, UTC).isoformat(timespec="milliseconds")
    text = f"Order {i} has not come, and the tracking page has not changed since Monday"
    return {"id": f"e-{i:08x}", "time": when, "text": text, "x": point}


def post_points(server, points, seconds, connections=64, streams=1, name="load", body=bare):
    """POST the points in turn for that long, spread over some streams."""
    script, requests = server.folder / "load.lua", server.folder / "requests.txt"
    script.write_text(SCRIPT)
    requests.write_text(
        "".join(
            f"/v1/streams/{name}-{i % streams}/points {json.dumps(body(i, point))}\n"
            for i, point in enumerate(points.tolist())
        )
    )
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "20s", "-s", script]
    output = subprocess.check_output([program("wrk"), *options, server.url, "--", requests])
    *figures, errors = json.loads(output.splitlines()[-1])
    if errors:
        raise RuntimeError(f"{errors} requests failed: see {server.log}")
    return Load(*figures)
