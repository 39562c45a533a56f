"""Redis Streams. A batch is what one consumer of the group has pending.

Each batch is read by a new consumer, named "shoal PRODUCER NUMBER" after the mark of its first
entry. So one XREADGROUP records the batch and its mark, and deleting the consumer finishes it.
"""

import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from service.cli.output import UNREACHABLE, USAGE, Failure
from service.cli.piping.address import Address
from service.cli.piping.ends import (
    BATCH_BYTES,
    CONNECT_SECONDS,
    ROWS,
    WAIT_SECONDS,
    Batch,
    Message,
    Outage,
    Output,
)
from service.cli.piping.opening import ENOUGH

ABANDONED_SECONDS = 30.0  # after which a running pipe takes up another's batch
_CONSUMER = re.compile(rb"shoal (\S+) (\d+)")
_BLOCK = ("BLOCK", int(1000 * WAIT_SECONDS))
_FILES = {"ca": "ssl_ca_certs", "cert": "ssl_certfile", "key": "ssl_keyfile"}
_DENIED = (exceptions.AuthenticationError, exceptions.AuthorizationError)
_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.AskError,
    exceptions.TryAgainError,
)
_PASSING_WORDS = re.compile(r"NOGROUP|UNBLOCKED|MISCONF|BUSY |NOREPLICAS|no such key|key to exist")


def reads(source: Address, sink: Address) -> bool:
    return _database_and_key(source) == _database_and_key(sink)


def _database_and_key(address: Address) -> tuple[int, str]:
    found = re.fullmatch(r"(?:(\d+)(?:/|$))?(.*)", address.topic, re.DOTALL)
    if not found or not found[2]:
        raise address.failure("name the stream's key, as in redis://host/0/readings", USAGE)
    return int(found[1] or 0), found[2]


class _End:
    """One key, on a server or a cluster. Nothing is retried unseen: a lost read is a batch."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._database, self._key = _database_and_key(address)
        self._client = self._connect(*address.hosts[0])
        try:
            if self._call("TYPE", self._key) not in (b"none", b"stream"):
                raise address.failure("that key is not a stream")
        except (Outage, Failure) as error:
            self._client.close()
            raise Failure(str(error), getattr(error, "code", UNREACHABLE)) from None

    def _connect(self, host: str, port: int) -> Redis:
        address = self._address
        files: dict[str, Any] = {_FILES[name]: path for name, path in address.files.items()}
        client = Redis(
            host,
            port,
            self._database,
            username=address.user,
            password=address.password,
            ssl=address.tls,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=CONNECT_SECONDS,
            socket_connect_timeout=CONNECT_SECONDS,
            **files,
        )
        client.response_callbacks.clear()  # replies stay as Redis documents them
        return client

    def _call(self, *words: Any) -> Any:
        return self._calls([words])[0]

    def _calls(self, commands: Sequence[Sequence[Any]], moves: int = 2) -> list[Any]:
        pipeline: Any = self._client.pipeline(transaction=False)
        for words in commands:
            pipeline.execute_command(*words)
        try:
            replies: list[Any] = pipeline.execute(raise_on_error=False)
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            return replies
        except exceptions.RedisError as error:
            if isinstance(error, exceptions.MovedError) and moves:  # to another node of a cluster
                self._move(error.host, error.port)
                return self._calls(commands, moves - 1)
            is_passing = isinstance(error, _PASSING) or _PASSING_WORDS.search(str(error))
            if isinstance(error, _DENIED) or not is_passing:
                raise self._address.failure(error) from None
            self._move(*self._address.hosts[0])
            raise Outage(self._address.about(error)) from None

    def _move(self, host: str, port: int) -> None:
        self._client.close()
        self._client = self._connect(host, port)

    def close(self) -> None:
        self._client.close()


class Source(_End):
    def __init__(self, address: Address, stream: str, group: str | None) -> None:
        address.allow(["field", "start"])
        if (start := address.options.get("start", "earliest")) not in ("earliest", "latest"):
            raise address.failure("start is earliest or latest", USAGE)
        super().__init__(address)
        self.drained = False
        self._group, self._start = group or f"shoal-{stream}", "0" if start == "earliest" else "$"
        self._field = address.options.get("field", "").encode()
        self._count = ENOUGH  # until the entries' size is known
        self._consumers: dict[str, bytes] = {}  # of the batches in hand, by producer
        self._producer: str | None = None  # None at first and after a failure
        self._number = 0
        self._abandoned: list[bytes] = []  # consumers, the oldest last
        self._look_at = 0.0
        with suppress(Outage):
            self._join()  # now, so that `latest` is from when the pipe says that it runs

    def waiting(self) -> int:
        group, self.drained = self._join(), True
        if group[b"pending"]:
            return ENOUGH
        after = ("STREAMS", self._key, group[b"last-delivered-id"])
        return len(_entries(self._call("XREAD", "COUNT", ENOUGH, *_BLOCK, *after)))

    def take(self) -> list[Batch]:
        # A read whose reply was lost may yet arrive, so a failure ends its producer.
        producer, self._producer = self._producer, None
        if producer is None:  # what is pending may be this pipe's own, and comes first
            self._join()
            self._find_abandoned(0)
            producer, self._number = secrets.token_urlsafe(16), 0
        elif time.monotonic() >= self._look_at and not self._abandoned:
            self._find_abandoned(ABANDONED_SECONDS)
        batches = self._adopt() or self._read_new(producer)
        self._producer, self.drained = producer, not batches
        return batches

    def finish(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            try:
                self._delete(self._consumers[batch.producer])
            except Outage as error:
                if not re.search("NOGROUP|key to exist", str(error)):  # then nothing is pending
                    raise
        self._consumers.clear()

    def close(self) -> None:
        if self._producer:  # so this consumer is known to have read nothing
            with suppress(Outage, Failure):
                self._delete(f"shoal {self._producer} {self._number}".encode())
        super().close()

    def _delete(self, consumer: bytes) -> None:
        self._call("XGROUP", "DELCONSUMER", self._key, self._group, consumer)

    def _join(self) -> dict[bytes, Any]:
        """What Redis says of the group, which is made if need be."""
        while True:
            exists = self._call("TYPE", self._key) != b"none"
            for group in map(_paired, self._call("XINFO", "GROUPS", self._key) if exists else ()):
                if group[b"name"] == self._group.encode():
                    return group
            try:
                self._call("XGROUP", "CREATE", self._key, self._group, self._start, "MKSTREAM")
            except Failure as failure:
                if "BUSYGROUP" not in str(failure):  # another pipe has just made it
                    raise
            self._start = "0"  # a stream that is deleted and made again is all new

    def _find_abandoned(self, idle_seconds: float) -> None:
        """Batches that have waited so long. If their pipe lives, both store them as one."""
        consumers = map(_paired, self._call("XINFO", "CONSUMERS", self._key, self._group))
        self._abandoned = [
            about[b"name"]
            for about in sorted(consumers, key=lambda about: about[b"idle"])
            if about[b"pending"] and about[b"idle"] >= 1000 * idle_seconds
            if _CONSUMER.fullmatch(about[b"name"])
        ]
        self._look_at = time.monotonic() + ABANDONED_SECONDS / 4

    def _adopt(self) -> list[Batch]:
        while self._abandoned:
            if batches := self._read(consumer := self._abandoned.pop(), "0"):
                return batches
            self._delete(consumer)  # it was finished meanwhile, and the read made it again
        return []

    def _read_new(self, producer: str) -> list[Batch]:
        consumer = f"shoal {producer} {self._number}".encode()
        if batches := self._read(consumer, ">", "COUNT", self._count, *_BLOCK):
            self._number += ROWS
            messages = batches[0].messages
            size = sum(len(message.payload) for message in messages) // len(messages) + 1
            self._count = max(1, min(ROWS, 4 * self._count, BATCH_BYTES // size))
        return batches

    def _read(self, consumer: bytes, after: str, *options: Any) -> list[Batch]:
        reader, mark = ("GROUP", self._group, consumer), _CONSUMER.fullmatch(consumer)
        entries = _entries(self._call("XREADGROUP", *reader, *options, "STREAMS", self._key, after))
        if not (mark and entries):
            return []
        self._consumers[producer := mark[1].decode()] = consumer
        messages = [
            Message(number, f"{self._key}/{name.decode()}", None, self._payload(fields))
            for number, (name, fields) in enumerate(entries, int(mark[2]))
        ]
        return [Batch(producer, messages)]

    def _payload(self, pairs: list[bytes] | None) -> bytes:
        """The JSON in an entry's one field, or else its fields as an object."""
        if not pairs:  # trimmed while it was pending
            return b"[]"
        fields = _paired(pairs)
        if self._field:
            return fields.get(self._field, b"")  # type: ignore[no-any-return]
        if len(fields) == 1 and pairs[1].lstrip().startswith((b"{", b"[")):
            return pairs[1]
        return msgspec.json.encode(
            {name.decode(errors="backslashreplace"): _value(v) for name, v in fields.items()}
        )


def _value(text: bytes) -> Any:
    """Numbers stay text, for the server to read as it reads CSV: an id may be 007."""
    if text.startswith((b"[", b"{")):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(text, type=msgspec.Raw)
    return text.decode(errors="backslashreplace")


def _paired(items: list[Any]) -> dict[bytes, Any]:
    return dict(zip(items[::2], items[1::2], strict=True))


def _entries(reply: Any) -> list[Any]:
    return reply[0][1] if reply else []


class Sink(_End):
    def __init__(self, address: Address) -> None:
        address.allow(["maxlen"])
        if not (most := address.options.get("maxlen", "1000000")).isdecimal():
            raise address.failure("maxlen is a whole number, or 0 to keep everything", USAGE)
        super().__init__(address)
        self._add = ["XADD", self._key, *(["MAXLEN", "~", int(most)] if int(most) else []), "*"]

    def write(self, outputs: Sequence[Output]) -> None:
        self._calls([self._add + _flat(output.fields) for output in outputs])

    def written(self) -> bool:
        return True


def _flat(fields: dict[str, Any]) -> list[Any]:
    words: list[Any] = []
    for name, value in fields.items():
        if value is not None:
            words += name, value if type(value) is str else msgspec.json.encode(value)
    return words
