"""Commands that bring a stream's points, or all of it, to a file and back."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from service.cli import options
from service.cli.options import AsJson, Stream, Url, connect, given
from service.cli.output import USAGE, Failure, counted, progress, say, say_json, tell, writing
from service.cli.streams import Model
from shoal import DEFAULT_URL

if TYPE_CHECKING:
    import httpx2

_BACKUP_START, _BACKUP_END = b"SHOAL BACKUP ", b"Z"


def export(
    stream: Stream,
    file: Annotated[Path, Argument(help="A .csv, .arrows or .parquet file, or - for a pipe.")],
    last: options.Last = None,
    first: options.First = None,
    to: options.To = None,
    since: options.Since = None,
    until: options.Until = None,
    pinned: options.Pinned = None,
    cluster: Annotated[int | None, Option(help="Only its members; -1 is noise.")] = None,
    fields: Annotated[str | None, Option(help="Only these, separated by commas.")] = None,
    model: Model = None,
    names: Annotated[bool, Option("--names", help="Add each cluster's name.")] = False,
    zone: Annotated[
        str | None, Option(help="Write times as text in this zone, such as UTC or Europe/Berlin.")
    ] = None,
    kind: Annotated[
        Literal["csv", "arrow", "parquet"] | None,
        Option("--format", help="Omitted: by the file's name, and CSV for a pipe."),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Save a stream's stored points with their clusters."""
    from shoal.points.formats import media

    types = {
        "csv": media.CSV,
        "arrow": media.ARROW,
        "arrows": media.ARROW,
        "parquet": media.PARQUET,
    }
    if (accept := types.get(kind or file.suffix.lower()[1:] or "csv")) is None:
        raise Failure("Name the file .csv, .arrows or .parquet, or give --format.", USAGE)
    query = {"last": last, "from": first, "to": to, "since": since, "until": until}
    query |= {"window": pinned, "cluster": cluster, "fields": fields, "model": model}
    query |= {"names": names or None, "zone": zone}
    request: dict[str, Any] = {"params": given(query), "headers": {"Accept": accept}}
    with (
        connect(url) as client,
        client.open("GET", f"{client.stream(stream).path}/points", **request) as response,
        writing(file) as sink,
    ):
        size = _download(response, sink, file)
    start, end, dropped = (int(response.headers[f"Shoal-{n}"]) for n in ("from", "to", "dropped"))
    note = f" Retention has dropped {counted(dropped, 'earlier point')}." if dropped else ""
    tell(f"Wrote {file} ({_megabytes(size)}), from seq {start} up to {end}.{note}")


def backup(
    stream: Stream,
    file: Annotated[Path, Argument(help="The file to write.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Save a whole stream in one file.

    It holds the models, stored points, events, idempotency keys and pinned windows.
    """
    if str(file) == "-" or (file.exists() and not file.is_file()):
        raise Failure("A backup is checked once it is written, so it needs a file's name.", USAGE)
    with (
        connect(url) as client,
        client.open("GET", f"{client.stream(stream).path}/backup") as response,
        writing(file) as sink,
    ):
        size = _download(response, sink, file)
        if not _is_whole_backup(sink, size):
            raise Failure(f"The backup came incomplete, so {file} was not written. Try again.")
    say(f"Saved {stream} in {file} ({_megabytes(size)}).")


def restore(
    file: Annotated[Path, Argument(help="A file from `shoal backup`.")],
    name: Annotated[str | None, Option(help="Omitted: the name in the backup.")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Create a stream from a backup, on any store."""
    with file.open("rb") as source, connect(url) as client, progress(file.name) as bar:

        def pieces() -> Iterator[bytes]:
            size, sent = os.fstat(source.fileno()).st_size, 0
            while piece := source.read(1 << 20):
                sent += len(piece)
                bar(sent / size if size else None, _megabytes(sent))
                yield piece

        query = given({"name": name})
        about = client.request(
            "POST", "/v1/restore", repeatable=False, params=query, content=pieces()
        )
    if as_json:
        say_json(about)
    else:
        say(f"Restored {about['name']} with {counted(about['seen'], 'point')}.")


def _download(response: "httpx2.Response", sink: IO[bytes], file: Path) -> int:
    size = 0
    with progress(file.name) as bar:
        for piece in response.iter_bytes():
            size += sink.write(piece)
            bar(None, _megabytes(size))
    return size


def _is_whole_backup(file: IO[bytes], size: int) -> bool:
    """Whether the frames that `service.streams.backup` describes run on to the closing one."""
    file.seek(0)
    if not file.readline(100).startswith(_BACKUP_START):
        return False
    while len(frame := file.read(9)) == 9 and frame[:1] != _BACKUP_END:
        file.seek(min(size, int.from_bytes(frame[1:])), os.SEEK_CUR)
    return frame == _BACKUP_END + bytes(8) and file.tell() == size


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size:,} bytes"
