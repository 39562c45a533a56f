"""What the commands print. Results go to standard output, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

from shoal.errors import InvalidArgument, ShoalError

FAILED, USAGE, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130

_ESCAPED = [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _ESCAPED}


class Failure(Exception):
    """Ends a command with one message and an exit code."""

    def __init__(self, message: str, code: int = FAILED) -> None:
        super().__init__(message)
        self.code = code


def failure_of(error: Failure | ShoalError) -> Failure:
    """An error in the command line's words, with its exit code."""
    if isinstance(error, Failure):
        return error
    message = error.detail.replace("POST a point to create it", "`shoal streams` lists them")
    message = message.replace("server in SHOAL_URL", "server with --url or SHOAL_URL")
    if isinstance(error, InvalidArgument):
        return Failure(message, USAGE)
    return Failure(message, UNREACHABLE if error.transient else FAILED)


class Bar(Protocol):
    def __call__(self, done: float | None, note: str) -> None:
        """`done` is from 0 to 1, if it is known."""


def inert(value: object) -> str:
    """Text that cannot move the cursor, change colours or reorder the line."""
    return str(value).translate(_ESCAPES)


def say(message: str) -> None:
    print(inert(message), flush=True)


def tell(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} ... {names[-1]} ({len(names):,} in all)"
    return ", ".join(names) or "none"


def shown(value: Any) -> str:
    if type(value) is float:
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else f"{value:,}" if type(value) is int else inert(value)


def say_table(titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers are never cut short: a table that is too wide runs over."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, title in enumerate(titles):
        is_text = any(type(row[i]) is str for row in rows)
        table.add_column(Text(inert(title)), justify="left" if is_text else "right", max_width=72)
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    with (console := Console(width=1000)).capture() as drawn:
        console.print(table)
    print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")


@contextmanager
def progress(title: str) -> Iterator[Bar]:
    """A progress bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, note: None
        return
    from rich import progress as parts
    from rich.console import Console

    columns = (
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.TaskProgressColumn(),
        parts.TextColumn("{task.fields[note]}", markup=False),
        parts.TimeRemainingColumn(),
    )
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with parts.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(inert(title), total=None, note="")
        yield lambda done, note: bar.update(
            task, total=None if done is None else 1, completed=done, note=inert(note)
        )


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all. "-" is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise Failure(f"There is no folder {path.parent}.")
    draft = path.with_name(f".{path.name[:200]}.{os.getpid()}.part")
    try:
        with draft.open("w+b") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
