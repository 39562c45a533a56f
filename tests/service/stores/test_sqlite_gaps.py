"""No copy of a deleted row is left between a page's header and its cells."""

import random
import re

import pytest

from service.stores import sqlite_folder
from service.stores.sqlite_folder import Folder
from tests.faults.traces import raw_folder


def churn(db, rng, numbers):
    """Rows of many sizes come and go, so SQLite moves the rest between pages."""
    db.execute("BEGIN")
    for n in numbers:
        size = rng.choice([30, 100, 900, 9000])
        db.execute("INSERT INTO t VALUES (?, ?)", (n, f"<{n}>".encode() + rng.randbytes(size)))
    for n in rng.sample(numbers, len(numbers) * 2 // 3):
        db.execute("DELETE FROM t WHERE n = ?", (n,))
    db.execute("COMMIT")


def strays(db, path):
    found = {int(n) for n in re.findall(rb"<(\d{6})>", raw_folder(path))}
    return found - {n for (n,) in db.execute("SELECT n FROM t")}


@pytest.mark.parametrize("seed", range(2))
def test_a_scrub_leaves_no_moved_row_and_harms_no_other(tmp_path, seed):
    folder, rng = Folder(tmp_path), random.Random(seed)
    db = folder.db
    db.execute("CREATE TABLE t (n INTEGER PRIMARY KEY, data BLOB)")
    churn(db, rng, range(100_000, 106_000))
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert db.execute("PRAGMA page_count").fetchone()[0] > 2 * 820, "several pointer maps"
    assert strays(db, tmp_path), "secure_delete alone is not enough"
    rows = db.execute("SELECT * FROM t").fetchall()
    list(folder.scrub())
    assert db.execute("SELECT * FROM t").fetchall() == rows
    db.execute("UPDATE t SET data = CAST(substr(data, 1, length(data) - 1) || x'21' AS BLOB)")
    assert not strays(db, tmp_path)
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    folder.close()


def test_a_scrub_covers_the_pages_that_are_written_between_its_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_folder, "_SCRUB_PAGES", 1)
    folder, rng = Folder(tmp_path), random.Random(0)
    db = folder.db
    db.execute("CREATE TABLE t (n INTEGER PRIMARY KEY, data BLOB)")
    churn(db, rng, range(100_000, 112_000, 2))
    usual = db.execute("PRAGMA wal_autocheckpoint").fetchone()
    for step, _ in enumerate(folder.scrub()):
        assert not (tmp_path / "shoal.db-wal").stat().st_size, "the log holds one step's writes"
        before = (tmp_path / "shoal.db").stat()
        churn(db, rng, range(100_001 + 2 * step, 112_000, 20))
        folder.checkpoint()
        assert (tmp_path / "shoal.db").stat().st_size == before.st_size
    assert 2 <= step < 10
    assert not strays(db, tmp_path)
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert db.execute("PRAGMA wal_autocheckpoint").fetchone() == usual
    folder.close()
