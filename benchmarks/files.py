"""Times `shoal send` and `shoal export` on each format, and `shoal --help`.

Each figure is the whole command, start-up included, against a server on SQLite. Beside them is the
rate of the server's two models alone on the same points. Targets: CSV 0.5x, NDJSON 0.35x.
A table of trips follows, with ids, times, text and eight features in their own units.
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
TABLES = ("csv", "ndjson", "parquet")
UNITS = {  # each feature's range and decimals
    "distance_km": (80, 2),
    "minutes": (240, 0),
    "speed": (110, 1),
    "fuel_litres": (12, 2),
    "load_kg": (3500, 0),
    "fare": (200, 2),
    "cabin_temp": (35, 1),
    "idle_share": (1, 3),
}


def numbered(points):
    return pa.table({f"x{i}": column for i, column in enumerate(points.T)})


def trips(rows):
    """A table as people have them, and its features."""
    rng, points = np.random.default_rng(0), blobs(rows, len(UNITS))[0]
    features = {
        name: (column * unit).round(digits).astype(float if digits else int)
        for (name, (unit, digits)), column in zip(UNITS.items(), points.T, strict=True)
    }
    times = np.datetime64("2026-01-01T00:00:00") + np.arange(rows) // 100
    notes = ["", "Left at the door", "Late, since the road was closed", 'Asked for "Zoë"']
    others = {
        "id": [f"t-{n:08x}" for n in rng.permutation(rows).tolist()],
        "time": np.datetime_as_string(times, timezone="UTC").tolist(),
        "depot": rng.choice(["North", "South", "Harbour"], rows).tolist(),
        "paid": rng.random(rows) < 0.9,
        "note": [note or None for note in rng.choice(notes, rows).tolist()],
    }
    return pa.table(others | features), np.column_stack(list(features.values()))


def write(path, table):
    match path.suffix:
        case ".csv":
            pyarrow.csv.write_csv(table, path)
        case ".ndjson":
            path.write_bytes(msgspec.json.Encoder().encode_lines(table.to_pylist()))
        case ".json":
            path.write_bytes(msgspec.json.encode(np.column_stack(table.columns).tolist()))
        case ".arrows":
            path.write_bytes(arrow_ipc.write(table))
        case ".parquet":
            pyarrow.parquet.write_table(table, path)
        case ".npy":
            np.save(path, np.column_stack(table.columns))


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


def models_alone(points, **settings):
    models = DenStream(**settings), OnlineKMeans(**settings)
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
    with tempfile.TemporaryDirectory() as name, ShoalServer(Path(name)) as server:
        env = os.environ | {"SHOAL_URL": server.url, "XDG_STATE_HOME": name}
        keep_all = ("--retention", options.rows, "--set", f"retention.bytes={2**40}")

        def time_table(title, table, alone, formats, exports):
            def run(command, stream, path, *more):
                seconds, memory = shoal(command, f"{title}-{stream}", path, *more, env=env)
                size, rate = path.stat().st_size / 1e6, len(table) / seconds
                figures = f"{size:9.0f}{seconds:9.2f}{rate:11,.0f}{memory:11.0f}"
                ratio = f"{rate / alone:7.2f}x" if command == "send" else ""
                print(f"{command + ' ' + path.suffix[1:]:16}{figures}{ratio}", flush=True)
                path.unlink()

            print(f"{len(table):,} {title}; the models alone: {alone:,.0f} rows/s")
            print(f"{'':16}{'file MB':>9}{'seconds':>9}{'rows/s':>11}{'memory MB':>11}{'ratio':>8}")
            for kind in formats:
                write(path := Path(name, f"points.{kind}"), table)
                run("send", kind, path, *keep_all)
            for kind in exports:
                run("export", formats[0], Path(name, f"window.{kind}"))

        write(first := Path(name, "first.csv"), numbered(points[:1000]))
        shoal("send", "first", first, env=env)  # the server imports some modules on first use
        time_table("points", numbered(points), models_alone(points), options.formats, EXPORTS)
        if formats := [kind for kind in options.formats if kind in TABLES]:
            table, features = trips(options.rows // 2)
            time_table("trips", table, models_alone(features, scale="standard"), formats, ["csv"])


if __name__ == "__main__":
    main()
