"""The formats' media types, and what their parameters say about a file."""

import re
from typing import Literal, NamedTuple

import msgspec

from shoal.errors import MalformedBody, UnsupportedFormat

JSON = "application/json"
NDJSON = "application/x-ndjson"
CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
FEATHER = "application/vnd.apache.arrow.file"
PARQUET = "application/vnd.apache.parquet"
NPY = "application/x-npy"

ALIASES = {
    "application/ndjson": NDJSON,
    "application/jsonl": NDJSON,
    "application/jsonlines": NDJSON,
    "application/x-jsonlines": NDJSON,
    "application/csv": CSV,
    "text/tab-separated-values": CSV,
    "application/x-parquet": PARQUET,
}
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
BOM = b"\xef\xbb\xbf"

_MAGIC = {b"PAR1": PARQUET, b"ARROW1": FEATHER, b"\xff\xff\xff\xff": ARROW, b"\x93NUMPY": NPY}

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

    @classmethod
    def of(cls, content_type: str) -> "Hints":
        pairs = (part.partition("=") for part in content_type.lower().split(";")[1:])
        given = {name.strip(): value.strip(' "') for name, _, value in pairs}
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


def is_json_batch(head: bytes) -> bool:
    """Whether these bytes start one array of points, and not a point on each line."""
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*[\[{\]]", head))


def count_lines(data: bytes) -> int:
    """The line ends in `data`, of any system."""
    ends = data.count(b"\n")
    return ends + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else ends


def text_of(data: bytes, first_line: int = 1) -> str:
    if len(data) > 3 and 3 * data[:100].count(0) > len(data[:100]):
        raise MalformedBody("This is not UTF-8 text, but perhaps UTF-16. Save it as UTF-8.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + count_lines(data[: error.start])
        raise MalformedBody(
            f"Line {line} is not UTF-8 text (it has the byte 0x{data[error.start]:02X}). Save the "
            'file as UTF-8; in a spreadsheet that is "CSV UTF-8".'
        ) from None
