"""Kafka. A batch is a run of one partition, and the group's commit records it.

Before a batch is handed over, its first offset is committed with "shoal PRODUCER LAST" as the
metadata. Kafka refuses that commit from a member that has lost the partition. Afterwards the next
offset is committed with "shoal PRODUCER". A message's number is its offset.
"""

import re
import secrets
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from service.cli.output import FAILED, UNREACHABLE, USAGE, Failure, tell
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

Client = TypeVar("Client", Consumer, Producer)

_ROUND = 5 * ROWS  # messages, over all partitions
_NOTE = re.compile(r"shoal (\S+)(?: (\d+))?")
_FILES = {"ca": "ssl.ca.location", "cert": "ssl.certificate.location", "key": "ssl.key.location"}
_DENIED = {
    KafkaError._AUTHENTICATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}
_MISCONFIGURED = {
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_GROUP_ID,
    KafkaError.INVALID_SESSION_TIMEOUT,
}


def reads(source: Address, sink: Address) -> bool:
    return sink.topic in source.topic.split(",")


class _End(Generic[Client]):
    def __init__(
        self, address: Address, kind: type[Client], defaults: dict[str, Any], fixed: dict[str, Any]
    ) -> None:
        """The URL's options are librdkafka's, and replace `defaults`."""
        self._address = address
        self._errors: dict[int, KafkaError] = {}
        if taken := sorted(fixed.keys() & address.options.keys()):
            hint = ", from --group" * (taken[0] == "group.id")
            raise address.failure(f"the pipe sets {taken[0]} itself{hint}", USAGE)
        config = {"client.id": "shoal", "log_level": 2, **_access(address), **defaults}
        config |= address.options | fixed | {"error_cb": self._note}
        try:
            self._client: Client = kind(config)
        except KafkaException as error:
            raise address.failure(error.args[0].str(), USAGE) from None
        try:
            for topic in address.topic.split(","):
                self._check(topic)
        except Failure:
            self.close()
            raise

    def _check(self, topic: str) -> None:
        try:
            error = self._client.list_topics(topic, CONNECT_SECONDS).topics[topic].error
        except KafkaException as failed:
            self._client.poll(0)  # which tells of the cause
            code = UNREACHABLE if _DENIED.isdisjoint(self._errors) else FAILED
            raise self._address.failure(failed.args[0].str(), code) from None
        if error and error.code() != KafkaError.LEADER_NOT_AVAILABLE:  # as when it is just made
            raise self._address.failure(error.str())

    def _note(self, error: KafkaError) -> None:
        """librdkafka mends most things itself."""
        self._errors[error.code()] = error
        self._address.warn(error.str(), kind=error.name())

    def _raise_lasting(self) -> None:
        while self._errors:
            code, error = self._errors.popitem()
            if error.fatal() or code in _DENIED | _MISCONFIGURED:
                raise self._address.failure(error.str())

    def close(self) -> None:
        raise NotImplementedError


def _access(address: Address) -> dict[str, Any]:
    config = {_FILES[name]: path for name, path in address.files.items()}
    protocol = "ssl" if address.tls else "plaintext"
    if address.user:
        protocol = f"sasl_{protocol}"
        config |= {"sasl.username": address.user, "sasl.password": address.password or ""}
        if "sasl.mechanisms" not in address.options:
            config["sasl.mechanism"] = "PLAIN"
    if address.tls and "ssl" not in address.options.get("security.protocol", "ssl").lower():
        raise address.failure("security.protocol would turn TLS off", USAGE)
    return config | {"bootstrap.servers": address.servers, "security.protocol": protocol}


@dataclass
class _Partition:
    topic: str
    number: int
    producer: str | None = None  # None until the group's commit has been read
    last: int | None = None  # the offset that ends the batch in hand
    polled: int = -1
    at_end: bool = False
    messages: list[Message] = field(default_factory=list)

    def at(self, offset: int, *note: int) -> TopicPartition:
        metadata = " ".join(map(str, ["shoal", self.producer, *note]))
        return TopicPartition(self.topic, self.number, offset, metadata)

    def batch(self) -> list[Message]:
        """The batch in hand, once it has all come. Otherwise, a new one."""
        if self.last is not None:
            if self.polled < self.last and not self.at_end:
                return []
            if count := bisect_right(self.messages, self.last, key=lambda m: m.number):
                return self.messages[:count]
        messages = self.messages[:ROWS]
        self.last = messages[-1].number if messages else None
        return messages

    def begin_anew(self) -> None:
        """A new producer, under which no offset counts as stored."""
        self.producer, self.last = secrets.token_urlsafe(16), None


class Source(_End[Consumer]):
    def __init__(self, address: Address, stream: str, group: str | None) -> None:
        defaults = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
        if address.options.get("group.protocol") != "consumer":  # under which the broker sets it
            defaults["session.timeout.ms"] = 10_000
        fixed = {"group.id": group or f"shoal-{stream}", "enable.auto.commit": False}
        super().__init__(address, Consumer, defaults, fixed | {"enable.partition.eof": True})
        self.drained = False
        self._partitions: dict[tuple[str | None, int | None], _Partition] = {}
        self._joined = False
        self._client.subscribe(address.topic.split(","), self._assign, self._revoke, self._revoke)

    def waiting(self) -> int:
        self._poll()
        return sum(len(partition.messages) for partition in self._partitions.values())

    def take(self) -> list[Batch]:
        self._poll()
        partitions = list(self._partitions.values())
        if unread := [partition for partition in partitions if partition.producer is None]:
            self._read_commits(unread)
        ready = [(p, messages) for p in partitions if (messages := p.batch())]
        self.drained = self.drained and not ready
        self._commit([p.at(messages[0].number, messages[-1].number) for p, messages in ready])
        return [Batch(str(partition.producer), messages) for partition, messages in ready]

    def finish(self, batches: Sequence[Batch]) -> None:
        by_producer = {partition.producer: partition for partition in self._partitions.values()}
        offsets = []
        for producer, messages in batches:
            partition = by_producer[producer]
            del partition.messages[: len(messages)]
            partition.last = None
            offsets.append(partition.at(messages[-1].number + 1))
        try:
            self._commit(offsets)
        except Outage as error:  # the next commit covers it, or the next owner finds it stored
            tell(str(error))

    def close(self) -> None:
        self._client.close()

    def _assign(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._joined = True
        for p in partitions:
            self._partitions[p.topic, p.partition] = _Partition(p.topic, p.partition)

    def _revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._joined = False
        for p in partitions:
            self._partitions.pop((p.topic, p.partition), None)

    def _poll(self) -> None:
        """One at a time, since `consume` does not say which messages came before a rebalance."""
        held = [m for partition in self._partitions.values() for m in partition.messages]
        count, size = len(held), sum(len(message.payload) for message in held)
        wait = 0 if held else WAIT_SECONDS
        while (polled := self._client.poll(wait)) is not None:
            wait = 0
            partition = self._partitions.get((polled.topic(), polled.partition()))
            if (error := polled.error()) and error.code() != KafkaError._PARTITION_EOF:
                self._note(error)
                break
            if partition is None:
                continue
            partition.at_end = bool(error)
            if error:
                continue
            if (offset := polled.offset() or 0) <= partition.polled:
                self._rewound(partition)
                partition.messages.clear()
            partition.polled = offset
            if (payload := polled.value()) is not None:  # and not a tombstone
                place = f"{partition.topic}/{partition.number}/{offset}"
                partition.messages.append(Message(offset, place, polled.key(), payload))
                count, size = count + 1, size + len(payload)
            if count >= _ROUND or size >= BATCH_BYTES:
                break
        self.drained = self._joined and all(p.at_end for p in self._partitions.values())
        self._raise_lasting()

    def _read_commits(self, partitions: list[_Partition]) -> None:
        asked = [TopicPartition(partition.topic, partition.number) for partition in partitions]
        with self._asking():
            commits = _checked(self._client.committed(asked, CONNECT_SECONDS))
        for commit in commits:
            partition = self._partitions[commit.topic, commit.partition]
            if not (note := _NOTE.fullmatch(commit.metadata or "")):
                partition.begin_anew()
            elif partition.messages and partition.messages[0].number < commit.offset:
                self._rewound(partition)
            else:
                partition.producer, partition.last = note[1], int(note[2]) if note[2] else None
                partition.polled = max(partition.polled, commit.offset - 1)

    def _rewound(self, partition: _Partition) -> None:
        self._address.warn(
            f"the offsets of partition {partition.number} went back, as when a topic is made "
            "anew. Its messages are taken as new"
        )
        partition.begin_anew()

    def _commit(self, offsets: list[TopicPartition]) -> None:
        if offsets:
            with self._asking():
                _checked(self._client.commit(offsets=offsets, asynchronous=False))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failed:
            self._errors[failed.args[0].code()] = failed.args[0]
            self._raise_lasting()
            raise Outage(self._address.about(failed.args[0].str())) from None


def _checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
    return partitions


class Sink(_End[Producer]):
    def __init__(self, address: Address) -> None:
        if "," in address.topic:
            raise address.failure("name one topic to write to", USAGE)
        defaults = {"enable.idempotence": True, "partitioner": "murmur2_random"}  # as Java's
        super().__init__(address, Producer, defaults, {"message.timeout.ms": 0})
        self._lost: KafkaError | None = None

    def write(self, outputs: Sequence[Output]) -> None:
        for key, fields in outputs:
            value = msgspec.json.encode(fields)
            try:
                self._client.produce(self._address.topic, value, key, on_delivery=self._delivered)
            except KafkaException as failed:
                self._delivered(failed.args[0], None)
            except BufferError:
                self._client.flush(WAIT_SECONDS)
                raise Outage(self._address.about("the producer's queue is full")) from None

    def written(self) -> bool:
        left = self._client.flush(WAIT_SECONDS)
        self._raise_lasting()
        if self._lost:
            raise self._address.failure(self._lost.str())
        return not left

    def close(self) -> None:
        self._client.purge()

    def _delivered(self, error: KafkaError | None, _: object) -> None:
        if error and error.code() == KafkaError.MSG_SIZE_TOO_LARGE:  # and so it would be for ever
            self._address.warn("a message is too large for this topic, and was not written")
        elif error:
            self._lost = error
