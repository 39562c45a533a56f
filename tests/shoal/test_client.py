import pickle
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count, islice

import httpx2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

import shoal
from shoal import errors, limits
from tests.service.processes import ShoalServer, free_port

TWO_GROUPS = np.tile([[0.0, 1], [50, 1]], (150, 1)) + np.linspace(0, 0.1, 300)[:, None]
FIXED = {"epsilon": 1, "link": "epsilon"}
FORMS = {
    "array": lambda X: X,
    "lists": lambda X: X.tolist(),
    "frame": lambda X: pd.DataFrame(X, columns=["x0", "x1"]),
    "filtered frame": lambda X: pd.DataFrame(X, np.arange(len(X)) ** 2, ["x0", "x1"]),
    "arrow": lambda X: pa.table({"x0": X[:, 0], "x1": X[:, 1]}),
    "records": lambda X: np.rec.fromarrays(X.T, names="x0,x1"),
    "generator of dicts": lambda X: ({"x0": a, "x1": b} for a, b in X),
    "vectors": lambda X: pd.DataFrame({"x": list(X)}),
}


@pytest.fixture
def failing(monkeypatch):
    """Makes chosen POSTs of points fail, before or after the server has stored them."""
    send, plan, posts = httpx2.HTTPTransport.handle_request, {}, count(1)

    def handle(transport, request):
        if "Shoal-Sequence" not in request.headers or (post := next(posts)) not in plan:
            return send(transport, request)
        is_stored, failure = plan.pop(post)
        if is_stored:
            send(transport, request).close()
        if isinstance(failure, int):
            return httpx2.Response(failure)
        raise failure

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    return plan


def stored(stream):
    return [point.get("x") or [point.x0, point.x1] for point in stream.points()]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_arrives_whole_and_in_order(stream, small_parts, form):
    stream.create(denstream=FIXED)
    sent = stream.send(FORMS[form](TWO_GROUPS))
    assert (sent.seq, sent.count) == (0, 300)
    assert stored(stream) == TWO_GROUPS.tolist()
    ids = {round(cluster.center[0]): cluster.id for cluster in stream.clusters()}
    assert sent.cluster.tolist() == [ids[0], ids[50]] * 150


def test_more_rows_than_a_request_takes(stream):
    stream.create(denstream=FIXED, kmeans={"k": 1})
    assert stream.send(np.zeros((limits.ROWS + 1, 1), np.int8), labels=False).count == 1_000_001
    assert [point.seq for point in stream.points(last=10_001)] == list(range(990_000, 1_000_001))
    assert len(stream.points(limit=10_001)) == 10_001


@pytest.mark.parametrize("point", [{"a": 1, "b": 2}, [1, 2], np.array([1, 2]), (1.0, 2.0)])
def test_one_point(stream, point):
    assert (stream.send(point).count, stream.send(point).seq, stream.send([]).count) == (1, 1, 0)
    assert len(stream.describe().features) == 2


def test_values_from_numpy_pandas_and_databases(stream):
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    times = [
        noon,
        pd.Timestamp(noon).tz_convert("Asia/Tokyo"),
        np.datetime64("2024-03-01T12", "ns"),
    ]
    rows = zip(times, [Decimal("1.5"), np.float32(1.5), 1.5], [pd.NA, pd.NaT, "a"], strict=True)
    stream.send({"time": time, "v": v, "note": note} for time, v, note in rows)
    assert [(p.time, p.v, p.note) for p in stream.points(since=noon)] == [
        (noon.timestamp(), 1.5, note) for note in (None, None, "a")
    ]
    with pytest.raises(errors.InvalidPoint, match="not a finite number"):
        stream.send({"time": noon, "v": np.inf})
    with pytest.raises(errors.InvalidPoint, match="Row 1: a value of type object"):
        stream.send([{"v": 1}, {"v": object()}])


def test_failures_store_each_row_once_and_still_label_it(stream, small_parts, failing):
    stream.create(denstream=FIXED)
    failing |= {1: (True, 503), 3: (False, 429), 4: (True, httpx2.ReadTimeout("timed out"))}
    sent = stream.send(TWO_GROUPS)
    assert not failing
    assert stored(stream) == TWO_GROUPS.tolist()
    assert adjusted_rand_score(sent.cluster, [0, 1] * 150) == 1


def test_the_very_first_request_is_retried_if_it_may_have_arrived(stream, failing):
    failing[1] = (True, httpx2.ReadError("reset"))
    assert stream.send(TWO_GROUPS).count == stream.describe().seen == 300


def test_a_bad_row_is_counted_from_the_start(stream, small_parts):
    frame = pd.DataFrame({"v": [*range(700), np.inf]})
    with pytest.raises(errors.InvalidPoint, match=r"Row 700: field 'v'.*first 500 rows") as raised:
        stream.send(frame)
    assert raised.value.members == {"row": 700, "field": "v", "sent": stream.describe().seen}


def test_labels_stay_beside_their_rows_when_some_are_skipped(stream, small_parts):
    stream.create(missing="skip", denstream=FIXED)
    X = TWO_GROUPS.copy()
    X[[3, 200], 0] = np.nan
    for labels in (stream.send(X), stream.predict(X)):
        assert (labels.skipped, labels.count) == ([3, 200], 298)
        assert np.flatnonzero(labels.cluster == -1).tolist() == [3, 200]
        assert labels.cluster[201] == labels.cluster[1] != labels.cluster[0]


def test_settings_create_a_stream_or_must_agree_with_it(client, stream):
    client.stream(stream.name, half_life="6h", kmeans={"k": 3})
    assert client.stream(stream.name, half_life="6h").describe().settings["kmeans"]["k"] == 3
    with pytest.raises(errors.Conflict, match="half_life"):
        client.stream(stream.name, half_life="1h")
    assert stream.update(half_life="1h").settings["half_life"] == "1h"
    assert stream.name in [found.name for found in client.streams()]


def test_errors_are_one_tree(client, stream):
    with pytest.raises(errors.StreamNotFound, match=stream.name) as raised:
        stream.clusters()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (errors.StreamNotFound, str(raised.value))
    with pytest.raises(errors.NotFound) as raised:
        client.job("absent")
    assert (raised.value.status, raised.value.code) == (404, "job_not_found")
    with pytest.raises(errors.InvalidRequest, match="half_lives"):
        stream.create(half_lives=3)
    with pytest.raises(errors.InvalidPoint, match="not str"):
        stream.send("points.csv")
    with pytest.raises(errors.InvalidPoint, match="column v"):
        stream.send(pd.DataFrame({"v": [1, "a"]}))
    with shoal.Client(f"127.0.0.1:{free_port()}") as lost, pytest.raises(errors.Unreachable):
        lost.stream("a").send([1, 2])


def test_jobs(client, stream, customers):
    stream.send(customers)
    result = stream.offline("kmeans", k=np.int64(3), last=300, seed=1)
    assert (result.used["seed"], result.seq[0]) == (1, 300)
    assert adjusted_rand_score(result.labels, customers.label[300:]) == 1
    job = stream.submit("kmeans", k=2, from_=0, to=10)
    assert sum(cluster.size for cluster in client.job(job.id).result().clusters) == 10
    newest, earlier = client.jobs(stream.name)
    assert (newest.id, earlier.result().labels) == (job.id, result.labels)
    with pytest.raises(errors.InvalidRequest, match="kk"):
        stream.offline("kmeans", kk=3)


def test_events_are_followed_through_a_restart_until_the_stream_goes(tmp_path):
    with ShoalServer(tmp_path) as server, shoal.Client(server.url) as client:
        stream = client.stream("s", denstream=FIXED)
        stream.send(TWO_GROUPS)
        every, new = stream.events(follow=True), stream.events("latest", follow=True)
        stream.send(TWO_GROUPS + 100)
        assert next(new).n == 3
        new.close()
        followed = list(islice(every, 4))
        server.kill()
        server.start()
        stream.send(TWO_GROUPS + 200)
        followed += islice(every, 2)
        assert followed == stream.events()
        assert [(event.n, event.type) for event in followed] == [(n, "born") for n in range(1, 7)]
        stream.delete()
        with pytest.raises(errors.StreamNotFound):
            next(every)


def test_an_incident_is_followed_once_as_it_opens_and_once_as_it_ends(stream):
    rows = np.random.default_rng(0).normal(size=(1200, 2))
    rows[1000:1020, 1] += 50
    stream.send(rows[:1020])
    followed = stream.incidents(follow=True)
    assert next(followed).to is None
    threading.Timer(0.5, stream.send, [rows[1020:]]).start()  # once the feed has told of it again
    assert [next(followed)] == stream.incidents()
    assert (stream.incidents()[0].to, stream.outliers(last=200)[0].why[0]["feature"]) == (
        1020,
        "x1",
    )
    assert stream.history()[-1].seq == 1199


def test_clusters_can_be_described(stream, customers):
    stream.send(customers)
    for cluster in stream.clusters(describe=True):
        (label,) = cluster.description.categories
        assert (label["field"], label["value"]) == ("label", cluster.description.typical["label"])
    assert [("description" in cluster) for cluster in stream.clusters()] == [False] * 3


def test_a_follower_does_not_go_on_in_a_later_stream_of_the_name(stream):
    stream.create(denstream=FIXED)
    stream.send(TWO_GROUPS)
    followed = stream.events(follow=True)
    assert [event.n for event in islice(followed, 2)] == [1, 2]
    stream.delete()
    stream.create(denstream=FIXED)
    stream.send(np.vstack([TWO_GROUPS, TWO_GROUPS + 100]))
    assert [event.n for event in stream.events(2)] == [3, 4]
    with pytest.raises(errors.Gone, match="earlier stream"):
        next(followed)


def test_points_are_found_and_erased_by_id(stream, customers):
    stream.send(customers)
    assert [point.seq for point in stream.points(id=7)] == [7]
    odd = customers.id[1::2]
    assert [point.id for point in stream.points(id=odd, fields=["id"])] == odd.tolist()
    assert stream.points(id=[]) == []
    job = stream.submit("kmedoids", k=3)
    assert len(job.result().labels) == 600
    assert (stream.erase(odd), stream.erase("2"), stream.erase([1, 10**6])) == (300, 1, 0)
    assert [point.id for point in stream.points(limit=3)] == [0, 4, 6]
    withdrawn = stream.connection.request("GET", f"/v1/jobs/{job.id}")
    assert (withdrawn["status"], "result" in withdrawn) == ("failed", False)
    assert len(stream.offline("kmeans", k=3).labels) == 299
    for blank in (None, np.nan):
        with pytest.raises(errors.InvalidArgument, match="An id is"):
            stream.erase([blank])


@pytest.mark.parametrize(
    "ids",
    [
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [Decimal("1.10"), Decimal(2)],
        np.array([1.1, 2], np.float32),
        [1e-7, 1e22],
    ],
)
def test_a_frame_s_own_ids_erase_it(stream, ids):
    stream.send(frame := pd.DataFrame({"id": ids, "x": [1.5, 2.5]}))
    assert (stream.erase(frame.id[0]), stream.erase(frame.id)) == (1, 1)
