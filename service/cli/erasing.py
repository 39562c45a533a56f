"""The command that erases points by id."""

from typing import Annotated

from typer import Argument, BadParameter, FileText, Option

from service.cli.options import AsJson, Stream, Url, connect
from service.cli.output import counted, say, say_json
from shoal import DEFAULT_URL


def erase(
    stream: Stream,
    ids: Annotated[list[str] | None, Argument(help="The points' ids.", show_default=False)] = None,
    file: Annotated[
        FileText | None,
        Option(help="A file with an id on each line; - is standard input.", encoding="utf-8-sig"),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the points in the log.")] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Erase the points with these ids, for good."""
    try:
        wanted = [*(ids or ()), *filter(None, (line.rstrip("\r\n") for line in file or ()))]
    except UnicodeDecodeError:
        raise BadParameter("it is not UTF-8 text.", param_hint="--file") from None
    if not (wanted or file):
        raise BadParameter("give some ids, or a --file of them.")
    with connect(url) as client:
        source = client.stream(stream)
        count = len(source.points(id=wanted, fields=["seq"])) if dry_run else source.erase(wanted)
    if as_json:
        say_json({"found" if dry_run else "erased": count})
    else:
        say(f"{'Found' if dry_run else 'Erased'} {counted(count, 'point')} of {stream}.")
