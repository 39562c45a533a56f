"""What the Lua scripts take and give: a stream's keys, their sources, and their answers."""

import hashlib
import time
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from service.stores import base
from service.stores.base import Receipt, Ref
from shoal import limits
from shoal.errors import StoreUnavailable

_KEYS = (
    "meta",
    "log",
    "receipts",
    "receipt-order",
    "snapshots",
    "pins",
    "producers",
    "parts",
    "apart",
    "bodies",
)
# Files of functions, and the scripts that start with them after the prelude.
_SHARED = {
    "forgetting": ("append", "forget"),
    "pinning": ("pin", "unstage"),
    "snapshot_parts": ("stage_part", "save_snapshot"),
    "entries_apart": ("rewrite", "scrub", "save_snapshot", "unstage_entries"),
}


@cache
def script(name: str) -> tuple[str, str]:
    folder = files("service.stores") / "scripts"
    parts = ("prelude", *(part for part, users in _SHARED.items() if name in users), name)
    source = "".join((folder / f"{part}.lua").read_text() for part in parts)
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def current_key(name: str) -> str:
    return f"shoal:{{{name}}}:current"


def key_of(ref: Ref, part: str) -> str:
    return f"shoal:{{{ref.name}}}:{ref.incarnation}:{part}"


@lru_cache(maxsize=4096)
def keys_of(ref: Ref) -> tuple[str, ...]:
    return current_key(ref.name), *(key_of(ref, part) for part in _KEYS)


def receipts_in(pairs: list[Any]) -> list[Receipt]:
    split = ((key.decode(), *value.decode().split()) for key, value in pairs)
    return [Receipt(key, digest, *map(int, numbers)) for key, digest, *numbers in split]


def forgetting() -> tuple[int, ...]:
    """The first values of a script that starts with forgetting.lua."""
    seconds = (int(time.time()), limits.IDEMPOTENCY_SECONDS, limits.RETRY_SECONDS)
    return *seconds, limits.IDEMPOTENCY_KEYS, limits.PRODUCERS


def outcome_of(status: bytes, *reply: Any) -> list[Any] | Exception:
    """What a script's answer stands for."""
    match status:
        case b"gone":
            return base.StreamGone()
        case b"fields":
            return base.FieldsDiffer()
        case b"duplicates":
            return base.Duplicates(receipts_in(list(reply)))
        case b"full":
            return base.pins_full()
        case b"lost":
            return base.draft_lost()
        case b"unstaged":
            return StoreUnavailable("it lost part of a large batch before that was appended")
    return list(reply)
