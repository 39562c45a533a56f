"""How far a file has been sent, kept on disk for --resume.

Each part is noted, with its idempotency key, before it is sent. So after any crash only the fate
of that one part is unknown, and the key settles it. A fleet may have some of that part, which only
sending it again can settle. So its parts go as a producer's, whose mark does not expire.
"""

import hashlib
import os
import secrets
from pathlib import Path

import msgspec

from service.cli.options import state_folder
from service.cli.output import Failure, tell, writing


class Place(msgspec.Struct, frozen=True):
    """A place in the file, and the checksum of all before it."""

    end: int = 0
    checksum: int = 0


class InFlight(msgspec.Struct):
    place: Place  # of the part's end
    key: str
    since: float


class Progress(msgspec.Struct):
    server: str
    seen: int  # the stream's count of points when it last answered
    place: Place = Place()
    rows: int = 0
    skipped: int = 0
    first_seq: int | None = None
    in_flight: InFlight | None = None
    finished: bool = False
    producer: str = msgspec.field(default_factory=lambda: secrets.token_urlsafe(16))  # to a fleet


class Journal:
    """One for each stream name and file. A pipe has none, and `file` is None."""

    def __init__(self, stream: str, file: Path | None, server: str) -> None:
        self.server = server
        self._path = None
        if file:
            name = hashlib.sha256(os.fsencode(f"{stream}\n{file.resolve()}")).hexdigest()[:32]
            self._path = state_folder() / "sends" / f"{name}.json"

    @property
    def is_kept(self) -> bool:
        return self._path is not None

    def load(self) -> Progress | None:
        if not self._path or not os.access(self._path, os.F_OK):
            return None
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Progress)
        except msgspec.DecodeError:
            raise Failure(f"{self._path} is damaged. --restart sends the whole file.") from None

    def save(self, progress: Progress) -> None:
        if not self._path:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with writing(self._path) as file:
                file.write(msgspec.json.encode(progress))
        except OSError as error:
            if os.access(self._path, os.F_OK):  # out of date, it would have rows sent twice
                raise
            tell(
                f"Cannot write in {self._path.parent} ({error.strerror}), so this send cannot be "
                "resumed. XDG_STATE_HOME names another place."
            )
            self._path = None
