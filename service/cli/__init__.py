"""The `shoal` command. Each command imports what it needs when it runs, so that --help is quick."""

import atexit
import functools
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from service.cli import erasing, jobs, keys, past, serving, streams, transfer
from service.cli.output import FAILED, Failure, failure_of, say, tell
from service.cli.piping.command import pipe
from service.cli.sending.command import send
from shoal.errors import ShoalError

app = typer.Typer(
    help="Shoal clusters streams of points as they arrive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"shoal {version('shoal')}")
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Print the version.")
    ] = False,
) -> None:
    # A tenth of a short command went on collecting among its imports, as they load and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    """The one place where an error becomes a message and an exit code."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            return command(**arguments)
        except BrokenPipeError:
            raise  # typer ends quietly, as `| head` expects
        except (Failure, ShoalError) as error:
            failure = failure_of(error)
            message, code = str(failure), failure.code
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message, code = f"{place}{error.strerror or error}.", FAILED
        tell(f"Error: {message}")
        raise typer.Exit(code)

    return run


for _command in (
    *(serving.serve, serving.demo, send, streams.clusters, jobs.offline, jobs.algorithms),
    *(jobs.jobs, jobs.job),
    pipe,
    *(streams.tree, past.outliers, past.incidents, past.history),
    *(streams.streams, streams.show, streams.update, transfer.export, streams.delete),
    *(erasing.erase, transfer.backup, transfer.restore, serving.key),
):
    app.command()(_reporting(_command))

_keys = typer.Typer(callback=_reporting(keys.keys), invoke_without_command=True)
for _subcommand in (keys.create, keys.revoke):
    _keys.command()(_reporting(_subcommand))
app.add_typer(_keys, name="keys")
