"""The formats' media types, and what their parameters say about a file."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

import msgspec

from shoal.errors import MalformedBody, UnsupportedFormat, quoted

JSON = "application/json"
NDJSON = "application/x-ndjson"
CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
FEATHER = "application/vnd.apache.arrow.file"
PARQUET = "application/vnd.apache.parquet"
NPY = "application/x-npy"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
GEOJSON = "application/geo+json"
GPX = "application/gpx+xml"
ARFF = "text/x-arff"

ALIASES = {
    "application/ndjson": NDJSON,
    "application/jsonl": NDJSON,
    "application/jsonlines": NDJSON,
    "application/x-jsonlines": NDJSON,
    "application/csv": CSV,
    "text/tab-separated-values": CSV,
    "application/x-parquet": PARQUET,
    "application/vnd.geo+json": GEOJSON,
    "application/x-arff": ARFF,
    "text/arff": ARFF,
}
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
BOM = b"\xef\xbb\xbf"

_MAGIC = {
    b"PAR1": PARQUET,
    b"ARROW1": FEATHER,
    b"\xff\xff\xff\xff": ARROW,
    b"\x93NUMPY": NPY,
    b"PK\x03\x04": XLSX,
}
_MARKUP = {
    GPX: re.compile(rb"(?:\s|<\?.*?\?>|<!--.*?-->)*+<gpx[\s>]", re.DOTALL),
    ARFF: re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE),
}
_MARKED = {  # UTF-32's marks start as those of UTF-16 do, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    BOM: "utf-8",
}
_MARKS = tuple(_MARKED)
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}

Delimiter = Literal["comma", "semicolon", "tab", "pipe", "space"]
Decimal = Literal["point", "comma"]
Header = Literal["present", "absent"]
DateOrder = Literal["day_first", "month_first", "unix"]


class Hints(NamedTuple):
    """What a sender says of a file, as in `text/csv; decimal=comma`. None leaves it to the file."""

    delimiter: Delimiter | None = None
    decimal: Decimal | None = None
    header: Header | None = None
    dates: DateOrder | None = None
    charset: str | None = None
    sheet: str | None = None

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, content_type: str) -> "Hints":
        pairs = (part.partition("=") for part in content_type.lower().split(";")[1:])
        given = {name.strip(): unquote(value.strip(' "')) for name, _, value in pairs}
        try:
            return msgspec.convert([given.get(name) for name in cls._fields], cls)
        except msgspec.ValidationError:
            raise UnsupportedFormat(
                "Content-Type takes delimiter=comma|semicolon|tab|pipe|space, decimal=point|comma, "
                "header=present|absent and dates=day_first|month_first|unix."
            ) from None


def by_magic(head: bytes) -> str | None:
    """The binary format that starts with these bytes."""
    return next((kind for magic, kind in _MAGIC.items() if head.startswith(magic)), None)


def by_markup(head: bytes) -> str | None:
    """The text format that announces itself in these bytes."""
    head = head[: 1 << 16].removeprefix(BOM)
    return next((kind for kind, start in _MARKUP.items() if start.match(head)), None)


def encoding_of(head: bytes, charset: str | None) -> str:
    """The encoding that a byte order mark states, or else `charset`, or else UTF-8."""
    if head.startswith(_MARKS):
        return next(name for mark, name in _MARKED.items() if head.startswith(mark))
    if charset is None:
        return "utf-8"
    with suppress(LookupError, ValueError):
        if (name := codecs.lookup(charset).name) not in _NOT_CHARSETS and "a".encode(name):
            return name
    raise UnsupportedFormat(f"{quoted(charset)} is not a known charset, such as utf-8 or cp1252.")


def as_utf8(body: bytes, charset: str | None) -> bytes:
    if (encoding := encoding_of(body, charset)) == "utf-8":
        return body
    try:
        return body.decode(encoding).encode()
    except UnicodeError as error:
        raise MalformedBody(f"This is not {encoding} text ({error}).") from None


def is_json_batch(head: bytes) -> bool:
    """Whether these bytes start one array of points, and not a point on each line."""
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*[\[{\]]", head))


def count_lines(data: bytes) -> int:
    """The line ends in `data`, of any system."""
    ends = data.count(b"\n")
    return ends + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else ends


def text_of(data: bytes, first_line: int = 1) -> str:
    if len(data) > 3 and 3 * data[:100].count(0) > len(data[:100]):
        raise MalformedBody(
            f"This is not UTF-8 text, but perhaps UTF-16. {_say_charset('utf-16-le')}"
        )
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + count_lines(data[: error.start])
        raise MalformedBody(
            f"Line {line} is not UTF-8 text (it has the byte 0x{data[error.start]:02X}). "
            + _say_charset("cp1252")
        ) from None


def _say_charset(example: str) -> str:
    return (
        f"Save it as UTF-8, or say which encoding it has, as in --charset {example} "
        f"(charset={example} in Content-Type)."
    )
