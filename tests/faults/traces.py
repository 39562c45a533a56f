"""Searching the raw bytes of a store, without Shoal's own code."""

import base64
import struct
from pathlib import Path

import redis


def raw_folder(folder):
    return b"".join(path.read_bytes() for path in sorted(Path(folder).iterdir()))


def raw_redis(*urls):
    """Every key as Redis would save it, which includes what a stream has only marked as deleted."""
    dumps = []
    for url in urls:
        with redis.Redis.from_url(url) as client:
            client.config_set("rdbcompression", "no")
            dumps += [key + (client.dump(key) or b"") for key in client.scan_iter()]
    return b"".join(dumps)


def raw_store(config):
    url = config.redis_url
    return raw_redis(url.get_secret_value()) if url else raw_folder(config.data_dir)


def spellings(value):
    """A number is sought without its last byte, so rounding cannot hide it, and as text too."""
    if isinstance(value, str):
        return [value.encode()]
    exact = struct.pack("<d", value)
    encoded = [base64.b64encode(exact[skip : skip + 6]) for skip in range(3)]
    return [exact[1:], exact[::-1][:-1], repr(float(value)).encode()[:-2], *encoded]


def traces(raw, values):
    """Those of the texts and numbers that are in the bytes."""
    return [value for value in values if any(form in raw for form in spellings(value))]
