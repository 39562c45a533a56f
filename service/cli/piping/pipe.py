"""The loop: take batches, store them, write what comes of them, and only then finish them."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, TypeVar

from service.cli.output import counted, tell
from service.cli.piping import opening
from service.cli.piping.ends import ROWS, Outage, Output, Sink, Source
from service.cli.piping.parts import Part, parts_of
from service.cli.piping.storing import Stored, labelled, rejected, store, stored_before
from shoal.client import Stream
from shoal.errors import KeyReused, ShoalError, StreamNotFound

T = TypeVar("T")

REPORT_SECONDS = 60
_SHOWN_REJECTS = 10  # between reports
_LONGEST_PAUSE = 2.0
_GRACE_SECONDS = 5  # for a sink, once the pipe is told to stop
_IN_DOUBT = (
    "It may or may not be stored. Its batch was interrupted, and the broker has since dropped "
    "part of it."
)


class _Stopped(Exception):
    """Told to stop during an outage. The next pipe takes up what is unfinished."""


@dataclass
class Pipe:
    """It holds one round of batches, so a slow server or sink leaves the rest with the broker."""

    stream: Stream
    source: Source
    sink: Sink | None
    rejects: Sink
    key_field: str | None = None
    stop: Event = field(default_factory=Event)
    counts: Counter[str] = field(default_factory=Counter)
    _shown: int = 0

    def run(self, drain: bool = False) -> None:
        """Until `stop` is set or, with `drain`, until the source has no more."""
        report_at, reported = time.monotonic() + REPORT_SECONDS, self.summary()
        with suppress(_Stopped):
            is_new = self._patiently(self._new_settings) is not None
            while not self.stop.is_set():
                is_due = not is_new or self._gather(drain)
                batches = self._patiently(self.source.take) if is_due else []
                parts = [list(parts_of(batch, self.key_field)) for batch in batches]
                if is_new and batches:
                    is_new = self._patiently(partial(self._open, parts))
                for part in (part for own in parts for part in own):
                    self._deliver(part)
                if batches:
                    self._patiently(partial(self.source.finish, batches))
                    is_new = is_new and not self.counts["stored"]
                elif drain and self.source.drained:
                    return
                if time.monotonic() >= report_at and self.summary() != reported:
                    tell(reported := self.summary())
                    report_at, self._shown = time.monotonic() + REPORT_SECONDS, 0

    def summary(self) -> str:
        before = self.counts["before"]
        return (
            f"Stored {counted(self.counts['stored'], 'point')} in {self.stream.name}"
            f"{f', found {before:,} stored already,' if before else ''} "
            f"and set aside {counted(self.counts['rejected'], 'message')}."
        )

    def _new_settings(self) -> dict[str, Any] | None:
        """The stream's settings, if it has had no point yet."""
        try:
            about = self.stream.describe()
        except StreamNotFound:
            return {}
        return None if about["seen"] else dict(about["settings"])

    def _gather(self, drain: bool) -> bool:
        """If any message has come, give others a moment to join it."""
        if not (count := self._patiently(self.source.waiting)):
            return False
        until = time.monotonic() + opening.PATIENCE_SECONDS
        while count < opening.ENOUGH and time.monotonic() < until:
            if (drain and self.source.drained) or self.stop.wait(0.05):
                break
            count = self._patiently(self.source.waiting)
        return True

    def _open(self, parts: list[list[Part]]) -> bool:
        if (settings := self._new_settings()) is not None:
            opening.Opening(self.stream, settings).arrange(parts)
        return settings is not None

    def _deliver(self, part: Part) -> None:
        part, stored = self._patiently(partial(self._store, part))
        self.counts["before" if stored.before else "stored"] += len(part.points)
        if self.sink and stored.labels:
            self._write(self.sink, labelled(part, stored))
        self._write(self.rejects, rejects := rejected(part.rejects))
        self.counts["rejected"] += len(rejects)
        for _, fields in rejects[: _SHOWN_REJECTS - self._shown]:
            tell(f"Set aside {fields['source']}. {fields['reason']}")
            self._shown += 1

    def _store(self, part: Part) -> tuple[Part, Stored]:
        labels = self.sink is not None
        with suppress(KeyReused):
            return part, store(self.stream, part, labels)
        # Only the very same request completes one that reached some of a fleet's members.
        settings = self.stream.describe()["settings"]
        for form in opening.Opening(self.stream, settings).forms(part):
            with suppress(KeyReused):
                return form, store(self.stream, form, labels)
        if settings.get("by"):
            part.reject(dict.fromkeys(range(len(part.points)), _IN_DOUBT))
        return part, stored_before(self.stream, part, labels)

    def _write(self, sink: Sink, outputs: Sequence[Output]) -> None:
        for start in range(0, len(outputs), ROWS):
            self._patiently(partial(sink.write, outputs[start : start + ROWS]))
            running_at = time.monotonic()
            while not sink.written():
                if not self.stop.is_set():
                    running_at = time.monotonic()
                elif time.monotonic() > running_at + _GRACE_SECONDS:
                    raise _Stopped

    def _patiently(self, action: Callable[[], T]) -> T:
        """Outlast an outage of the server or of a broker, however long."""
        pause, told_at = 0.025, None
        while True:
            try:
                result = action()
            except (Outage, ShoalError) as error:
                if isinstance(error, ShoalError) and not error.transient:
                    raise
                if told_at is None or time.monotonic() > told_at + REPORT_SECONDS:
                    tell(f"{error} Trying again until it works.")
                    told_at = time.monotonic()
            else:
                if told_at is not None:
                    tell("It works again.")
                return result
            if self.stop.wait(pause := min(2 * pause, _LONGEST_PAUSE)):
                raise _Stopped
