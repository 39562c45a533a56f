"""A cluster's description, as lines for the terminal."""

from collections.abc import Iterator
from typing import Any

from service.cli.output import shown

_TYPICAL_WIDTH = 160


def description_lines(description: dict[str, Any], skip: set[str]) -> Iterator[tuple[str, str]]:
    """Titles and texts. The typical member is shown without the fields in `skip`."""
    if not description["sampled"]:
        yield "members", "none among the stored points that were sampled"
    if words := description["words"]:
        yield "words", ", ".join(trait["word"] for trait in words)
    for trait in description["features"]:
        ends = dict.fromkeys(rounded(trait[end]) for end in ("low", "high"))
        yield trait["level"], f"{trait['feature']} {' to '.join(ends)} {_shares(trait)}"
    for trait in description["categories"]:
        yield "often", f"{trait['field']} = {_cut(str(trait['value']))} {_shares(trait)}"
    if text := typical_text(description["typical"] or {}, skip):
        yield "typical", text


def typical_text(typical: dict[str, Any], skip: set[str]) -> str:
    """A member on one line, or nothing if it has only the fields in `skip`."""
    cells = [(k, v) for k, v in typical.items() if k not in skip and v not in (None, "")]
    cells.sort(key=lambda cell: -str(cell[1]).count(" "))  # prose first
    fields = [f"{name} = {value}" for name, value in cells]
    return _cut(", ".join([f"seq {typical['seq']}", *fields])) if fields else ""


def rounded(value: float) -> str:
    return shown(value if abs(value) >= 1e5 else float(f"{value:.5g}"))


def _shares(trait: dict[str, Any]) -> str:
    return f"({trait['share']:.0%}; others {trait['others']:.0%})"


def _cut(text: str) -> str:
    return text if len(text) <= _TYPICAL_WIDTH else f"{text[: _TYPICAL_WIDTH - 3]}..."
