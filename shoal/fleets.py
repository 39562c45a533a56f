"""The name of the stream that a fleet keeps for each value of its field."""

import hashlib
import math
import re
import unicodedata
from numbers import Integral, Real

NAME_LENGTH = 128
_ILLEGAL = re.compile(r"[^A-Za-z0-9_.:@-]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


def member_name(fleet: str, value: object) -> str:
    """FLEET:VALUE. Raises ValueError, whose text follows the name of the field.

    A value has one name in every format, so 7, 7.0, "7" and "7.0" are one, and "007" is another.
    Text that a name cannot hold becomes what it can hold of it, and a hash.

    >>> [member_name("pumps", value) for value in (7.0, "007", "Hall 3/a", "Köln")]
    ['pumps:7', 'pumps:007', 'pumps:Hall_3_a-78da97c33a09', 'pumps:Koln-430b4fc55e4e']
    """
    text, room = _as_text(value), NAME_LENGTH - len(fleet) - 1
    if len(text) > room or _ILLEGAL.search(text):
        text = unicodedata.normalize("NFC", text)  # an accent may be a character of its own
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text[:room]))
        text = f"{_ILLEGAL.sub('_', plain)[: room - len(digest) - 1]}-{digest}"
    return f"{fleet}:{text}"


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real) and math.isfinite(number := float(value)):
        return str(int(number)) if number.is_integer() else repr(number)
    if isinstance(value, str) and (text := value.strip()):
        return text.rstrip("0").rstrip(".") if _DECIMAL.fullmatch(text) else text
    if value is None or isinstance(value, str) or value != value:
        raise ValueError("is missing or blank, and it says which stream the point goes to")
    raise ValueError("says which stream the point goes to, so it must be text or a finite number")
