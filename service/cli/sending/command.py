"""The options of `shoal send`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from service.cli.options import (
    AsJson,
    Stream,
    Url,
    connect,
    given,
    names,
    nested,
    value_of,
)
from service.cli.output import USAGE, Failure
from shoal import DEFAULT_URL

Format = Literal[
    "csv", "json", "ndjson", "arrow", "parquet", "npy", "xlsx", "geojson", "gpx", "arff"
]

_ROLE = "The column that holds each point's {}, or none."


def send(
    stream: Stream,
    file: Annotated[
        Path,
        Argument(help="A file of points in any format, perhaps gzipped; - for a pipe."),
    ],
    resume: Annotated[
        bool, Option("--resume", help="Go on from where an earlier send of this file stopped.")
    ] = False,
    restart: Annotated[
        bool, Option("--restart", help="Send it all, though an earlier send stopped part way.")
    ] = False,
    last_part: Annotated[
        Literal["stored", "lost"] | None,
        Option(help="What became of the part in flight, if --resume cannot tell and asks."),
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Leave bad rows out and count them, and do not stop.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what a new stream would make of it, and send nothing.")
    ] = False,
    retry_for: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long to wait for a server that fails.")
    ] = 120,
    kind: Annotated[Format | None, Option("--format", help="Omitted: by the content.")] = None,
    delimiter: Annotated[
        Literal["comma", "semicolon", "tab", "pipe", "space"] | None,
        Option(help="CSV: the separator, if the file leaves doubt."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="CSV: the decimal mark, likewise.")
    ] = None,
    header: Annotated[
        Literal["present", "absent"] | None, Option(help="CSV: whether there is one, likewise.")
    ] = None,
    dates: Annotated[
        Literal["day_first", "month_first", "unix"] | None,
        Option(help="How times are written, likewise."),
    ] = None,
    charset: Annotated[
        str | None, Option(help="The text's encoding, such as cp1252, if it is not UTF-8.")
    ] = None,
    sheet: Annotated[str | None, Option(help="xlsx: the sheet. Omitted: the first table.")] = None,
    features: Annotated[
        str | None, Option(help="The columns to cluster on, separated by commas.")
    ] = None,
    by: Annotated[
        str | None, Option(help="A column: each row goes to the stream STREAM:VALUE.")
    ] = None,
    time: Annotated[str | None, Option(help=_ROLE.format("time"))] = None,
    id_column: Annotated[str | None, Option("--id", help=_ROLE.format("id"))] = None,
    label: Annotated[str | None, Option(help=_ROLE.format("true class"))] = None,
    weight: Annotated[str | None, Option(help=_ROLE.format("weight"))] = None,
    metric: Annotated[str | None, Option(help="auto, euclidean, cosine or haversine.")] = None,
    scale: Annotated[str | None, Option(help="auto, none, standard or minmax.")] = None,
    missing: Annotated[
        str | None, Option(help="For a missing feature: auto, error, skip or mean.")
    ] = None,
    half_life: Annotated[
        str | None, Option(help="In points, or a time such as 15m, or none.")
    ] = None,
    epsilon: Annotated[float | None, Option(help="Largest radius of a micro-cluster.")] = None,
    n_clusters: Annotated[
        int | None, Option(metavar="N", help="About this many clusters. Omitted: as the data show.")
    ] = None,
    max_radius: Annotated[
        float | None, Option(help="Largest radius of a cluster; metres for places.")
    ] = None,
    k: Annotated[int | None, Option("--k", "-k", help="Centres of the online k-means.")] = None,
    retention: Annotated[int | None, Option(metavar="N", help="Points kept for windows.")] = None,
    more: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, such as denstream.mu=10."),
    ] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Send a file of any size to a stream.

    The options from --features to --set are the settings of a new stream. For one that exists,
    they must agree with its own.
    """
    from service.cli.sending.journal import Journal
    from service.cli.sending.report import Report
    from service.cli.sending.sender import Sender
    from service.cli.sending.source import Source
    from shoal.client.arguments import merged
    from shoal.points.formats.media import Hints

    if resume and restart:
        raise Failure("Give --resume or --restart, not both.", USAGE)
    roles = given({"time": time, "id": id_column, "label": label, "weight": weight})
    denstream = {"epsilon": epsilon, "n_clusters": n_clusters, "max_radius": max_radius}
    settings: dict[str, Any] = given(
        {
            "features": names(features),
            "by": by,
            "columns": {role: _or_none(name) for role, name in roles.items()} or None,
            "metric": metric,
            "scale": scale,
            "missing": missing,
            "denstream": given(denstream) or None,
            "kmeans": given({"k": k}) or None,
            "retention": given({"points": retention}) or None,
        }
    )
    if half_life is not None:
        settings["half_life"] = _or_none(half_life) and value_of(half_life)
    settings = merged(settings, nested(more, "--set"))

    source = Source(file, kind, Hints(delimiter, decimal, header, dates, charset, sheet))
    if dry_run:
        from service.cli.sending.dry_run import run

        with source:
            return run(source, settings, skip_bad_rows, as_json)
    with source, connect(url, retry_for=retry_for) as client:
        if resume and not source.is_file:
            raise Failure("--resume needs a file: a pipe cannot be read again.", USAGE)
        journal = Journal(stream, file if source.is_file else None, client.url)
        report = Report(stream, as_json)
        sender = Sender(client.stream(stream), source, journal, report, skip_bad_rows)
        return sender.run(settings, resume, restart, last_part)


def _or_none(text: str) -> str | None:
    return None if text.lower() in ("none", "null", "") else text
