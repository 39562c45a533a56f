"""What a new stream would make of a file, found without a server."""

from typing import Any

from service.cli.output import Failure, counted, failure_of, say, say_json, tell
from service.cli.sending.cutting import parts_of
from service.cli.sending.preflight import DateOrder, require_named
from service.cli.sending.report import SHOWN_REASONS, in_file
from service.cli.sending.source import Source
from service.cli.streams import say_columns
from service.settings import StreamSettings
from shoal.errors import ShoalError
from shoal.points.decoding import as_table, decode
from shoal.points.explanation import Preview
from shoal.points.settings import parse


def run(source: Source, values: dict[str, Any], skip_bad_rows: bool, as_json: bool) -> None:
    """Read the whole file. Fails if a send with these options would."""
    settings = parse(StreamSettings, values)
    preview, dates = Preview(settings, settings.by), DateOrder(source, settings.model_dump())
    rows, reasons = 0, list[str]()
    for part in parts_of(source):
        if not rows:
            require_named(part, values)
        try:
            bad_rows = preview.add(as_table(decode(part.body, dates.content_type(part))))
        except ShoalError as error:
            raise Failure(in_file(str(failure_of(error)), part, rows)) from None
        reasons += [in_file(bad["reason"], part, rows) for bad in bad_rows]
        rows += part.rows
    if not rows:
        raise Failure(f"{source.name} holds no points.")
    found = preview.result()
    for bad, reason in zip(found["bad_rows"], reasons, strict=True):
        bad["reason"] = reason
        del bad["sheet_row"]  # it counts within one part
    if as_json:
        say_json(found)
    else:
        say_columns(found)
        for reason in reasons[:SHOWN_REASONS]:
            tell(reason)
        filled = f", with {counted(found['filled'], 'blank cell')} to fill" * bool(found["filled"])
        members = f" for {counted(found['members'], 'stream')}" if settings.by else ""
        say(f"Read {counted(rows, 'row')}{members}{filled}. Nothing was sent.")
    is_skipped = skip_bad_rows or settings.missing == "skip"
    if found["bad"] == rows or (found["bad"] and not is_skipped):
        raise Failure(f"{counted(found['bad'], 'row')} of {source.name} cannot be learnt.")
