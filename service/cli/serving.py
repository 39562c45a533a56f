"""Commands that run a server, or read its store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from service.cli.options import given
from service.cli.output import USAGE, Failure, say

if TYPE_CHECKING:
    from service.config import Config

# Config has the defaults and reads the environment. It is too slow to import for --help, so its
# descriptions are repeated here, and a test holds the two together.
Host = Annotated[
    str | None,
    Option(help="Address to listen on. Any but loopback needs a key. [default: 127.0.0.1]"),
]
Port = Annotated[int | None, Option(help="Port to listen on. [default: 8000]")]
DataDir = Annotated[Path | None, Option(help="Folder of the SQLite store. [default: shoal-data]")]
RedisUrl = Annotated[
    str | None, Option(help="Keep streams in this Redis or Redis Cluster, and not in SQLite.")
]


def serve(
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    redis_url: RedisUrl = None,
    workers: Annotated[
        int | None, Option(help="Server processes. More than 1 needs Redis. [default: 1]")
    ] = None,
    api_key: Annotated[
        str | None,
        Option(help="The key that clients must send. SHOAL_API_KEY keeps it out of `ps`."),
    ] = None,
    allow_data_loss: Annotated[
        bool | None, Option(help="Accept a Redis that can evict keys or has no append-only file.")
    ] = None,
    job_workers: Annotated[
        int | None, Option(help="Batch jobs that each server process runs at once. [default: 2]")
    ] = None,
    job_seconds: Annotated[
        float | None, Option(help="Time limit of a batch job. [default: 600]")
    ] = None,
    job_megabytes: Annotated[
        int | None, Option(help="Memory limit of a batch job. [default: 2048]")
    ] = None,
    cache_megabytes: Annotated[
        int | None,
        Option(
            help="Memory for the streams in use, in each server process. By default they "
            "share a quarter of the machine's or container's."
        ),
    ] = None,
    webhook_url: Annotated[
        str | None, Option(help="POST each event and incident to this URL.")
    ] = None,
    webhook_secret: Annotated[
        str | None,
        Option(help="Signs what goes to the webhook. SHOAL_WEBHOOK_SECRET keeps it out of `ps`."),
    ] = None,
    log_format: Annotated[
        Literal["auto", "text", "json"] | None,
        Option(help="Auto writes text to a terminal and JSON lines elsewhere. [default: auto]"),
    ] = None,
) -> None:
    """Serve the API and the dashboard.

    Each option is also read from the environment: --data-dir is SHOAL_DATA_DIR, and so on.
    """
    config = _config(given(locals()))
    from service import server

    server.serve(config)


def demo(host: Host = None, port: Port = None) -> None:
    """Serve a live stream whose clusters come and go.

    It is kept in a temporary folder, which is removed at the end.
    """
    import tempfile

    from service import server
    from service.cli.demo_feed import feeding

    for name in ("SHOAL_REDIS_URL", "SHOAL_WORKERS"):  # so that it never touches a real store
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="shoal-demo-") as folder:
        config = _config(given({"host": host, "port": port, "data_dir": folder}))
        with feeding(config):
            server.serve(config)


def key(data_dir: DataDir = None, redis_url: RedisUrl = None) -> None:
    """Print the key that the server generated."""
    config = _config(given(locals()))
    import asyncio

    from service.stores.opening import stored_key

    if (found := asyncio.run(stored_key(config))) is None:
        store = "that Redis" if config.redis_url else config.data_dir
        raise Failure(
            f"There is no key in {store}. A server makes one only when it listens beyond loopback "
            "and SHOAL_API_KEY is not set. Give the --data-dir or --redis-url that it uses."
        )
    say(found)


def _config(options: dict[str, Any]) -> "Config":
    from pydantic import ValidationError

    from service.config import Config
    from stream_algos.schema import explain

    try:
        return Config(**options)
    except ValidationError as error:

        def source(name: object) -> str:
            return f"--{name}".replace("_", "-") if name in options else f"SHOAL_{name}".upper()

        errors = [found | {"loc": [*map(source, found["loc"][:1])]} for found in error.errors()]
        raise Failure(f"{explain(errors)}.", USAGE) from None
