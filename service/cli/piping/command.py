"""The options of `shoal pipe`."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Event, Thread
from types import ModuleType
from typing import Annotated, Any

from typer import Argument, Option

from service.cli.options import Stream, Url, connect, given, names, nested
from service.cli.output import USAGE, Failure, tell
from service.cli.piping.address import Address, parse
from service.cli.piping.ends import Sink
from shoal import DEFAULT_URL
from shoal.errors import StreamNotFound

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def pipe(
    stream: Stream,
    source: Annotated[
        str,
        Argument(
            envvar="SHOAL_PIPE_SOURCE",
            help="kafka://HOST/TOPIC, mqtt://HOST/TOPIC or redis://HOST/KEY; kafkas:// and so on "
            "for TLS.",
        ),
    ],
    to: Annotated[
        str | None,
        Option(
            envvar="SHOAL_PIPE_TO",
            metavar="SINK",
            help="Where labelled points go: a URL like the source's, a file, or - to print them.",
        ),
    ] = None,
    rejects: Annotated[
        str | None,
        Option(
            envvar="SHOAL_PIPE_REJECTS",
            metavar="SINK",
            help="Where bad messages go. Omitted: a file in ~/.local/state/shoal/rejects.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        Option(help="The consumer group, or MQTT's client id. Omitted: from the stream's name."),
    ] = None,
    key_field: Annotated[
        str | None,
        Option(metavar="NAME", help="Add each message's Kafka key or MQTT topic as this field."),
    ] = None,
    drain: Annotated[
        bool, Option("--drain", help="Stop once the source has no more messages.")
    ] = False,
    features: Annotated[
        str | None, Option(help="The fields to cluster on, separated by commas.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="Keep a stream for each value of this field.")
    ] = None,
    more: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, such as half_life=15m."),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Feed a stream from Kafka, MQTT or Redis Streams, until it is stopped.

    --features, --by and --set are the settings of a new stream. For one that exists, they must
    agree with its own.
    """
    from service.cli.piping.files import DefaultRejects, FileSink
    from service.cli.piping.pipe import Pipe

    settings = given({"features": names(features), "by": by}) | nested(more, "--set")
    origin = parse(source, "The source")
    labels_to, rejects_to = _target(to, "--to", origin), _target(rejects, "--rejects", origin)
    with ExitStack() as stack:

        def opened(target: Address | Path) -> Sink:
            if isinstance(target, Address):
                sink: Sink = _module(target).Sink(target)
                return stack.enter_context(closing(sink))
            (file := FileSink(target)).write([])  # so that a wrong path ends the pipe at once
            return file

        stop = stack.enter_context(_stop_on_signals())
        points = stack.enter_context(connect(url, retry_for=0)).stream(stream)
        with suppress(StreamNotFound):
            points.describe()  # so that a wrong server, key or name ends the pipe at once
        sink = opened(labels_to) if labels_to else None
        aside = opened(rejects_to) if rejects_to else DefaultRejects(stream)
        messages = stack.enter_context(closing(_module(origin).Source(origin, stream, group)))
        if settings:
            points.create(**settings)
        tell(f"Piping {origin} into {stream}. Bad messages go to {rejects_to or aside}.")
        running = Pipe(points, messages, sink, aside, key_field, stop)
        try:
            running.run(drain)
        finally:
            tell(running.summary())


def _target(text: str | None, option: str, origin: Address) -> Address | Path | None:
    if not text:
        return None
    if ":/" not in text and "@" not in text:
        return Path(text)
    address = parse(text, option)
    same_broker = address.broker == origin.broker and set(address.hosts) & set(origin.hosts)
    if same_broker and _module(origin).reads(origin, address):
        raise Failure(f"The pipe would read again what it writes to {option}.", USAGE)
    return address


def _module(address: Address) -> ModuleType:
    """A broker's `Source`, `Sink` and `reads`."""
    try:
        return import_module(f"service.cli.piping.brokers.{address.broker}")
    except ModuleNotFoundError as error:
        raise Failure(
            f"{address.broker}:// needs the package {error.name}. In Shoal's folder, run "
            f"pip install '.[{address.broker}]'."
        ) from None


@contextmanager
def _stop_on_signals() -> Iterator[Event]:
    """The first signal asks for a clean stop, and a second ends the process."""
    stop = Event()

    def ask(*_: Any) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        Thread(target=stop.set).start()  # this thread may have been holding the event's lock

    before = {number: signal.signal(number, ask) for number in _SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
