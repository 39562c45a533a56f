"""All that is done to open a stream that storage format 1 wrote. It works on the stored values."""

import hashlib
from typing import Any

import msgspec

DEFAULTS = {"metric": "euclidean", "missing": "error"}
"""What a setting meant when it was left out. The stored settings themselves spell out each one."""


def layout_digest(layout: object) -> str:
    """The digest that the store holds for a layout. Format 1 computed it anew at each append."""
    return hashlib.blake2b(msgspec.json.encode(layout), digest_size=8).hexdigest()


def upgrade_snapshot(meta: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Rewrite an unpacked snapshot as today's format."""
    facts = meta["facts"]
    facts["digest"] = layout_digest(facts["layout"]) if facts["layout"] else ""
