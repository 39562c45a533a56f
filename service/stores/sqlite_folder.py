"""A SQLite data folder: its lock, its database file and the room that is left on its disk."""

import os
import shutil
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from io import FileIO
from pathlib import Path
from sqlite3 import Connection

from service.stores.sqlite_gaps import b_tree_pages, pages_in_wal, zero_gaps
from shoal import limits
from shoal.errors import StartupError

FILE = "shoal.db"
FORMAT = 1

# SQLite must write in order to delete, so new data never takes the last of the disk.
RESERVE_BYTES = 64 * limits.MIB
_VACUUM_PAGES = 256
_SCRUB_PAGES = 2048  # read in one step
# The file's application_id while all that was ever deleted from it has been overwritten.
_CLEAN = 0x53484F4C


class Folder:
    """Held by this process until it is closed. The system frees it however the process ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._wal = path / f"{FILE}-wal"
        with ExitStack() as stack:
            try:
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = sqlite3.connect(path / "shoal.lock", timeout=0, isolation_level=None)
                stack.callback(lock.close)
                self._take(lock)
                (path / FILE).touch(mode=0o600)  # it may come to hold the API key
                # It outlives the connection, since closing it would drop that one's POSIX locks.
                self._file = stack.enter_context(FileIO(path / FILE, "r+"))
                self.db = sqlite3.connect(
                    path / FILE, isolation_level=None, check_same_thread=False
                )
                stack.callback(self.db.close)
                self._prepare()
            except (OSError, sqlite3.Error) as error:
                raise StartupError(f"Cannot use the data folder {path}: {error}.") from error
            self.close = stack.pop_all().close

    def has_room(self, size: int) -> bool:
        """Whether `size` bytes fit in the write-ahead log, and then all of that in the database."""
        total, _, free = shutil.disk_usage(self._path)
        needed = 2 * size + self._wal.stat().st_size + min(RESERVE_BYTES, total // 4)
        return free >= needed or not total  # some file systems do not say

    def shrink(self) -> bool:
        """Give some unused space back to the disk, outside a transaction. Says if it did."""
        pages = self.db.execute("PRAGMA page_count").fetchone()
        # Only executescript runs incremental_vacuum to its end.
        self.db.executescript(f"PRAGMA incremental_vacuum({_VACUUM_PAGES})")
        if self.db.execute("PRAGMA page_count").fetchone() < pages:
            return True
        self.db.executescript("PRAGMA wal_checkpoint(TRUNCATE)")
        return False

    @contextmanager
    def without_overwriting(self) -> Iterator[None]:
        """For a delete that has no room to write zeros. The next `scrub` makes up for it."""
        self.db.execute("PRAGMA secure_delete = FAST")
        try:
            yield
            self.db.execute("PRAGMA application_id = 0")
        finally:
            self.db.execute("PRAGMA secure_delete = ON")

    def checkpoint(self) -> None:
        """Copy the write-ahead log into the database. After a failure SQLite does it later."""
        with suppress(sqlite3.Error):
            if self._pragma("wal_autocheckpoint"):  # or else a scrub is under way
                self._pragma("wal_checkpoint(PASSIVE)")

    def scrub(self) -> Generator[bool, None, None]:
        """Leave nothing deleted in the files, in short steps, each outside a transaction.

        Between the steps anything but `shrink` may write. That stays in the write-ahead log, and
        the next step begins with the pages that the log lists.
        """
        if self._pragma("application_id") != _CLEAN or not self._pragma("auto_vacuum"):
            self.db.executescript(f"VACUUM; PRAGMA application_id = {_CLEAN}")
        self._empty_wal()
        if not self._pragma("auto_vacuum"):
            return
        size, usual = self._pragma("page_size"), self._pragma("wal_autocheckpoint")
        self._pragma("wal_autocheckpoint = 0")
        try:
            read = 0
            for pages in b_tree_pages(self._file, size, self._pragma("page_count")):
                zero_gaps(self._file, size, pages)
                if (read := read + 1 + len(pages)) >= _SCRUB_PAGES:
                    yield True
                    read = 0
                    self._scrub_written(size)
        finally:
            self._pragma(f"wal_autocheckpoint = {usual}")
        os.fsync(self._file.fileno())
        self.db.execute("PRAGMA shrink_memory")  # or cached pages would bring the bytes back

    def _scrub_written(self, size: int) -> None:
        written = pages_in_wal(self._wal, size)
        self._empty_wal()
        for pages in b_tree_pages(self._file, size, self._pragma("page_count"), written):
            zero_gaps(self._file, size, pages)

    def _empty_wal(self) -> None:
        if self._pragma("wal_checkpoint(TRUNCATE)"):
            raise sqlite3.OperationalError("another program is reading the database")

    def _pragma(self, text: str) -> int:
        return int(self.db.execute(f"PRAGMA {text}").fetchone()[0])

    def _take(self, lock: Connection) -> None:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StartupError(
                f"Another Shoal process is using the data folder {self._path}. Stop it, choose "
                "another --data-dir, or share one Redis between them with --redis-url."
            ) from error

    def _prepare(self) -> None:
        (found,) = self.db.execute("PRAGMA user_version").fetchone()
        if found not in (0, FORMAT):
            raise StartupError(
                f"The data folder {self._path} has format {found}; this Shoal reads format "
                f"{FORMAT}. Use the version of Shoal that wrote it."
            )
        self.db.executescript(files(__package__).joinpath("scripts/schema.sql").read_text())
        if not found:
            self.db.executescript(
                f"PRAGMA application_id = {_CLEAN}; PRAGMA user_version = {FORMAT}"
            )
