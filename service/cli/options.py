"""Arguments and options that several commands share."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from service.cli.output import tell

if TYPE_CHECKING:
    from shoal.client import Client

Stream = Annotated[str, Argument(help="The stream's name.", show_default=False)]
Url = Annotated[
    str, Option(envvar="SHOAL_URL", help="The server. Its key is read from SHOAL_API_KEY.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Last = Annotated[int | None, Option(min=0, help="Window: only the newest N points.", metavar="N")]
First = Annotated[int | None, Option("--from", min=0, help="Window: the first seq.")]
To = Annotated[int | None, Option(min=0, help="Window: the seq after the last.")]
Since = Annotated[str | None, Option(help="Window: the earliest time.")]
Until = Annotated[str | None, Option(help="Window: the time after the latest.")]
Pinned = Annotated[str | None, Option("--window", help="Window: a pinned one, by name.")]


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def value_of(text: str) -> Any:
    """JSON if it is that, such as 3, true or [1, 2], and otherwise the text itself."""
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text


def nested(pairs: list[str] | None, option: str) -> dict[str, Any]:
    """Options such as denstream.epsilon=0.3, as the JSON object that they describe."""
    from shoal.client.arguments import merged

    whole: dict[str, Any] = {}
    for pair in pairs or ():
        path, equals, text = pair.partition("=")
        if not equals or not path:
            raise BadParameter(f"{pair!r} is not NAME=VALUE, such as k=3.", param_hint=option)
        value = value_of(text)
        for name in reversed(path.strip().split(".", 1)):
            value = {name: value}
        whole = merged(whole, value)
    return whole


def state_folder() -> Path:
    """Where commands keep what outlasts them."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "shoal"


def connect(url: str, **options: Any) -> "Client":
    from shoal.client import Client

    return Client(url, on_retry=tell, **options)
