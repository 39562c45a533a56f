"""A batch job on a server."""

from typing import Any, Self
from urllib.parse import quote

from shoal.client.answers import Record
from shoal.client.connection import Connection
from shoal.errors import JobFailed

_WAIT_SECONDS = 30


class Job:
    """`state` is the server's last word on it: `status`, `progress`, `stage` and so on."""

    def __init__(self, connection: Connection, state: dict[str, Any]) -> None:
        self.id: str = state["id"]
        self.state = Record(state)
        self._connection = connection
        self._path = f"/v1/jobs/{quote(self.id, safe='')}"

    @property
    def ended(self) -> bool:
        return self.state["status"] not in ("queued", "running")

    def refresh(self, wait: float = 0) -> Self:
        """Ask for its state again, waiting up to `wait` seconds for its end."""
        self.state = Record(self._connection.request("GET", self._path, params={"wait": wait}))
        return self

    def cancel(self) -> None:
        """A job that has ended stays as it is."""
        self.state = Record(self._connection.request("DELETE", self._path))

    def result(self) -> Record:
        """Wait for its `labels`, `clusters`, `validity` and the rest, or raise JobFailed."""
        # A job from a list is done, but has yet to fetch its result.
        while not self.ended or (self.state["status"] == "done" and "result" not in self.state):
            self.refresh(_WAIT_SECONDS)
        if self.state["status"] != "done":
            raise JobFailed(self.state.get("error") or f"The job was {self.state['status']}.")
        result = self.state["result"]
        return Record(result, clusters=list(map(Record, result["clusters"])))
