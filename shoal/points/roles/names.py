"""The words that people put in the names of keys, codes, dates and counts."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NUMBERS = _set("# n° no nr nro num number nummer numer numero número numéro номер")
_KEY_ENDINGS = _NUMBERS | _set("key pk ref serial matricule matricula matrícula matricola")
_ROW_NUMBERS = _set("index idx row rownum rowname rownames obs sno srno seqno")
_CODE_WORDS = _set("codigo código codice kod код zip postal")  # these may also lead a name
_CODES = _CODE_WORDS | _set(
    "code plz postleitzahl cep fips phone telephone téléphone telefon telefono teléfono telefone "
    "телефон tel fax msisdn imei isbn ean upc gtin sku ssn iban mmsi port pid status type "
    "category class gender sex"
)
_THINGS = _set(
    "user customer client account order invoice ticket product item store shop device sensor "
    "machine station session patient subject subj employee member student vendor supplier cust "
    "acct kunde artikel cliente usuario pedido factura producto produto prodotto commande "
    "facture produit klient"
)
_THING = "|".join(sorted(_THINGS))
_GLUED_KEY = re.compile(
    rf"({_THING}|id)(no|num|number|key)|(id|cod)({_THING})|.{{4,}}nr|.{{3,}}nummer"
    r"|.*(编号|編號|序号|学号|工号|单号|账号|番号|번호)"
)
_GLUED_CODE = re.compile(r".+code|.*(代码|编码|邮编|电话|コード|코드)")
_ENDS_LIKE_ID = re.compile(
    r".*(acid|oid|paid|valid|liquid|solid|lipid|fluid|humid|rapid|hybrid|covid|grid|pyramid|amid)"
    r"|.?.id|(max|min|ask|best|open|high|low)(bid|mid)|(turb|morb|orch|aph|madr|chlor|cer|sk)id"
)
_CALENDAR = {
    word: span
    for words, span in {
        "year yr fy jahr jaar année annee año ano anno år rok год 年 年份": (1000, 2200),
        "quarter qtr quartal season": (0, 4),
        "month mnth monat maand mois mes mês mese месяц 月 月份": (0, 12),
        "week woche semaine semana kw weekofyear": (0, 53),
        "day tag dag jour dia día giorno день 日 weekday dow doy dayofweek dayofmonth dayofyear "
        "wochentag": (0, 366),
        "hour hr stunde heure hora час": (0, 24),
        "minute": (0, 59),
    }.items()
    for word in words.split()
}
_DATES = _set("date datetime timestamp datum fecha дата 日期 zeitstempel zeitpunkt epoch unixtime")
_MOMENTS = _DATES | _set(
    "time ts t dt at when zeit utc unix created updated modified reported recorded seen login "
    "start started end ended expires expiry due"
)
_DAYS = _set("date datum fecha data дата 日期 日付")
_CLOCKS = _set("time zeit uhrzeit heure hora ora tijd czas время 时间 時刻")
_BIRTHS = _set(
    "birth birthday birthdate dateofbirth born dob built geburtsdatum geburtstag geboortedatum "
    "naissance nacimiento nascimento nascita рождения 出生日期 生年月日"
)
_OTHER_DATES = _BIRTHS | _set(
    "due duedate deadline expires expiry expiration until valid to end enddate fälligkeit "
    "fälligkeitsdatum échéance vencimiento vencimento scadenza"
)
_SIDE_DATES = _set(
    "ship shipped shipping delivery delivered dropoff return signup registered registration "
    "joined updated modified lieferdatum"
)
_SPANS = _set("elapsed duration latency diff delta uptime")
_QUANTITIES = _set(
    "n num number count counts cnt qty quantity total sum avg mean per anzahl amount size bytes "
    "price cost value revenue sales population volume age years days hours orders visits items "
    "purchases clicks calls rooms bedrooms bathrooms children frequency rate ratio share percent"
)
_LARGE = _set(
    "mem memory ram rss heap disk used free rx tx packets cap gdp gross budget balance income "
    "assets profit views energy counter freq hz wh kwh kb usd eur lat lon latitude longitude"
)


@lru_cache(maxsize=1 << 14)
def words(name: str) -> tuple[str, ...]:
    """ "CustomerID (old)" has the words customer and id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    spaced = re.sub(r"(?<=[^\x00-\u024f])(?=[A-Za-z])", " ", spaced).replace("º", "°")  # 顧客ID
    found = re.findall(r"[^\W\d_]+°?|#", re.sub(r"(?<=.)[(\[].*", "", spaced).casefold())
    return tuple(found) or ("",)


def is_id(name: str) -> bool:
    """userId, ID_client: a key whatever it holds."""
    first, last = words(name)[0], words(name)[-1]
    return last in ("id", "uid", "uuid", "guid") or (first == "id" and len(words(name)) > 1)


def is_key(name: str) -> bool:
    """bikeid, InvoiceNo, Nr, customer: a key, unless it holds fractions."""
    found = words(name)
    if is_id(name):
        return True
    if re.search(r"\d\s*([(\[].*)?$", name):  # NO2, or one of a series: sensor_1, item3
        return False
    if is_row_number(name) or (found[-1] in _THINGS and set(found[:-1]) <= _NUMBERS | {"cod"}):
        return True
    if found[-1].endswith("id"):
        return not _ENDS_LIKE_ID.fullmatch(found[-1])
    is_numbered = found[-1] in _KEY_ENDINGS or bool(_GLUED_KEY.fullmatch(found[-1]))
    return is_numbered and not _QUANTITIES.intersection(found[:-1])


def is_row_number(name: str) -> bool:
    return len(words(name)) == 1 and words(name)[0] in _ROW_NUMBERS


def is_code(name: str) -> bool:
    first, last = words(name)[0], words(name)[-1]
    is_named = last in _CODES or first in _CODE_WORDS or bool(_GLUED_CODE.fullmatch(last))
    return is_named and not is_quantity(name)


def is_flag(name: str) -> bool:
    return words(name)[0] in ("is", "has") or words(name)[-1] == "flag"


def is_quantity(name: str) -> bool:
    return bool(_QUANTITIES.intersection(words(name)))


def may_be_large(name: str) -> bool:
    """Whether a number of ten digits under this name is an amount, and no time or code."""
    return is_quantity(name) or is_span(name) or bool(_LARGE.intersection(words(name)))


def is_span(name: str) -> bool:
    """elapsed_time, date_diff: a length of time."""
    return bool(_SPANS.intersection(words(name)))


def calendar_span(name: str) -> tuple[int, int] | None:
    """The values that order_year or day_of_week can have. A year of birth measures an age."""
    found = words(name)
    if is_quantity(name) or _BIRTHS.intersection(found) or "last" in found:
        return None
    if len(found) > 1 and found[-1] in ("kw", "hr"):  # kilowatts, a heart rate
        return None
    word = found[0] if found[1:2] == ("of",) or found[0] in ("year", "yr") else found[-1]
    return _CALENDAR.get(word)


def is_date(name: str) -> bool:
    found = words(name)
    return (found[0] in _DATES or found[-1] in _DATES) and not is_span(name)


def is_clock_of(name: str, date: str) -> bool:
    """Time beside Date, and order_time beside order_date, but not lap_time."""
    rest = [word for word in words(name) if word not in _CLOCKS]
    return len(rest) < len(words(name)) and rest == [w for w in words(date) if w not in _DAYS]


def may_be_moment(name: str) -> bool:
    return bool(_MOMENTS.intersection(words(name))) and not is_span(name)


def is_side_date(name: str) -> bool:
    """A ship date is the time only of a table that has no other."""
    return bool(_SIDE_DATES.intersection(words(name)))


def is_other_date(name: str) -> bool:
    """A birthday or a due date does not say when a point happened."""
    return bool(_OTHER_DATES.intersection(words(name)))


def is_embedding(name: str) -> bool:
    return any(word == "emb" or word.startswith("embed") for word in words(name))
