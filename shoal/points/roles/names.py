"""The words that people put in the names of keys, codes, dates and counts."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_KEY_ENDINGS = _set("key pk no nr num number nummer numero número ref serial")
_ROW_NUMBERS = _set("# n° index idx row rownum rowname rownames obs sno srno")
_CODES = _set(
    "code codigo código zip zipcode postcode postalcode pincode plz postleitzahl cep fips phone "
    "telephone telefon tel fax msisdn imei isbn ean upc gtin barcode sku ssn iban mmsi port pid "
    "status type category class gender sex"
)
_THINGS = _set(
    "user customer client account order invoice ticket product item store shop device sensor "
    "machine station session patient subject employee"
)
_GLUED_KEY = re.compile(rf"({'|'.join(sorted(_THINGS))})(no|nr|num|number|key)|.{{3,}}nummer")
_ENDS_LIKE_ID = re.compile(
    r".*(acid|oid|paid|valid|liquid|solid|lipid|fluid|humid|rapid|hybrid|covid|grid|pyramid|amid)"
    r"|.?.id|(max|min|ask|best|open|high|low)(bid|mid)|(turb|morb|orch|aph|madr|chlor|cer|sk)id"
)
_CALENDAR = {
    word: span
    for words, span in {
        "year yr jahr année annee año ano anno": (1800, 2200),
        "quarter qtr quartal season": (0, 4),
        "month mnth monat mois mes": (0, 12),
        "week woche kw weekofyear": (0, 53),
        "day tag jour dia weekday dow doy dayofweek dayofmonth dayofyear wochentag": (0, 366),
        "hour stunde heure hora": (0, 24),
        "minute": (0, 59),
    }.items()
    for word in words.split()
}
_DATES = _set("date datetime timestamp datum fecha zeitstempel zeitpunkt epoch unixtime")
_MOMENTS = _DATES | _set(
    "time ts t dt at when zeit utc unix created updated modified reported recorded seen login "
    "start started end ended expires expiry due"
)
_BIRTHS = _set("birth birthday birthdate born dob built geburtsdatum")
_OTHER_DATES = _BIRTHS | _set("due deadline expires expiry expiration until valid to end")
_QUANTITIES = _set(
    "n num number count counts cnt qty quantity total sum avg mean per anzahl amount size bytes "
    "price cost value revenue sales population volume age years days hours orders visits items "
    "purchases clicks calls rooms bedrooms bathrooms children frequency rate ratio share percent"
)


@lru_cache(maxsize=1 << 14)
def words(name: str) -> tuple[str, ...]:
    """ "CustomerID (old)" has the words customer and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    found = re.findall(r"[^\W\d_]+°?|#", re.sub(r"(?<=.)[(\[].*", "", spaced).casefold())
    return tuple(found) or ("",)


def is_id(name: str) -> bool:
    """userId, ID_client: a key whatever it holds."""
    first, last = words(name)[0], words(name)[-1]
    return last in ("id", "uuid", "guid") or (first == "id" and len(words(name)) > 1)


def is_key(name: str) -> bool:
    """bikeid, InvoiceNo, Nr, customer: a key, unless it holds fractions."""
    found = words(name)
    if is_id(name) or (len(found) == 1 and found[0] in _ROW_NUMBERS | _THINGS):
        return True
    if found[-1].endswith("id"):
        return not _ENDS_LIKE_ID.fullmatch(found[-1])
    is_numbered = found[-1] in _KEY_ENDINGS or bool(_GLUED_KEY.fullmatch(found[-1]))
    return is_numbered and not _QUANTITIES.intersection(found[:-1])


def is_code(name: str) -> bool:
    found = words(name)
    return (found[-1] in _CODES or found[0] in ("zip", "postal")) and not is_quantity(name)


def is_flag(name: str) -> bool:
    return words(name)[0] in ("is", "has") or words(name)[-1] == "flag"


def is_quantity(name: str) -> bool:
    return bool(_QUANTITIES.intersection(words(name)))


def calendar_span(name: str) -> tuple[int, int] | None:
    """The values that order_year or day_of_week can have. A year of birth measures an age."""
    found = words(name)
    if is_quantity(name) or _BIRTHS.intersection(found) or "last" in found:
        return None
    word = found[0] if found[1:2] == ("of",) or found[0] in ("year", "yr") else found[-1]
    return _CALENDAR.get(word)


def is_date(name: str) -> bool:
    found = words(name)
    return found[0] in _DATES or found[-1] in _DATES


def may_be_moment(name: str) -> bool:
    return is_date(name) or bool(_MOMENTS.intersection(words(name)))


def is_other_date(name: str) -> bool:
    """A birthday or a due date does not say when a point happened."""
    return bool(_OTHER_DATES.intersection(words(name)))


def is_embedding(name: str) -> bool:
    return any(word == "emb" or word.startswith("embed") for word in words(name))
