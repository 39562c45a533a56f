"""A server: its streams, jobs and algorithms."""

from typing import Any
from urllib.parse import quote

from shoal.client.answers import Record
from shoal.client.connection import Connection
from shoal.client.jobs import Job
from shoal.client.stream import Stream

_PAGE = 5000


class Client(Connection):
    """`url` and `key` default to SHOAL_URL and SHOAL_API_KEY.

    Once the server has been reached, a request that is safe to repeat is tried again for
    `retry_for` seconds, after a call of `on_retry`. Every failure is a `shoal.ShoalError`.
    """

    def stream(self, name: str, **settings: Any) -> Stream:
        """The stream of this name. It is created with `settings`, or must already have them.

        With no settings, its first points create it.
        """
        stream = Stream(self, name)
        if settings:
            stream.create(**settings)
        return stream

    def streams(
        self, prefix: str = "", *, members: bool = True, troubled: bool = False
    ) -> list[Record]:
        """Each stream's `name`, how many points it has `seen`, and its `open_incidents`.

        A fleet also has `by` and a count of `members`, which `members=False` leaves out of the
        list. `troubled` keeps only the streams with an open incident.
        """
        query = {"prefix": prefix, "members": members, "troubled": troubled, "limit": _PAGE}
        found: list[Record] = []
        while True:
            page = self.request("GET", "/v1/streams", params=query)
            found += (Record(s, open_incidents=s.get("open_incidents", 0)) for s in page["streams"])
            if not page.get("next"):
                return found
            query["after"] = found[-1].name

    def keys(self) -> list[Record]:
        """The keys with roles: each one's `id`, `name`, `role` and `streams`."""
        return list(map(Record, self.request("GET", "/v1/keys")["keys"]))

    def create_key(self, name: str, role: str, streams: str = "*") -> Record:
        """A read, write or admin key for a glob of streams. Only this answer has the `key`."""
        asked = {"name": name, "role": role, "streams": streams}
        return Record(self.request("POST", "/v1/keys", repeatable=False, json=asked))

    def revoke_key(self, key_id: str) -> None:
        """Takes the id or the key itself. By the time it returns, every replica refuses the key."""
        key_id = key_id.removeprefix("shoal_").partition("_")[0]  # a secret must not enter a URL
        path = f"/v1/keys/{quote(key_id, safe='', errors='replace')}"
        self.request("DELETE", path, repeatable=False)

    def algorithms(self) -> list[Record]:
        """The batch algorithms, with their parameters as JSON Schema."""
        return list(map(Record, self.request("GET", "/v1/algorithms")["algorithms"]))

    def jobs(self, stream: str | None = None, limit: int = 50) -> list[Job]:
        """Every queued or running job and the last `limit` that have ended, newest first."""
        params = {"limit": limit} | ({"stream": stream} if stream else {})
        return [Job(self, job) for job in self.request("GET", "/v1/jobs", params=params)["jobs"]]

    def job(self, job_id: str) -> Job:
        """A job that was submitted earlier, by any client."""
        return Job(self, {"id": job_id}).refresh()
