"""Times `shoal send` and `shoal export` on each format, and `shoal --help`.

Each figure is the whole command, start-up included, against a server on SQLite. Beside them is the
rate of the server's two models alone on the same points, which no send can beat.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.workloads import blobs
from shoal.points.formats import arrow_ipc
from stream_algos import DenStream, OnlineKMeans
from tests.service.processes import ShoalServer

FORMATS = ("csv", "ndjson", "json", "arrows", "parquet", "npy")
EXPORTS = ("csv", "arrows", "parquet")


def write(path, points):
    table = pa.table({f"x{i}": column for i, column in enumerate(points.T)})
    match path.suffix:
        case ".csv":
            pyarrow.csv.write_csv(table, path)
        case ".ndjson":
            path.write_bytes(msgspec.json.Encoder().encode_lines(table.to_pylist()))
        case ".json":
            path.write_bytes(msgspec.json.encode(points.tolist()))
        case ".arrows":
            path.write_bytes(arrow_ipc.write(table))
        case ".parquet":
            pyarrow.parquet.write_table(table, path)
        case ".npy":
            np.save(path, points)


def shoal(*arguments, env=None):
    """The seconds that a command takes, and its greatest memory in MB."""
    command = [sys.executable, "-m", "service", *map(str, arguments)]
    began, most = time.perf_counter(), 0
    process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            most = max(most, process.memory_info().rss)
        time.sleep(0.004)
    seconds, errors = time.perf_counter() - began, process.communicate()[1]
    if process.returncode:
        raise SystemExit(errors.decode())
    return seconds, most / 1e6


def models_alone(points):
    models = DenStream(), OnlineKMeans()
    for model in models:
        model.partial_fit(points[:1000])  # loads the kernels
    began = time.perf_counter()
    for start in range(1000, len(points), 50_000):
        for model in models:
            model.partial_fit(points[start : start + 50_000])
    return (len(points) - 1000) / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dimensions", type=int, default=16)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    points = blobs(options.rows, options.dimensions)[0].round(6)

    print(f"shoal --help: {1000 * min(shoal('--help')[0] for _ in range(5)):.0f} ms")
    print(f"{options.rows:,} rows, d = {options.dimensions}")
    print(f"the models alone: {models_alone(points):,.0f} rows/s")
    print(f"{'':16}{'file MB':>9}{'seconds':>9}{'rows/s':>11}{'memory MB':>11}")

    def report(title, path, seconds, memory):
        size, rate = path.stat().st_size / 1e6, options.rows / seconds
        print(f"{title:16}{size:9.0f}{seconds:9.2f}{rate:11,.0f}{memory:11.0f}", flush=True)
        path.unlink()

    with tempfile.TemporaryDirectory() as name, ShoalServer(Path(name)) as server:
        env = os.environ | {"SHOAL_URL": server.url, "XDG_STATE_HOME": name}
        keep_all = ("--retention", options.rows, "--set", f"retention.bytes={2**40}")
        for kind in options.formats:
            write(path := Path(name, f"points.{kind}"), points)
            report(f"send {kind}", path, *shoal("send", kind, path, *keep_all, env=env))
        for kind in EXPORTS:
            path = Path(name, f"window.{kind}")
            report(f"export {kind}", path, *shoal("export", options.formats[0], path, env=env))


if __name__ == "__main__":
    main()
