-- auto_vacuum takes effect only if it is set before the file is in WAL mode.
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA journal_size_limit = 16777216;
-- 8 MiB: room for the last page of each of many logs, and for a few large entries before a commit.
PRAGMA cache_size = -8192;
PRAGMA foreign_keys = ON;
-- Without it, a page that is used again can keep the end of what it held, which no erasure finds.
PRAGMA secure_delete = ON;

CREATE TABLE IF NOT EXISTS streams (
    id INTEGER PRIMARY KEY,
    incarnation TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    published INTEGER NOT NULL DEFAULT 0,
    created REAL NOT NULL,
    position INTEGER NOT NULL,
    token TEXT NOT NULL DEFAULT '',
    seen INTEGER NOT NULL,
    fields TEXT NOT NULL DEFAULT '',
    receipts INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX IF NOT EXISTS streams_by_name ON streams (name) WHERE published;

-- Apart from `streams`, whose row is written again by every append.
CREATE TABLE IF NOT EXISTS definitions (
    stream INTEGER PRIMARY KEY REFERENCES streams ON DELETE CASCADE,
    data BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS fleets (
    stream INTEGER PRIMARY KEY REFERENCES streams ON DELETE CASCADE,
    field TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS tallies (
    stream INTEGER PRIMARY KEY REFERENCES streams ON DELETE CASCADE,
    position INTEGER NOT NULL,
    events INTEGER NOT NULL,
    incidents INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS log (
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    position INTEGER NOT NULL,
    token TEXT NOT NULL,
    previous TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (stream, position)
);

CREATE TABLE IF NOT EXISTS receipts (
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    n INTEGER NOT NULL,
    key TEXT NOT NULL,
    digest TEXT NOT NULL,
    seq INTEGER NOT NULL,
    points INTEGER NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (stream, n),
    UNIQUE (stream, key)
) WITHOUT ROWID;

-- Each producer's last receipt.
CREATE TABLE IF NOT EXISTS producers (
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    key TEXT NOT NULL,
    digest TEXT NOT NULL,
    seq INTEGER NOT NULL,
    points INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    used REAL NOT NULL,
    PRIMARY KEY (stream, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS producers_by_use ON producers (stream, used);

CREATE TABLE IF NOT EXISTS snapshots (
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    position INTEGER NOT NULL,
    token TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (stream, position)
);

-- When a stream next has points to purge, whether or not it is in use.
CREATE TABLE IF NOT EXISTS chores (
    stream INTEGER PRIMARY KEY REFERENCES streams ON DELETE CASCADE,
    due REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS chores_by_time ON chores (due);

-- Chunk -1 is a window's header, and -2 the name of the draft under which its chunks are.
-- Without that, as in format 1, they are under its own name.
CREATE TABLE IF NOT EXISTS pins (
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    name TEXT NOT NULL,
    chunk INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (stream, name, chunk)
);

CREATE TABLE IF NOT EXISTS items (
    key TEXT PRIMARY KEY,
    expires REAL NOT NULL,
    value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS items_by_expiry ON items (expires);

CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

-- How far each stream's alerts have got.
CREATE TABLE IF NOT EXISTS deliveries (
    stream INTEGER PRIMARY KEY REFERENCES streams ON DELETE CASCADE,
    data BLOB NOT NULL
);
