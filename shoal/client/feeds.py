"""Reading and following a stream's events or incidents."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from shoal.client.arguments import as_query
from shoal.client.connection import Connection
from shoal.errors import Gone, Overloaded, Unavailable

_RECONNECT_SECONDS = 1
_INCARNATION = "Shoal-Incarnation"


class Feed:
    def __init__(self, connection: Connection, stream_path: str, kind: str) -> None:
        self.connection, self.path, self.kind = connection, f"{stream_path}/{kind}", kind

    def after(self, query: dict[str, Any], page: Any = None) -> Any:
        """All the events or incidents after a cursor. A fleet gives them in pages."""
        page = page or self.connection.request("GET", self.path, params=query)
        records, missed = page[self.kind], page.get("missed", 0)
        while page.get("more"):
            page = self.connection.request(
                "GET", self.path, params=query | {"after": page["latest"]}
            )
            records += page[self.kind]
            missed += page["missed"]
        if missed and "after" in query:
            raise Gone(
                f"Members no longer keep {missed:,} of the {self.kind} after {query['after']}. "
                "Read them without `after` for all that are kept."
            )
        return page | {self.kind: records}

    def follow(self, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Asks at once, and then keeps to this stream, and not to a later one of its name."""
        answer, headers = self.connection.exchange("GET", self.path, params=query)
        query = as_query(query | {"incarnation": headers.get(_INCARNATION)})
        answer = self.after(query, answer)
        return _without_repeats(self._reconnecting(answer, query))

    def _reconnecting(self, answer: Any, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Between feeds, a plain request waits for the server, or raises why it cannot go on."""
        while True:
            yield from answer[self.kind]
            query, headers = query | {"after": answer["latest"]}, {"Accept": "text/event-stream"}
            with (
                suppress(Unavailable, Overloaded),
                self.connection.open("GET", self.path, params=query, headers=headers) as feed,
            ):
                cursor = query["after"]
                for line in feed.iter_lines():
                    if line.startswith("id:"):
                        cursor = int(line.removeprefix("id:"))
                    elif line.startswith("data:"):
                        yield json.loads(line.removeprefix("data:"))
                        query["after"] = cursor
            time.sleep(_RECONNECT_SECONDS)
            answer = self.after(query)


def _without_repeats(records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each new connection tells of an open incident again."""
    last = None
    for record in records:
        if last != (last := (record.get("stream"), record["n"], record.get("to"))):
            yield record
