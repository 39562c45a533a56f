"""MQTT, at QoS 1 in a lasting session. A message is acknowledged once it is stored.

Messages have no offsets, so one that the broker delivers again cannot be told from a new one.
"""

import hashlib
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from threading import Condition
from typing import Any

import msgspec
from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from service.cli.output import UNREACHABLE, USAGE, Failure
from service.cli.piping.address import Address
from service.cli.piping.ends import (
    BATCH_BYTES,
    CONNECT_SECONDS,
    ROWS,
    WAIT_SECONDS,
    Batch,
    Message,
    Output,
)
from shoal import limits

HELD = 50 * ROWS  # QoS 0 has no flow control, so such messages are dropped beyond this many
HELD_BYTES = 128 * limits.MIB
_IN_FLIGHT = 2 * ROWS  # unacknowledged messages: one batch gathers while another is stored
_PACKET_BYTES = 256 * limits.MIB  # the most that MQTT allows, unless the broker names less
_HEADER_BYTES = 10  # of a packet, besides its topic
_SESSION_SECONDS = 7 * 86_400
_PASSING = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")


def reads(source: Address, sink: Address) -> bool:
    shared = source.topic.startswith("$share/")
    return topic_matches_sub(source.topic.split("/", 2)[-1] if shared else source.topic, sink.topic)


class _End:
    """paho's thread connects again by itself, and makes the `_on` calls."""

    def __init__(self, address: Address, name: str, lasting: bool) -> None:
        address.allow(["version"])
        if (version := address.options.get("version", "5")) not in ("5", "3.1.1"):
            raise address.failure("version is 5 or 3.1.1", USAGE)
        self._address, self._is_5 = address, version == "5"
        self._changed = Condition()
        self._ready = self._closing = False
        self._failure: Failure | None = None
        session: dict[str, Any] = {}
        if self._is_5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = _SESSION_SECONDS * lasting
            properties.ReceiveMaximum = _IN_FLIGHT
            session = {"clean_start": not lasting, "properties": properties}
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if self._is_5 else not lasting,
            protocol=MQTTv5 if self._is_5 else MQTTv311,
            manual_ack=True,
        )
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        self._listen(client)
        client.reconnect_delay_set(1, 5)
        client.username_pw_set(address.user, address.password)
        try:
            if address.tls:
                client.tls_set(*map(address.files.get, ("ca", "cert", "key")))  # type: ignore[arg-type]
            client.connect(*address.hosts[0], keepalive=30, **session)
        except (OSError, ValueError) as error:
            raise address.failure(error, UNREACHABLE) from None
        client.loop_start()
        try:
            if not self._wait(lambda: self._ready, CONNECT_SECONDS):
                raise address.failure(f"no answer in MQTT {version}", UNREACHABLE)
        except Failure:
            _End.close(self)
            raise

    def _listen(self, client: Client) -> None:
        raise NotImplementedError

    def _connected(self) -> None:
        self._ready = True

    def _wait(self, condition: Callable[[], object], seconds: float = WAIT_SECONDS) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or condition(), seconds)
            if self._failure:
                raise self._failure
            return bool(condition())

    def _refused(self, what: str, reason: ReasonCode) -> None:
        hint = ". Add ?version=3.1.1" if "protocol version" in str(reason) and self._is_5 else ""
        self._failure = self._address.failure(f"the broker refused {what} ({reason}){hint}")

    def _on_connect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, about: Any) -> None:
        with self._changed:
            if not reason.is_failure:
                self._packet_bytes = getattr(about, "MaximumPacketSize", _PACKET_BYTES)
                self._connected()
            elif str(reason) not in _PASSING:
                self._refused("the connection", reason)
            self._changed.notify_all()

    def _on_disconnect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if self._ready and not self._closing:
            self._address.warn(f"the connection ended ({reason}). Trying again until it works")

    def close(self) -> None:
        self._closing = True
        self._client.disconnect()
        self._client.loop_stop()


class Source(_End):
    def __init__(self, address: Address, stream: str, group: str | None) -> None:
        self.drained = False
        self._held: deque[MQTTMessage] = deque()
        self._taken: list[MQTTMessage] = []
        self._bytes = self._number = self._dropped = 0
        self._producer = secrets.token_urlsafe(16)
        self._flushed = False
        # A session keeps its subscriptions, so each topic has its own.
        topic = hashlib.sha256(address.topic.encode()).hexdigest()[:8]
        super().__init__(address, group or f"shoal-{stream}-{topic}", lasting=True)

    def waiting(self) -> int:
        self.drained = not self._wait(lambda: self._held) and self._client.is_connected()
        return len(self._held)

    def take(self) -> list[Batch]:
        self.waiting()
        messages, size = list[Message](), 0
        with self._changed:
            while self._held and len(messages) < ROWS and size < BATCH_BYTES:
                self._taken.append(message := self._held.popleft())
                self._number, size = self._number + 1, size + len(message.payload)
                topic, payload = message.topic, bytes(message.payload)
                place = f"{topic}/{self._producer[:8]}-{self._number}"
                messages.append(Message(self._number, place, topic.encode(), payload))
            self._bytes -= size
        return [Batch(self._producer, messages)] if messages else []

    def finish(self, batches: Sequence[Batch]) -> None:
        with self._changed:
            for message in self._taken:
                self._client.ack(message.mid, message.qos)
            self._taken.clear()

    def close(self) -> None:
        # A socket that closes with unread messages is reset, and the broker may then drop the last
        # acknowledgements. An answer to a later packet shows that it has read them.
        if self._client.is_connected() and not self._failure:
            self._client.unsubscribe(f"shoal/{self._producer}")
            self._wait(lambda: self._flushed, CONNECT_SECONDS / 2)
        super().close()
        if lost := self._dropped + sum(not message.qos for message in self._held):
            self._address.warn(f"{lost:,} messages of QoS 0 were dropped in all")

    def _listen(self, client: Client) -> None:
        client.on_subscribe, client.on_unsubscribe = self._on_subscribe, self._on_unsubscribe
        client.on_message = self._on_message

    def _connected(self) -> None:
        options = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        try:
            self._client.subscribe((self._address.topic, options if self._is_5 else 1))  # type: ignore[arg-type]
        except ValueError as error:
            self._failure = self._address.failure(error, USAGE)

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        with self._changed:
            if reasons[0].is_failure:
                self._refused("the subscription", reasons[0])
            elif reasons[0].value == 0:
                self._address.warn("the broker grants only QoS 0, so messages can be lost")
            self._ready = True
            self._changed.notify_all()

    def _on_unsubscribe(self, *_: Any) -> None:
        with self._changed:
            self._flushed = True
            self._changed.notify_all()

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.retain:  # an old message, which MQTT 3.1.1 sends at each subscription
            message.payload = b"[]"
        with self._changed:
            if message.qos or (len(self._held) < HELD and self._bytes < HELD_BYTES):
                self._held.append(message)
                self._bytes += len(message.payload)
                self._changed.notify_all()
            else:
                self._dropped += 1
                self._address.warn("the pipe is behind, and is dropping messages of QoS 0")

    def _on_disconnect(self, *arguments: Any) -> None:
        """The broker will deliver again what was not acknowledged, perhaps under other ids."""
        with self._changed:
            self._taken.clear()
            self._held = deque(message for message in self._held if not message.qos)
            self._bytes = sum(len(message.payload) for message in self._held)
        super()._on_disconnect(*arguments)


class Sink(_End):
    def __init__(self, address: Address) -> None:
        if "+" in address.topic or "#" in address.topic:
            raise address.failure("a topic to write to has no wildcard", USAGE)
        self._unacknowledged = 0
        super().__init__(address, f"shoal-{secrets.token_hex(8)}", lasting=False)

    def write(self, outputs: Sequence[Output]) -> None:
        room = self._packet_bytes - _HEADER_BYTES - len(self._address.topic.encode())
        for output in outputs:
            if len(payload := msgspec.json.encode(output.fields)) > room:
                self._address.warn("a message is too large for this broker, and was not written")
                continue
            with self._changed:
                self._unacknowledged += 1
            # paho keeps each, and sends it again on a new connection.
            self._client.publish(self._address.topic, payload, qos=1)

    def written(self) -> bool:
        return self._wait(lambda: not self._unacknowledged)

    def _listen(self, client: Client) -> None:
        client.on_publish = self._on_publish

    def _on_publish(self, _: Client, __: Any, ___: int, reason: ReasonCode, ____: Any) -> None:
        with self._changed:
            self._unacknowledged -= 1
            if reason.is_failure:
                self._refused("a message", reason)
            if reason.is_failure or not self._unacknowledged:
                self._changed.notify_all()
