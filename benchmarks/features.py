"""Times each feature at one size and at ten times that size. No figure should grow much over 10x.

python -m benchmarks.features          everything
python -m benchmarks.features formats  some of it
"""

import asyncio
import gc
import io
import json
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.files import UNITS, trips
from benchmarks.serving import run_chosen, seconds_of, shoal
from service.settings import StreamSettings
from service.stores.base import Append, Ref
from service.stores.sqlite import SqliteStore
from shoal import Client
from shoal.points.decoding import as_table, decode
from shoal.points.formats import arrow_ipc, media
from shoal.points.layout import infer_layout
from shoal.points.reading import Reader

HEADINGS = f"  {'':22}{'rows':>9}{'ms':>9}{'at 10x':>9}{'growth':>8}"
MEMORY = f"{'MB':>8}{'at 10x':>8}{'growth':>8}"
POOLS = []  # Arrow's, each of which must outlive its buffers


def least_seconds(work):
    """Of up to five runs, and fewer if they are long."""
    times = [seconds_of(work)]
    while len(times) < 5 and sum(times) < 1:
        times.append(seconds_of(work))
    return min(times)


def peak_megabytes(work):
    """What Python, numpy and Arrow allocate in this process."""
    usual = pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    return (peak + pool.max_memory()) / 1e6


def compare(title, rows, small, large, memory=False):
    small()  # which may import or compile
    one, ten = least_seconds(small), least_seconds(large)
    line = f"  {title:22}{rows:9,}{one * 1e3:9.1f}{ten * 1e3:9.1f}{ten / one:7.1f}x"
    if memory:
        one, ten = peak_megabytes(small), peak_megabytes(large)
        line += f"{one:8.1f}{ten:8.1f}{ten / one:7.1f}x"
    print(line)


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def places(frame):
    return zip(frame.idle_share, frame.cabin_temp, frame.time, frame.id, strict=True)


def as_geojson(frame):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [lon, lat]},
            "properties": {"time": when, "id": id},
        }
        for lat, lon, when, id in places(frame)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def as_gpx(frame):
    point = '<trkpt lat="{}" lon="{}"><time>{}</time><name>{}</name></trkpt>'
    points = "\n".join(point.format(*place) for place in places(frame))
    return f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'.encode()


def as_arff(frame):
    head = ["@relation trips", *(f"@attribute {name} numeric" for name in UNITS)]
    rows = frame[[*UNITS, "id"]].to_csv(header=False, index=False)
    return "\n".join([*head, "@attribute id string", "@data", rows]).encode()


FORMATS = {  # the media type, the smaller number of rows, and a writer
    "CSV": (media.CSV, 10_000, lambda f: f.to_csv(index=False).encode()),
    "NDJSON": (media.NDJSON, 10_000, lambda f: f.to_json(orient="records", lines=True).encode()),
    "JSON": (media.JSON, 10_000, lambda f: f.to_json(orient="records").encode()),
    "Arrow": (media.ARROW, 10_000, lambda f: arrow_ipc.write(pa.Table.from_pandas(f))),
    "Feather": (media.FEATHER, 10_000, lambda f: written(f.to_feather)),
    "Parquet": (media.PARQUET, 10_000, lambda f: written(f.to_parquet)),
    ".npy": (media.NPY, 10_000, lambda f: written(np.save, arr=f[list(UNITS)].to_numpy())),
    "GeoJSON": (media.GEOJSON, 3000, as_geojson),
    "ARFF": (media.ARFF, 3000, as_arff),
    "GPX": (media.GPX, 1000, as_gpx),
    "xlsx": (media.XLSX, 500, lambda f: written(f.to_excel, index=False)),
}


def formats():
    """A table of trips in each format, decoded and validated as a new stream's first request."""

    def read(body, media_type):
        table, settings, now = as_table(decode(body, media_type)), StreamSettings(), time.time()
        reading = Reader(settings, infer_layout(table, settings, now)).read(table, (), now)
        if reading.faults:
            raise RuntimeError(reading.faults.popitem())

    print(HEADINGS + MEMORY)
    frame = trips(100_000)[0].to_pandas()
    gc.set_threshold(50_000)  # as in the server
    gc.freeze()
    for name, (media_type, rows, write) in FORMATS.items():
        works = (partial(read, write(frame[:n]), media_type) for n in (rows, 10 * rows))
        compare(name, rows, *works, memory=True)


def client():
    """The client on trips, and descriptions and history of them. The memory is the client's."""
    rows, frame = 10_000, trips(100_000)[0].to_pandas()
    frame["time"] = pd.date_range("2026-01-01", periods=len(frame), freq="10s", tz="UTC")
    frames, dicts = [frame[:rows], frame], frame.to_dict("records")
    print(HEADINGS + MEMORY)
    with shoal("sqlite") as server, Client(server.url) as connection:
        streams = [connection.stream(name) for name in ("small", "large")]

        def send(stream, points):
            stream.delete(missing_ok=True)
            stream.send(points)

        def both(title, work, inputs=frames, memory=False):
            works = (partial(work, *pair) for pair in zip(streams, inputs, strict=True))
            compare(title, rows, *works, memory)

        both("send dicts", send, [dicts[:rows], dicts], memory=True)
        both("send a data frame", send, memory=True)
        both("predict", lambda stream, f: stream.predict(f), memory=True)
        both("points", lambda stream, _: stream.points(), memory=True)
        both("points of 1 id in 100", lambda stream, f: stream.points(id=f.id[::100]))
        both("descriptions", lambda stream, _: stream.clusters(describe=True))
        both("described events", lambda stream, _: stream.events(describe=True))
        both("history", lambda stream, _: stream.history())
        both("clusters of the past", lambda stream, f: stream.clusters(at=f.time[len(f) // 2]))
        both("outliers", lambda stream, _: stream.outliers())
        both("tree", lambda stream, _: stream.tree())


def scrub():
    """The scan of a SQLite file after an erasure, and the slowest append meanwhile."""

    async def measure(folder):
        store, ref, held = SqliteStore(folder), Ref("s", "1"), 0
        await store.create(ref, b"")
        for megabytes in (100, 1000):
            for _ in range(held, megabytes, 10):  # small entries, so that every page is scanned
                await store.append(ref, Append("a", [bytes(1000)] * 10_000))
            await store.scrub([ref])
            held, began, waits = megabytes, time.perf_counter(), []
            scrubbing = asyncio.create_task(store.scrub([ref]))
            while not scrubbing.done():
                waits.append(time.perf_counter())
                await store.append(ref, Append("a", [bytes(100)]))
            size, waits = (folder / "shoal.db").stat().st_size, [*waits, time.perf_counter()]
            print(
                f"  {size / 1e6:5,.0f} MB in {waits[-1] - began:.2f} s; the slowest append took "
                f"{np.diff(waits).max() * 1e3:.0f} ms"
            )
        await store.close()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    run_chosen(__doc__, formats, client, scrub)
