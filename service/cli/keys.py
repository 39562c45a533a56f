"""Commands that make, list and revoke keys."""

import os
from typing import Annotated, Literal

from typer import Argument, Context, Option

from service.cli.options import AsJson, Url, connect
from service.cli.output import USAGE, Failure, say, say_json, say_table, tell
from service.cli.past import moment
from shoal import DEFAULT_URL


def keys(context: Context, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """List the keys with roles, or create or revoke one."""
    if command := context.invoked_subcommand:
        if as_json or url != (os.environ.get("SHOAL_URL") or DEFAULT_URL):
            raise Failure(f"Put --url and --json after `{command}`.", USAGE)
        return
    with connect(url) as client:
        found = client.keys()
    if as_json:
        say_json({"keys": found})
    elif found:
        rows = [(k.id, k.name, k.role, k.streams, moment(k.created)) for k in found]
        say_table(["id", "name", "role", "streams", "created"], rows)
    else:
        say("There are no keys. `shoal keys create NAME --role read` makes one.")


def create(
    name: Annotated[str, Argument(help="What the key is for.", show_default=False)],
    role: Annotated[Literal["read", "write", "admin"], Option(help="What it may do.")],
    streams: Annotated[
        list[str] | None,
        Option(help="A glob such as 'eu-*', or several with commas. Omitted: all."),
    ] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    with connect(url) as client:
        created = client.create_key(name, role, ",".join(streams or ["*"]))
    if as_json:
        say_json(created)
    else:
        say(created.key)
        tell(
            f"That is the only copy of key {created.id}: {role}, for the streams {created.streams}"
        )


def revoke(
    key_id: Annotated[str, Argument(metavar="ID", help="As `shoal keys` lists it, or the key.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Revoke a key on every replica."""
    with connect(url) as client:
        client.revoke_key(key_id)
    say("Revoked.")
