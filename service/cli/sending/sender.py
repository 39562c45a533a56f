"""Sends a source's parts in order, each exactly once."""

import secrets
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain
from typing import Any

from service.cli import output
from service.cli.output import Failure, counted, failure_of, tell
from service.cli.sending import recovery
from service.cli.sending.cutting import parts_of
from service.cli.sending.journal import InFlight, Journal, Place, Progress
from service.cli.sending.parts import Part
from service.cli.sending.preflight import DateOrder, require_named
from service.cli.sending.report import Report, in_file
from service.cli.sending.source import Source
from shoal.client import Stream
from shoal.errors import Conflict, KeyReused, ShoalError, StreamNotFound
from shoal.points.bodies import Body

_NOT_STORED = {400, 413, 415, 422}


class Sender:
    def __init__(
        self,
        stream: Stream,
        source: Source,
        journal: Journal,
        report: Report,
        skip_bad_rows: bool,
    ) -> None:
        self._stream, self._source = stream, source
        self._journal, self._report = journal, report
        self._skip_bad_rows = skip_bad_rows
        self._is_fleet = False

    def run(
        self, settings: dict[str, Any], resume: bool, restart: bool, last_part: str | None
    ) -> None:
        before = None
        with suppress(StreamNotFound):
            before = self._stream.describe()
        seen = before["seen"] if before else 0
        earlier = None if restart else self._earlier(seen, resume)
        progress = self._progress = earlier or Progress(self._journal.server, seen)
        stops = [progress.place.end] + (
            [progress.in_flight.place.end] if progress.in_flight else []
        )
        try:
            with (
                closing(_one_ahead(parts_of(self._source, stops), self._source)) as parts,
                output.progress(self._source.name) as bar,
            ):
                if (first := next(parts, None)) is None:
                    raise Failure(f"{self._source.name} holds no points.")
                if before is None:
                    require_named(first, settings)
                about = self._prepared(before, settings)
                self._is_fleet = bool(about.get("by"))
                self._send_all(chain([first], parts), about, bar, last_part)
        except (Failure, ShoalError, KeyboardInterrupt) as error:
            raise self._stopped(error) from None
        self._report.finished(self._stream.describe(), self._progress)

    def _earlier(self, seen: int, resume: bool) -> Progress | None:
        """The earlier send to go on with, if there is one."""
        found = self._journal.load()
        if found is None or (found.seen and not seen):  # the stream has been deleted since
            if resume and seen:
                tell("No earlier send of this file is on record, so it starts from the first row.")
            return None
        if resume:
            if seen < found.seen:
                raise Failure(
                    f"The stream had {counted(found.seen, 'point')} when this file was last sent, "
                    f"to {found.server}, and now has {seen:,}. --restart sends the whole file."
                )
            if found.server != self._journal.server:
                if found.finished:
                    raise Failure(
                        f"This file was sent in full to {found.server}. If this is another server, "
                        "leave --resume out."
                    )
                tell(f"Going on with the send to {found.server}, taken to be this same server.")
            found.server = self._journal.server
            return found
        begun = seen >= found.seen if found.rows else found.in_flight and seen > found.seen
        if begun and not found.finished and found.server == self._journal.server:
            raise Failure(
                "An earlier send of this file stopped part way. --resume goes on from there, and "
                "--restart sends all of it again."
            )
        return None

    def _prepared(self, about: dict[str, Any] | None, settings: dict[str, Any]) -> dict[str, Any]:
        """The stream's description, once it exists with the settings that were asked for."""
        if not settings:  # the first part creates it, and not if that is refused
            return about or {"seen": 0, "settings": {"columns": {}, "dates": "auto"}}
        try:
            return self._stream.create(**settings)
        except Conflict as refused:
            if "exists with other settings" not in refused.detail:  # the name itself is refused
                raise
            remedy = f"Leave those options out (`shoal show {self._stream.name}` prints its own)"
            if about and not about["seen"]:
                remedy = f"It has no points: remove it with `shoal delete {self._stream.name}`"
            conflict = str(refused).partition("). ")[0]
            raise Failure(f"{conflict}). {remedy}, or send to a new stream.") from None

    def _send_all(
        self, parts: Iterator[Part], about: dict[str, Any], bar: output.Bar, last_part: str | None
    ) -> None:
        progress, dates = (
            self._progress,
            DateOrder(self._source, about["settings"], about.get("roles", {}).get("time")),
        )
        flight, behind = progress.in_flight, progress.place != Place()
        for part in parts:
            place, content_type = Place(part.end, part.checksum), dates.content_type(part)
            if behind:
                if part.end >= progress.place.end and place != progress.place:
                    break
                behind = place != progress.place
                bar(part.done, "checking what was sent")
                continue
            if flight and place != flight.place:
                break
            count = self._recovered(part, flight, about["seen"], last_part) if flight else None
            flight = None
            if count is None:
                self._send(part, content_type)
            else:
                self._advance(part, progress.seen, count)
            if not self._report.has_columns and progress.rows > progress.skipped:
                about = self._stream.describe()
                self._report.columns(about, progress.rows, part.done)
            bar(part.done, self._report.note(progress.rows))
        if behind or flight:
            raise _Changed(
                "The file has changed in the rows that were already sent, so it cannot be resumed. "
                "--restart sends all of it."
            )
        if progress.rows == progress.skipped:
            raise Failure(f"Every row of {self._source.name} was skipped.")
        progress.finished = True
        self._journal.save(progress)

    def _recovered(self, part: Part, flight: InFlight, seen: int, told: str | None) -> int | None:
        if told:
            return part.rows if told == "stored" else None
        if self._is_fleet:
            return None
        return recovery.stored_points(self._stream, part, self._progress, flight, seen)

    def _send(self, part: Part, content_type: str) -> None:
        progress = self._progress
        place = Place(part.end, part.checksum)
        flight = progress.in_flight or InFlight(place, secrets.token_urlsafe(16), time.time())
        progress.in_flight, progress.finished = flight, False
        self._journal.save(progress)
        body = Body(part.body, content_type, part.rows)
        key = (progress.producer, progress.rows) if self._is_fleet else flight.key
        try:
            answer = self._stream.send_body(body, key, False, self._skip_bad_rows)
        except KeyReused:  # stored, when it was read another way
            if self._is_fleet:
                raise Failure(
                    "The part in flight was first sent with other options, and may have reached "
                    "only some members. Give the same options as then, or --last-part stored."
                ) from None
            answer = {"seq": progress.seen, "count": part.rows}
        except ShoalError as refused:
            if refused.status not in _NOT_STORED:
                raise
            progress.in_flight = None
            self._journal.save(progress)
            raise Failure(in_file(str(refused), part, progress.rows)) from None
        self._report.answered(part, progress.rows, answer)
        self._advance(part, answer.get("seq", progress.seen), answer["count"])

    def _advance(self, part: Part, seq: int, count: int) -> None:
        progress = self._progress
        if progress.first_seq is None and count:
            progress.first_seq = seq
        progress.rows += part.rows
        progress.skipped += part.rows - count
        progress.seen, progress.place = seq + count, Place(part.end, part.checksum)
        progress.in_flight = None

    def _stopped(self, error: Failure | ShoalError | KeyboardInterrupt) -> Failure:
        """The error, with how much is stored."""
        progress = self._progress
        if isinstance(error, KeyboardInterrupt):
            error = Failure("Interrupted.", output.INTERRUPTED)
        error = failure_of(error)
        message, code = str(error), error.code
        if isinstance(error, _Changed):
            return error
        if progress.rows > progress.skipped or progress.in_flight:
            sent = counted(progress.rows, "row") + (", or more" if progress.in_flight else "")
            resume = "; --resume goes on from there" if self._journal.is_kept else ""
            return Failure(f"{message} Sent so far: {sent}{resume}.", code)
        return Failure(f"{message} Nothing was stored.", code)


class _Changed(Failure):
    """The file is not the one in the journal."""


def _one_ahead(parts: Iterator[Part], source: Source) -> Generator[Part, None, None]:
    """Read the next part while the server works on this one, unless that may block for ever."""
    if source.done() is None:
        yield from parts
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, parts, None)
        while part := coming.result():
            coming = reader.submit(next, parts, None)
            yield part
