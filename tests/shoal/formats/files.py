"""The same rows in each format, and what a new stream makes of a body."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet
from numpy import save

from service.settings import StreamSettings
from shoal.points import json_rows
from shoal.points.decoding import OnePoint, decode
from shoal.points.formats import arrow_ipc, media
from shoal.points.layout import infer_layout
from shoal.points.reading import Reader
from shoal.points.table import refusal

NOW = 1.8e9


def as_json(rows):
    return json.dumps(rows).encode()


def as_ndjson(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _table(rows):
    return pa.Table.from_pylist(rows) if isinstance(rows, list) else rows


def as_arrow(rows):
    return arrow_ipc.write(_table(rows))


def _written(write, *arguments, **options):
    file = io.BytesIO()
    write(*(file if argument is ... else argument for argument in arguments), **options)
    return file.getvalue()


def as_feather(rows, **options):
    table, file = _table(rows), io.BytesIO()
    options = pa.ipc.IpcWriteOptions(**{"compression": "lz4"} | options)
    with pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def as_parquet(rows, **options):
    return _written(pyarrow.parquet.write_table, _table(rows), ..., **options)


def as_npy(array):
    return _written(save, ..., array)


WRITERS = {
    "json": (media.JSON, as_json),
    "ndjson": (media.NDJSON, as_ndjson),
    "csv": (media.CSV, as_csv),
    "arrow": (media.ARROW, as_arrow),
    "feather": (media.FEATHER, as_feather),
    "parquet": (media.PARQUET, as_parquet),
}


def reading(body, content_type, **settings):
    table = decode(body.encode() if isinstance(body, str) else body, content_type)
    table = json_rows.table_of([table.row]) if isinstance(table, OnePoint) else table
    settings = StreamSettings(**settings)
    layout = infer_layout(table, settings, NOW)
    return table, layout, Reader(settings, layout).read(table, (), NOW)


def learnt(body, content_type=media.CSV, **settings):
    """Features, their values, times and attributes. Raises the first bad row's error."""
    table, layout, (batch, faults, *_) = reading(body, content_type, **settings)
    if faults:
        raise refusal(min(faults), faults[min(faults)], table.line_of)
    return {
        "features": layout.features,
        "values": batch.features.tolist(),
        "times": batch.time.tolist() if layout.time else None,
        "attributes": batch.attributes,
    }


def exactly(value):
    """A form in which 7, 7.0 and True differ."""
    return json.dumps(value)
