"""The SQLite statements for pinned windows. schema.sql says how their rows are laid out."""

from sqlite3 import Connection

from service.stores import base
from shoal import limits

# ?1 is the stream and ?2 a window's name.
_DRAFTS = "SELECT CAST(data AS TEXT) FROM pins WHERE stream = ?1 AND chunk = -2"
_OWNER = f"coalesce(({_DRAFTS} AND name = ?2), ?2)"
_PINNED = f"(name NOT LIKE '~%' OR name IN ({_DRAFTS}))"
CHUNK = f"SELECT data FROM pins WHERE stream = ?1 AND name = {_OWNER} AND chunk = ?3"
REWRITE = f"UPDATE pins SET data = ?4 WHERE stream = ?1 AND name = {_OWNER} AND chunk = ?3"
UNPIN = f"DELETE FROM pins WHERE stream = ?1 AND name IN (?2, {_OWNER})"
UNSTAGE = (
    f"DELETE FROM pins WHERE stream = ?1 AND NOT {_PINNED} "
    "AND (name = ?2 OR CAST(substr(name, 2) AS INTEGER) < ?3)"
)


def pin(db: Connection, stream: int, name: str, header: bytes, draft: str, chunks: int) -> bool:
    taken, windows, staged, size = db.execute(
        "SELECT total(name = ?2), total(chunk = -1), total(name = ?3), "
        "total(length(data) * (chunk >= 0)) "
        f"FROM pins WHERE stream = ?1 AND (name = ?3 OR {_PINNED})",
        (stream, name, draft),
    ).fetchone()
    if taken:
        return False
    if staged != chunks:
        raise base.draft_lost()
    if windows >= limits.PINNED_WINDOWS or size > limits.PINNED_BYTES:
        raise base.pins_full()
    rows = [(stream, name, -1, header), (stream, name, -2, draft.encode())]
    db.executemany("INSERT INTO pins VALUES (?, ?, ?, ?)", rows)
    return True
