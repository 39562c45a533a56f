"""Which columns are measurements, in every format and in a data frame."""

import numpy as np
import pandas as pd
import pytest

import shoal
from shoal.errors import InvalidPoint
from shoal.points.decoding import decode
from shoal.points.formats import media
from shoal.points.frames import tables_of
from shoal.points.layout import infer_layout, stream_params
from shoal.points.reading import Reader
from shoal.points.settings import PointSettings
from tests.shoal.formats.files import WRITERS, as_json, learnt, reading

N = 120
START = 1_700_000_000
RNG = np.random.default_rng(0)
GROUP = np.arange(N) % 3
PLAIN = {"a": RNG.normal(10 * GROUP).round(2), "b": RNG.normal(20 * GROUP).round(2)}
MOMENTS = pd.to_datetime(START + 86_400 * np.arange(N), unit="s")


def whole(low, high):
    return np.random.default_rng(high).integers(low, high + 1, N)


def rows_of(columns):
    lists = [cells.tolist() if hasattr(cells, "tolist") else cells for cells in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def layout_of(columns, /, **settings):
    """The layout of a table, which has no bad row and is the same in each format."""
    found = set()
    for kind, write in (WRITERS[name] for name in ("json", "csv", "parquet")):
        _, layout, (_, faults, *_) = reading(write(rows_of(columns)), kind, **settings)
        assert not faults
        found.add(layout)
    (layout,) = found
    return layout


ASIDE = {
    **{name: whole(100, 99_999) for name in ("userId", "ID_client", "vehicleid", "Order No.")},
    **{name: whole(10_000, 99_999) for name in ("ZIP", "postal_code", "phone", "Kundennummer")},
    "year": whole(1990, 2024),
    "pickup_hour": whole(0, 23),
    "day_of_year": whole(1, 365),
    **{name: whole(100, 99_999) for name in ("No. Factura", "Customer #", "idcliente", "Nº")},
    **{name: whole(100, 99_999) for name in ("Artikelnr.", "客户编号", "顧客ID", "Номер", "idno")},
    **{name: whole(10_000, 99_999) for name in ("Código Postal", "areacode", "phone2")},
    "Handy": whole(4_915_100_000_000, 4_917_999_999_999),
    "Year": whole(70, 82),
    **{name: whole(100, 999) for name in ("uid", "seqno", "ccode")},
    "Год": whole(1565, 1820),
    "period": 202_400 + whole(1, 12),
    "Sale Date": 45_000 + np.arange(N) / 3,
    "Fecha de nacimiento": MOMENTS.strftime("1980-%m-%d"),
    "instant": np.arange(N) + 1,
    "smoker": whole(0, 1).astype(float),
    "region": whole(1, 5),
    "article": [f"{70_000 + 7 * i}{'AB'[i % 2] * (i % 10 == 3)}" for i in range(N)],
    "discount": [1.5 * i if i % 4 == 0 else None for i in range(N)],
    "expires_at": 2_000_000_000 + whole(0, 10**6),
    "Time": [f"{i % 24:02}:30" for i in range(N)],
    "due_date": MOMENTS.strftime("%Y-%m-%d"),
    "delivery": (MOMENTS + pd.Timedelta(days=3650)).strftime("%Y-%m-%d"),
    "timestamp": [None, *MOMENTS[1:].strftime("%Y-%m-%d")],
    "time": ["Lunch", "Dinner"] * (N // 2),
}
MEASURED = {
    **{name: whole(0, 500) for name in ("paid", "uric_acid", "bid", "heat_index", "response_time")},
    "age": whole(18, 80),
    "orders": whole(0, 4),
    "hours_per_week": whole(10, 50),
    "year_of_birth": whole(1940, 2000),
    "rating": whole(1, 10),
    "humidity": whole(45, 47),
    "NO": whole(1, 500) / 7,
    **{name: whole(0, 50) for name in ("no", "NO2", "sensor_1", "item3", "power_kw", "date_diff")},
    **{
        name: whole(12 * 10**8, 13 * 10**8)
        for name in ("memory_bytes", "mem_used", "market_cap", "elapsed_time_ns")
    },
    "TIME": whole(150, 900) / 7,
}


@pytest.mark.parametrize("name", ASIDE)
def test_keys_codes_and_other_dates_are_set_aside_with_a_reason(name):
    layout = layout_of(PLAIN | {name: ASIDE[name]})
    assert (layout.features, layout.time, list(dict(layout.reasons))) == (["a", "b"], None, [name])


@pytest.mark.parametrize("name", MEASURED)
def test_counts_and_words_that_only_look_like_keys_are_measurements(name):
    assert layout_of(PLAIN | {name: MEASURED[name]}).features == ["a", "b", name]


def test_a_lone_point_is_judged_by_its_names():
    point = {"a": 1, "CustomerID": 5, "zip": 10115, "year": 2024, "is_new": 0, "seenAt": START}
    found = learnt(as_json(point), media.JSON)
    assert (found["features"], found["times"]) == (["a"], [START])


def test_one_setting_overrides_each_choice():
    table = PLAIN | {"year": ASIDE["year"], "when": MOMENTS.strftime("%Y-%m-%d")}
    assert layout_of(table, features=["a", "year"]).features == ["a", "year"]
    assert (layout_of(table).time, layout_of(table, columns={"time": None}).time) == ("when", None)
    places = {"lon": PLAIN["a"], "lat": PLAIN["b"], "speed": PLAIN["a"]}
    assert layout_of(places, metric="euclidean").features == list(places)


def test_the_tables_own_key_is_the_one_that_never_repeats():
    keys = {"store_id": whole(1, 9), "OrderNr": 5000 + 3 * np.arange(N)}
    assert layout_of(keys | PLAIN).key == "OrderNr"
    assert layout_of({"name": [f"item {i}" for i in range(N)]} | PLAIN).key == "name"
    assert layout_of(keys | PLAIN, columns={"id": None}).key is None
    assert layout_of({"review": [f"good {i} times" for i in range(N)]} | PLAIN).key is None


@pytest.mark.parametrize("cells", [1001 + np.arange(N), RNG.permutation(3 * N)[:N]])
def test_a_first_column_of_close_numbers_that_never_repeat_is_the_key(cells):
    layout = layout_of({"Lfd": cells} | PLAIN)
    assert (layout.key, layout.features) == ("Lfd", ["a", "b"])
    for name, measured in ("price", cells), ("Gewicht", cells // 2), ("Gehalt", 97 * cells):
        assert layout_of({name: measured} | PLAIN).features == [name, "a", "b"]


def test_a_named_key_comes_before_row_numbers():
    assert layout_of({"index": np.arange(N), "userId": 7 * np.arange(N)} | PLAIN).key == "userId"


def test_small_numbers_called_time_are_a_clock_only_if_they_run_like_one():
    for clock in np.arange(N) / 2, np.arange(N)[::-1], np.arange(N) % 6:
        assert layout_of(PLAIN | {"time": clock}).time == "time"
    race = PLAIN | {"time": MEASURED["TIME"]}
    assert layout_of(race).time is None
    assert layout_of(race, half_life="1h").time == "time"
    assert layout_of(race, columns={"time": "time"}).time == "time"
    log = {"Date": MOMENTS.strftime("%Y-%m-%d"), "Time": [f"{i % 24:02}30" for i in range(N)]}
    layout = layout_of(PLAIN | log, half_life="1h")
    assert (layout.time, layout.features) == ("Date", ["a", "b"])


def test_a_later_point_with_no_date_takes_its_arrival_and_a_garbled_date_is_a_bad_row():
    first = rows_of(PLAIN | {"sold": MOMENTS.strftime("%Y-%m-%d")})
    later = [first[0] | {"sold": cell} for cell in ("unknown", "0000-00-00", "2024-13-45")]
    _, layout, _ = reading(as_json(first), media.JSON)
    batch, faults, *_ = Reader(PointSettings(), layout).read(next(tables_of(later)), [], START + 5)
    assert (batch.time[:2].tolist(), list(faults)) == ([START + 5] * 2, [2])


@pytest.mark.parametrize("names", [["1990", "2000", "2015"], ["400", "410", "420"]])
def test_a_wide_table_may_name_its_columns_by_numbers(names):
    table = {"place": [f"p{i}" for i in range(N)]} | dict.fromkeys(names, PLAIN["a"])
    assert layout_of(table).features == names


def test_one_bad_cell_among_measurements_is_an_error():
    lines = [f"{5000 + 3 * i}{'O' * (i == 7)}" for i in range(N)]
    with pytest.raises(InvalidPoint, match="Row 7"):
        learnt("\n".join(["mass", *lines]))


def test_a_survey_is_clustered_on_its_answers():
    answers = {f"q{i}": 1 + GROUP + whole(0, 2 + i) % 2 for i in range(8)}
    assert layout_of(answers).features == list(answers)
    assert layout_of(answers | {"age": MEASURED["age"]}).features == [*answers, "age"]
    symptoms = {f"s{i}": (GROUP == 0).astype(int) for i in range(6)}
    assert layout_of(PLAIN | symptoms).features == ["a", "b"]
    unrelated = {f"f{i}": whole(0, 10 + i) % 2 for i in range(8)}
    one_hot = {f"town_{i}": (whole(0, 7) == i).astype(int) for i in range(8)}
    assert (
        layout_of(PLAIN | unrelated).features == layout_of(PLAIN | one_hot).features == ["a", "b"]
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Datum", MOMENTS.strftime("%d.%m.%Y %H:%M:%S")),
        ("stamp", MOMENTS.strftime("%Y-%m-%dT%H:%M:%SZ")),
        ("Date", MOMENTS.strftime("%Y%m%d%H%M%S").astype(int)),
        ("Periode", MOMENTS.strftime("%Y%m%d%H%M%S").astype(int)),
        *(("heard", (START + 86_400 * np.arange(N)) * 1000**power) for power in range(4)),
    ],
)
def test_the_date_column_is_the_time(name, cells):
    others = {"born": MOMENTS.strftime("1980-%m-%d"), "ship_date": MOMENTS.strftime("%Y-%m-%d")}
    table = PLAIN | others | {name: cells}
    assert layout_of(table).time == name
    for kind, write in WRITERS.values():
        assert learnt(write(rows_of(table)), kind)["times"] == [m.timestamp() for m in MOMENTS]


@pytest.mark.parametrize(
    ("lon", "lat"),
    [
        ("lng", "lat"),
        ("Longitude (°E)", "Latitude (°N)"),
        ("decimalLongitude", "decimalLatitude"),
        ("Долгота", "Широта"),
        ("经度", "纬度"),
    ],
)
def test_a_latitude_and_longitude_mean_haversine(lon, lat):
    table = {"fare": PLAIN["a"], lon: 100 + PLAIN["a"], lat: PLAIN["b"]}
    layout = layout_of(table | {"end_lat": PLAIN["a"], "end_lon": PLAIN["a"]})
    assert (layout.metric, layout.features) == ("haversine", [lat, lon])
    assert layout_of(table | {lat: 5e6 + PLAIN["b"]}).metric == "euclidean"


@pytest.mark.parametrize("names", [("lat_accel", "long_accel"), ("gLat", "gLong")])
def test_lateral_and_longitudinal_motion_is_no_position(names):
    motion = dict(zip(names, PLAIN.values(), strict=True))
    assert layout_of(motion).metric == "euclidean"
    assert layout_of(motion | {"gps_lat": PLAIN["a"], "gps_lon": PLAIN["b"]}).features == [
        "gps_lat",
        "gps_lon",
    ]


def test_longitudes_may_run_to_360():
    assert learnt("lat,lon\n-20,181.5\n-21,179\n")["values"] == [[-20, -178.5], [-21, 179]]


def test_a_position_may_be_one_vector():
    layout = layout_of({"latlng": np.column_stack(list(PLAIN.values())), "speed": PLAIN["a"]})
    assert (layout.metric, layout.features) == ("haversine", ["latlng0", "latlng1"])


def test_a_position_may_be_nested():
    found = learnt('{"n": 3, "at": {"gps": {"lon": 2, "lat": 1, "fix": "3d"}}}', media.JSON)
    assert (found["features"], found["values"]) == (["at.gps.lat", "at.gps.lon"], [[1, 2]])
    assert found["attributes"] == {"n": [3], "at": [{"gps": {"fix": "3d"}}]}
    point = {"at": {"type": "Point", "coordinates": [2, 1]}}
    assert learnt(as_json(point), media.JSON)["values"] == [[1, 2]]


def test_arrays_keep_the_order_of_the_frame_that_was_fitted():
    frame = pd.DataFrame({"lon": 100 + PLAIN["a"], "lat": PLAIN["b"]})
    model = shoal.OnlineKMeans(3).fit(frame)
    assert model.predict(frame.to_numpy()).tolist() == model.predict(frame).tolist()


def test_an_embedding_means_cosine_and_other_vectors_do_not():
    vectors = np.random.default_rng(0).normal(size=(N, 64))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    numbered = {f"d{i}": column for i, column in enumerate(unit.T)}
    for table in {"embedding": vectors[:, :8]}, {"v": vectors}, numbered:
        layout = layout_of({"tokens": whole(20, 500)} | table)
        assert (layout.metric, [field.name for field in layout.fields]) == ("cosine", list(table))
    for table in {"spectrum": np.abs(vectors)}, {"acceleration": unit[:, :3]}:
        assert layout_of(table).metric == "euclidean"
    metrics = [reading(as_json(rows.tolist()), media.JSON)[1].metric for rows in (unit, vectors)]
    assert metrics == ["cosine", "euclidean"]


def test_a_headerless_table_is_scaled_and_filled_but_an_array_is_not():
    table, array = reading("1.5,700\n2.5,\n3,9", media.CSV), reading("[[1, 7],[2, null]]", "")
    told = [stream_params(PointSettings(), layout) for _, layout, _ in (table, array)]
    assert [(t.features, t.missing) for t in told] == [(("x0", "x1"), "nearest"), (None, "error")]
    assert (list(table[2].faults), list(array[2].faults)) == ([], [1])


@pytest.mark.parametrize("point", [{"lat": 1, "lon": None}, {"a": 1, "v": [1, None]}])
def test_a_hole_in_a_position_or_a_vector_is_refused(point):
    first = {name: [1, 2] if name == "v" else 1 for name in point}
    with pytest.raises(InvalidPoint, match=r"Row 1: .* is missing"):
        learnt(as_json([first, point]), media.JSON)


def test_a_data_frame_is_read_by_the_same_rules():
    frame = pd.DataFrame(
        PLAIN | {"CustomerID": ASIDE["userId"], "sold": MOMENTS, "vip": whole(0, 1)}
    )
    frame.loc[100, "b"] = None
    model = shoal.OnlineKMeans(3).fit(frame)
    assert model.feature_names == ["a", "b"]
    for labels in model.labels_, shoal.cluster(frame, "kmeans", k=3).labels:
        assert len(set(zip(labels, GROUP, strict=True))) == 3


def test_whole_numbers_that_a_frame_calls_categories_are_not_measurements():
    codes = pd.Series(np.array([101, 205, 4711])[whole(0, 2)], dtype="category")
    frame = pd.DataFrame(PLAIN | {"outlet": codes, "grade": codes.cat.as_ordered()})
    (table,) = tables_of(frame)
    assert infer_layout(table, PointSettings(), START).features == ["a", "b", "grade"]
    assert reading(frame.to_parquet(), media.PARQUET)[1].features == ["a", "b", "grade"]
    assert reading(frame[["outlet"]].to_parquet(), media.PARQUET)[1].features == ["outlet"]


def headerless(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True)).encode()


def test_a_headerless_tables_row_numbers_are_its_key_in_later_batches_too():
    _, layout, _ = reading(headerless(range(1, N + 1), *PLAIN.values()), media.CSV)
    assert (layout.features, layout.key) == (["x1", "x2"], "x0")
    reader = Reader(PointSettings(), layout)
    for body, attributes in [(b"500,1.5,2.5\n", {"x0": [500]}), (b"1.5,2.5\n", {})]:
        batch, faults, *_ = reader.read(decode(body, media.CSV), ["x0"], START)
        assert (batch.features.tolist(), batch.attributes, faults) == ([[1.5, 2.5]], attributes, {})
    for first, second in [(whole(0, 500), PLAIN["b"]), (range(N), range(N, 0, -1))]:
        assert reading(headerless(first, second), media.CSV)[1].features == ["x0", "x1"]


def test_some_of_a_headerless_tables_columns_can_be_chosen():
    body = headerless(*PLAIN.values(), GROUP)
    settings = {"features": ("x0", "x1"), "columns": {"label": "x2"}}
    batch = reading(body, media.CSV, **settings)[2].batch
    assert batch.features.T.tolist() == [cells.tolist() for cells in PLAIN.values()]
    assert batch.attributes == {"x2": GROUP.tolist()}


@pytest.mark.parametrize(
    ("date", "hour", "cell", "seconds"),
    [
        ("Date", "Time", "08:30", 30_600),
        ("order_date", "order_time", "12:00:15 AM", 15),
        ("Datum", "Uhrzeit", "23:59:59,5", 86_399.5),
        ("Date", "Time", "1:05 pm", 47_100),
        ("Date", "Lap time", "08:30", 0),
        ("Date", "Time", "25:31", 0),
    ],
)
def test_a_date_is_joined_with_its_own_time_of_day(date, hour, cell, seconds):
    rows = rows_of({date: MOMENTS.strftime("%Y-%m-%d"), hour: [cell] * N, **PLAIN})
    batch = reading(as_json(rows), media.JSON)[2].batch
    midnights = START // 86_400 * 86_400 + 86_400 * np.arange(N)
    assert batch.time.tolist() == (midnights + seconds).tolist()
    assert batch.attributes == {hour: [cell] * N}


def test_a_later_time_of_day_may_be_blank_or_joined_already_but_not_garbled():
    layout = layout_of({"Date": MOMENTS.strftime("%Y-%m-%d"), "Time": ["08:30"] * N, **PLAIN})
    cells = [("1970-01-02", None), ("1970-01-02T08:30:00Z", "08:30"), ("1970-01-02", "8:75")]
    (table,) = tables_of([{"Date": d, "Time": t, "a": 1, "b": 2} for d, t in cells])
    batch, faults, *_ = Reader(PointSettings(), layout).read(table, ["Time"], START)
    assert (batch.time[:2].tolist(), list(faults)) == ([86_400, 117_000], [2])


def test_a_row_of_totals_is_one_bad_row_and_does_not_cost_a_table_its_time():
    rows = headerless(MOMENTS.strftime("%Y-%m-%d"), *PLAIN.values())
    _, layout, (_, faults, *_) = reading(b"Date,a,b\n" + rows + b"Total,1,2\n", media.CSV)
    assert (layout.time, list(faults)) == ("Date", [N])
