"""Sends a stream's waiting messages in order, under a lease that keeps other replicas from it."""

import logging
import time
from collections.abc import Callable

import msgspec

from service import metrics
from service.alerts.messages import Message, Progress, backlog, start_of
from service.alerts.roster import Roster
from service.alerts.spool import Spool
from service.alerts.webhook import Webhook
from service.stores.base import Ref
from service.stores.records.base import Records
from service.streams.live import LiveStream

log = logging.getLogger("shoal.alerts")

TURN_SECONDS = 1.0  # after which a stream lets the next one send

_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


class Delivery(msgspec.Struct, frozen=True):
    """What the store knows of a stream's alerts."""

    sent: Progress
    holder: str = ""  # the server that is sending, for as long as it is alive
    since: float = 0.0  # when messages began to wait


class NotYet(Exception):
    """Another server is sending this stream's messages, or it is still a draft."""


class Courier:
    def __init__(self, records: Records, roster: Roster, webhook: Webhook) -> None:
        self._records, self._roster, self._webhook = records, roster, webhook
        self.spool = Spool(records)

    async def begin(self, ref: Ref, start: Progress) -> Delivery:
        """The stream's record, which is made at `start` if it has none."""
        stored = await self._records.swap_delivery(ref, b"", _encode(Delivery(start)))
        return msgspec.json.decode(stored, type=Delivery)

    async def turn(self, stream: LiveStream, report: Callable[[int, float], None]) -> Progress:
        """Send for a while, and return how far that got. Raises NotYet or Undelivered.

        `report` is told how many messages this server has yet to send, and since when.
        """
        ref, me = stream.ref, self._roster.me
        record = await self.begin(ref, await stream.view(start_of))
        if record.holder not in ("", me) and await self._roster.alive(record.holder):
            report(0, 0)
            raise NotYet
        await stream.catch_up()  # with whatever the last holder had seen
        sent, messages, count = await backlog(stream, record.sent, self.spool)
        report(count, since := record.since or time.time())
        if (leased := Delivery(sent, me, since) if messages else Delivery(sent)) != record:
            record = await self._swap(ref, record, leased)
        ends = time.monotonic() + TURN_SECONDS
        for message in messages:
            await self._webhook.post(message.id, _encode(message.body))
            count -= _count(message, record.sent)
            after = Delivery(message.reaches, me, since) if count > 0 else Delivery(message.reaches)
            before, record = record.sent, await self._swap(ref, record, after)
            await self.spool.release(ref, before.counts, after.sent.counts)
            report(count, since)
            if time.monotonic() > ends:
                break
        return record.sent

    async def _swap(self, ref: Ref, old: Delivery, new: Delivery) -> Delivery:
        if await self._records.swap_delivery(ref, _encode(old), _encode(new)) != _encode(new):
            raise NotYet
        return new


def _count(message: Message, before: Progress) -> int:
    """How many messages this one has settled."""
    metrics.WEBHOOKS.labels("delivered").inc()
    if message.body["type"] != "dropped":
        return 1
    lost = sum(message.reaches) - sum(before)
    metrics.WEBHOOKS.labels("dropped").inc(lost)
    log.warning(
        "%d alerts were no longer kept when the webhook could take them",
        lost,
        extra={"stream": message.body["stream"]},
    )
    return lost
