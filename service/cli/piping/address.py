"""A broker's URL, and messages about that broker which keep its secrets."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from service.cli.output import FAILED, USAGE, Failure, tell

# Not urlsplit: Kafka lists several hosts, and MQTT's wildcards are + and #.
_URL = re.compile(
    r"(?P<broker>kafka|mqtt|redis)(?P<tls>s?)://(?:(?P<user>[^:/?]*)(?::(?P<password>[^/?]*))?@)?"
    r"(?P<hosts>[^/?@]+)/(?P<topic>[^?@]+)(?:\?(?P<query>[^@]*))?"
)
_HOST = re.compile(r"(?:([\w-]{1,63}(?:\.[\w-]{1,63})*\.?)|\[([\da-fA-F:.]+)\])(?::(\d{1,5}))?")
_PORTS = {"kafka": (9092, 9093), "mqtt": (1883, 8883), "redis": (6379, 6379)}  # plain, TLS
_FILES = ("ca", "cert", "key")
_SECRET = re.compile(r"password|secret|passphrase|\.pem$|\.config$")
_QUIET_SECONDS = 60


@dataclass(repr=False)
class Address:
    broker: str
    tls: bool
    hosts: list[tuple[str, int]]
    topic: str
    user: str | None
    password: str | None
    files: dict[str, str]  # for TLS
    options: dict[str, str]
    _told: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.broker}{'s' * self.tls}://{self.servers}/{self.topic}"

    @property
    def servers(self) -> str:
        return ",".join(f"[{h}]:{port}" if ":" in h else f"{h}:{port}" for h, port in self.hosts)

    def about(self, cause: object) -> str:
        """A library's words, which may quote what it was given."""
        text = str(cause).rstrip(".")
        secrets = [self.password, *(v for k, v in self.options.items() if _SECRET.search(k))]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return f"{self}: {text}."

    def failure(self, cause: object, code: int = FAILED) -> Failure:
        return Failure(self.about(cause), code)

    def warn(self, cause: object, kind: object = None) -> None:
        """Tell of trouble, but of each kind only once a minute."""
        kind, now = str(kind or cause), time.monotonic()
        if now >= self._told.get(kind, now):
            self._told[kind] = now + _QUIET_SECONDS
            tell(self.about(cause))

    def allow(self, options: Collection[str]) -> None:
        if len(self.hosts) > 1:
            raise self.failure("name one host", USAGE)
        if self.options.keys() - options:
            raise self.failure(f"its options are {', '.join([*options, *_FILES])}", USAGE)


def parse(url: str, role: str) -> Address:
    found = _URL.fullmatch(url.strip())
    hosts = [_HOST.fullmatch(host) for host in found["hosts"].split(",")] if found else []
    if not found or not all(host and int(host[3] or 0) < 1 << 16 for host in hosts):
        raise Failure(  # without the URL, of which any part may be a password
            f"{role} must be like kafka://host:9092/topic, mqtt://user:password@host/topic or "
            "redis://host/key, or kafkas://, mqtts:// or rediss:// for TLS. Percent-encode any "
            "/ ? or @ in a password, and any @ after the host.",
            USAGE,
        )
    pairs = [pair.partition("=") for pair in (found["query"] or "").split("&") if pair]
    options = {unquote(name): unquote(value) for name, _, value in pairs}
    port = _PORTS[found["broker"]][tls := bool(found["tls"])]
    address = Address(
        found["broker"],
        tls,
        [(host[1] or host[2], int(host[3] or port)) for host in hosts if host],
        unquote(found["topic"]),
        unquote(found["user"] or "") or None,
        unquote(found["password"] or "") or None,
        {name: options.pop(name) for name in _FILES if name in options},
        options,
    )
    if address.files and not tls:
        raise address.failure(f"ca, cert and key need {address.broker}s://", USAGE)
    for name, path in address.files.items():
        if not Path(path).is_file():
            raise address.failure(f"the option {name} names no file", USAGE)
    return address
