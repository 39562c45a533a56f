"""The `shoal` command."""

from pathlib import Path

import typer

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def serve(
    host: str | None = None,
    port: int | None = None,
    data_dir: Path | None = None,
    redis_url: str | None = None,
    workers: int | None = None,
    allow_data_loss: bool | None = None,
) -> None:
    """Serve the API and the dashboard."""
    given = {name: value for name, value in locals().items() if value is not None}
    from service import server
    from service.config import Config
    from service.errors import StartupError

    try:
        server.serve(Config(**given))
    except StartupError as error:
        raise SystemExit(error.detail) from None


@app.command()
def key() -> None:
    """Print the key that the server generated."""
    import asyncio

    from service.config import Config
    from service.stores.opening import stored_key

    print(asyncio.run(stored_key(Config())))
