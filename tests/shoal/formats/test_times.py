from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shoal.points.json_rows import JsonColumn
from shoal.points.times import is_date, read_times
from tests.shoal.formats.files import NOW

MIDNIGHT = 1_773_446_400  # 14 March 2026
EIGHT = MIDNIGHT + 8 * 3600


def read(*cells, day_first=None):
    times, faults, order = read_times(JsonColumn(list(cells)), day_first, NOW)
    return times.tolist(), faults, order


@pytest.mark.parametrize(
    "cell",
    [
        EIGHT,
        f" {EIGHT}.0 ",
        "1.7734752e9",
        "2026-03-14T08:00:00Z",
        "2026-03-14t08:00:00z",
        " 2026-03-14 08:00 ",
        "2026-03-14T13:30:00+05:30",
        "2026-03-14T03:00:00-0500",
        "2026-03-14 09:00:00 +0100",
        "2026-03-14 08:00:00 UTC",
        "2026-03-14 08:00:00 +0000 UTC",
        "2026-03-14 10:00 GMT+2",
        "2026-03-14T07:59:60Z",
        "2026/3/14 8:00",
        "20260314T080000Z",
        "20260314080000",
        "3/14/2026 8:00 AM",
        "3/14/26 8:00:00\N{NARROW NO-BREAK SPACE}a.m.",
        "14/03/2026 08:00",
        "14.03.2026, 08:00",
        "14-Mar-2026 08:00",
        "March 14th, 2026 at 8:00 am",
        "March 14, 2026 8am",
        "Sat, 14 Mar 2026 08:00:00 GMT",
        "Sat Mar 14 08:00:00 2026",
        "Sat Mar 14 2026 09:00:00 GMT+0100 (Central European Standard Time)",
        "14/Mar/2026:09:00:00 +0100",
    ],
)
def test_each_spelling_gives_the_same_instant(cell):
    assert read(cell)[:2] == ([EIGHT], {})


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("20260314", MIDNIGHT),
        ("3/14/2026 12:00 AM", MIDNIGHT),
        ("3/14/2026 12:00 PM", MIDNIGHT + 43_200),
        ("3/13/2026 24:00", MIDNIGHT),
        ("14.03.2026 08:00:00,123", 1_773_475_200.123),
        ("1969-12-31T23:59:59Z", -1),
        (20260314, 20260314),
    ],
)
def test_edges(cell, seconds):
    assert read(cell)[:2] == ([seconds], {})


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "soon",
            "March 2026",
            "08:00",
            "2026-02-30",
            "13/13/2026",
            "2026-13-03",
            "2026-03-14+02:00",
        ),
        *("2026-03-14 08:00 EST", "March 14, 2026 8am EST", "3/14/2026 13:00 AM", "20260231"),
        *(True, [1], "nan", "9" * 200),
    ],
)
def test_what_is_no_whole_time_is_refused(cell):
    assert "is not a time" in read(EIGHT, cell)[1][1]


def test_missing_and_wild_times_are_refused():
    faults = read(None, 2000 * EIGHT, "2999-01-01", -1e300, "1e999", EIGHT)[1]
    assert sorted(faults) == [0, 1, 2, 3, 4]
    assert "is missing" in faults[0]
    assert "a day ahead" in faults[1]


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_unix_times_have_any_unit(unit):
    assert read(int(EIGHT) * unit)[:2] == read(str(int(EIGHT) * unit))[:2] == ([EIGHT], {})


def test_the_order_of_day_and_month_is_proved_told_or_refused():
    second_of_march, third_of_february = MIDNIGHT - 12 * 86_400, MIDNIGHT - 39 * 86_400
    assert read("02/03/2026", "14/03/2026") == ([second_of_march, MIDNIGHT], {}, True)
    assert read("02/03/2026", "03/14/2026") == ([third_of_february, MIDNIGHT], {}, False)
    assert read("02/03/2026", day_first=True) == ([second_of_march], {}, True)
    assert read("02.03.2026") == ([second_of_march], {}, True)
    assert read("02.03.2026", day_first=False) == ([third_of_february], {}, False)
    assert read("03/03/2026")[1:] == ({}, None)
    assert "day or the month" in read("02/03/2026")[1][0]


def test_a_date_in_the_other_order_is_a_fault():
    _, faults, day_first = read("03/14/2026", "14/03/2026", "15/03/2026")
    assert day_first
    assert list(faults) == [0]
    assert "start with the day" in faults[0]


def test_is_date():
    assert is_date("2026-03-14")
    assert not any(map(is_date, ["taxi", "May", "12", "1.2", "a7", None, 5]))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.datetimes(datetime(1000, 1, 1), datetime(2026, 1, 1)))
def test_spellings_agree_to_the_bit(moment):
    forms = ("%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p")
    times, faults, _ = read(*map(moment.strftime, forms), day_first=True)
    assert (times, faults) == ([moment.replace(tzinfo=UTC).timestamp()] * 3, {})


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"0123/-.:+ ,TZ²", "2026", "12", "99999", "Mar", "pm", "UTC"])))
def test_any_text_is_a_time_or_a_fault(parts):
    (time,), faults, _ = read("".join(parts))
    assert faults or time <= NOW + 86_400


@pytest.mark.parametrize(
    "cell", ["2026-03-14T08:00:00.123456+05:30", "1800-03-14 08:00", "2026-03-14"]
)
def test_many_times_are_read_as_one_is(cell):
    assert read(*[cell] * 100)[0] == read(cell)[0] * 100
