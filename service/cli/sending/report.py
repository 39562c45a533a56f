"""What a send tells its user."""

import re
import time
from typing import Any

from service.cli.output import counted, say, say_json, tell
from service.cli.sending.journal import Progress
from service.cli.sending.parts import Part
from service.cli.streams import in_members, say_columns
from shoal.points.formats import media

SHOWN_REASONS = 10
_OPTIONS = {
    'create the stream with "missing"': "give a new stream --missing skip or mean",
    '"features": ["lat", "lon"]': "--features lat,lon",
    '"columns": {"time": null}': "--time none",
    "name the features without it": "leave the column out of --features",
    " If it is in another format, say which with Content-Type.": "",
}


def in_file(detail: str, part: Part, first_row: int) -> str:
    """The server's words about a part, with the file's own rows and lines, and our options."""

    def place(found: re.Match[str]) -> str:
        row = min(int(found[1]), part.rows - 1)
        return f"Row {first_row + row}" + (f" (line {part.line_of(row)})" if part.line_of else "")

    detail = re.sub(r"^Row (\d+)(?: \(line \d+\))?", place, detail)
    if part.media_type in (media.JSON, media.NDJSON):
        detail = re.sub(r"^Line (\d+)", lambda n: f"Line {part.first_line + int(n[1]) - 1}", detail)
    for setting, option in _OPTIONS.items():
        detail = detail.replace(setting, option)
    return re.sub(r'"columns": \{"time": (".*?")\}', r"--time \1", detail)


class Report:
    def __init__(self, stream: str, as_json: bool) -> None:
        self._stream = stream
        self._as_json = as_json
        self._began = time.monotonic()
        self._sent = 0  # rows, in this run
        self._reasons: list[str] = []
        self._filled = 0  # cells, in this run
        self._warned = False
        self.has_columns = False

    def note(self, rows: int) -> str:
        return f"{rows:,} rows, {self._sent / (time.monotonic() - self._began):,.0f}/s"

    def answered(self, part: Part, first_row: int, answer: dict[str, Any]) -> None:
        self._sent += part.rows
        self._filled += answer.get("filled", 0)
        for reason in answer.get("reasons", [])[: SHOWN_REASONS - len(self._reasons)]:
            self._reasons.append(in_file(reason, part, first_row))
            tell(f"Skipped: {self._reasons[-1]}")

    def columns(self, about: dict[str, Any], rows: int, done: float | None) -> None:
        """Say how the stream took the columns, and whether it can keep all the rows to come."""
        self.has_columns = True
        if not self._as_json:
            say_columns(about)
        if not about["features"]:
            tell("No column holds numbers, so this stream has batch jobs but no online clusters.")
        if not about.get("by") and done and done < 1 and rows / done > (kept := _capacity(about)):
            self._warned = True
            tell(
                f"The file has about {float(f'{rows / done:.2g}'):,.0f} rows, and retention keeps "
                f"about the last {kept:,}, so it will drop the start. {_RETENTION}"
            )

    def finished(self, about: dict[str, Any], progress: Progress) -> None:
        first, stored = progress.first_seq or 0, progress.rows - progress.skipped
        dropped = min(stored, max(0, about["stored"]["from"] - first))
        seconds = time.monotonic() - self._began
        if dropped:
            advice = "" if self._warned else f" {_RETENTION}"
            tell(f"Retention has dropped the first {counted(dropped, 'row')} of the file.{advice}")
        if self._as_json:
            counts = {"rows": progress.rows, "count": stored, "skipped": progress.skipped}
            shown = ("seen", "features", "metric", "roles", "attributes", "columns")
            columns = {name: about[name] for name in shown} | {"filled": self._filled}
            columns |= {name: about[name] for name in ("by", "members") if name in about}
            more = {"reasons": self._reasons, "dropped": dropped, "seconds": round(seconds, 3)}
            say_json({"stream": self._stream, "seq": first, **counts, **columns, **more})
            return
        earlier = progress.rows - self._sent
        say(
            f"Sent {counted(self._sent, 'row')} to {self._stream} in {seconds:.1f} s"
            + (f", after {earlier:,} sent before" if earlier else "")
            + (f"; skipped {counted(progress.skipped, 'row')}" if progress.skipped else "")
            + (f"; filled {counted(self._filled, 'blank cell')}" if self._filled else "")
            + f". It has seen {counted(about['seen'], 'point')}{in_members(about)}."
        )


_RETENTION = (
    "The models still learn every row. To keep more for windows, raise --retention and "
    "--set retention.bytes=N on a new stream."
)


def _capacity(about: dict[str, Any]) -> int:
    """The most points that retention keeps. Attributes take room too, so it may be fewer."""
    retention = about["settings"]["retention"]
    return int(min(retention["points"], retention["bytes"] // (8 + 8 * len(about["features"]))))
