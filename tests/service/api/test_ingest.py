"""Sending points, and what comes back."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from stream_algos import OUTLIER_THRESHOLD, DenStream
from tests.service.samples import Stream, blobs

CENTRES = [[0, 0], [10, 0], [0, 10]]


def test_one_point_gets_numbers_and_a_batch_gets_arrays(client):
    stream = Stream(client)
    assert stream.post([1.5, 2]) == {"seq": 0, "cluster": -1, "outlier_score": 0, "kmeans": 0}
    assert stream.post([[1.5, 2], [3, 4]]) == {
        "seq": 1,
        "count": 2,
        "cluster": [-1, -1],
        "outlier_score": [0, 0],
        "kmeans": [0, 1],
    }
    assert stream.post([[5, 6]], labels="false") == {"seq": 3, "count": 1}
    assert stream.get()["seen"] == 4


def test_a_first_upload_gets_real_labels(client):
    points, truth = blobs(CENTRES, 200)
    stream = Stream(client, kmeans={"k": 3})
    answer = stream.post(points)
    assert adjusted_rand_score(truth, answer["cluster"]) > 0.95
    assert adjusted_rand_score(truth, answer["kmeans"]) == 1
    assert set(answer["cluster"]) - {-1} == {c["id"] for c in stream.get("/clusters")["clusters"]}


def test_the_service_learns_what_the_library_does_however_points_are_batched(client):
    points, _ = blobs(CENTRES, 100)
    singly, at_once = Stream(client, "singly"), Stream(client, "at-once")
    scores = [singly.post(point)["outlier_score"] for point in points]
    at_once.post(points)
    expected = DenStream().partial_fit(points).micro_clusters()
    for stream in (singly, at_once):
        found = stream.get("/micro-clusters")["micro_clusters"]
        assert [m["center"] for m in found] == expected.center.tolist()
        assert [m["weight"] for m in found] == expected.weight.tolist()
        assert len(stream.get("/clusters")["clusters"]) == 3
    assert all(0 <= score <= 1 for score in scores)


def test_predict_labels_without_learning(client):
    stream = Stream(client)
    points, _ = blobs(CENTRES, 200)
    stream.post([{"x": x, "y": y, "time": t} for t, (x, y) in enumerate(points.tolist())])
    before = stream.get("/micro-clusters")
    near = {c["id"]: c["center"] for c in stream.get("/clusters")["clusters"]}
    answer = stream.call("POST", "/predict", [*near.values(), [500, 500]])
    assert answer["cluster"] == [*near, -1]
    assert max(answer["outlier_score"][:3]) < OUTLIER_THRESHOLD < answer["outlier_score"][3]
    assert stream.call("POST", "/predict", {"x": 500, "y": 500})["cluster"] == -1
    assert stream.refusal("POST", "/predict", {"x": 1, "z": 1})["field"] == "z"
    assert stream.get("/micro-clusters") == before


def test_predict_before_any_point_says_noise(client):
    Stream(client).refusal("POST", "/predict", [1, 2], 404)
    answer = Stream(client, half_life=10).call("POST", "/predict", [1, 2])
    assert answer == {"cluster": -1, "outlier_score": 0, "kmeans": -1}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("[3]", "has 1 values"),
        ("[3, 4, 5]", "has 3 values"),
        ("[NaN, 1]", "'x0' is missing, null or NaN"),
        ("[1, Infinity]", "'x1' is not a finite number"),
        ("[1, 1e999]", "'x1' is not a finite number"),
        ("[1e300, 1]", "'x0' is beyond the limit"),
        ("[true, 1]", "true at position 0"),
        ('["1.5 m", 1]', "'1.5 m' at position 0"),
        ("[[1, 2], [1, null]]", "Row 1: field 'x1'"),
        ("[[1, 2], 7]", "Row 1"),
        ('"text"', "Row 0"),
        ("[]", "no points"),
    ],
)
def test_a_bad_point_is_refused_and_changes_nothing(client, body, words):
    stream = Stream(client)
    stream.post([3, 4])
    before = stream.get(), stream.get("/micro-clusters")
    assert words in stream.refuses(body)["detail"]
    assert (stream.get(), stream.get("/micro-clusters")) == before


@pytest.mark.parametrize("body", ["[1, null]", "{}", "[[]]", '{"points": [[1, 2], [3, 4]]}'])
def test_a_bad_first_point_creates_no_stream(client, body):
    Stream(client).refuses(body)
    assert client.get("/v1/streams").json() == {"streams": []}


@pytest.mark.parametrize("body", [b"", b"[1,", b"\xff\xfe", b'{"a": "\\ud800"}', b"[" * 10**5])
def test_a_body_that_is_not_json_is_a_400(client, body):
    assert Stream(client).refuses(body, 400)["code"] == "malformed_body"


def test_bad_rows_can_be_skipped_on_request(client):
    stream = Stream(client)
    answer = stream.post([[1, 2], [3, "x"], [5], [7, 8]], bad_rows="skip")
    assert (answer["count"], answer["skipped"], len(answer["cluster"])) == (2, [1, 2], 2)
    assert answer["reasons"][0].startswith("Row 1")
    assert [row["x"] for row in stream.rows()] == [[1, 2], [7, 8]]


def test_curl_and_gzip_bodies_are_read(client):
    stream = Stream(client)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    stream.call("PUT", "", '{"half_life": 7}', headers=form)
    stream.call("POST", "/points", "[1, 2]", headers=form)
    stream.call("POST", "/points", gzip.compress(b"[3, 4]"), headers={"Content-Encoding": "gzip"})
    assert (stream.get()["seen"], stream.get()["settings"]["half_life"]) == (2, 7)
    stream.refusal("POST", "/points", "[1, 2]", 400, headers={"Content-Encoding": "gzip"})
    stream.refusal("POST", "/points", "[1, 2]", 415, headers={"Content-Encoding": "br"})
    stream.refusal("POST", "/points", "<a/>", 415, headers={"Content-Type": "text/xml"})


def test_a_repeated_key_stores_nothing(client):
    stream, key = Stream(client), {"Idempotency-Key": "k"}
    stream.post([0, 0])
    assert stream.call("POST", "/points", [[1, 2], [3, 4]], headers=key)["seq"] == 1
    again = stream.call("POST", "/points", [[1, 2], [3, 4]], headers=key)
    assert again == {"seq": 1, "count": 2, "duplicate": True}
    reused = stream.refusal("POST", "/points", [[9, 9]], 409, headers=key)
    assert reused["code"] == "idempotency_key_reused"
    assert stream.get()["seen"] == 3
    assert "duplicate" not in Stream(client, "other").call("POST", "/points", [1], headers=key)


def test_concurrent_clients_lose_nothing_and_a_bad_one_fails_alone(client):
    stream = Stream(client, features=["who", "n"])

    def send(who):
        answers = []
        for n in range(100):
            point = {"who": who, "n": n if n % 10 else "bad"}
            key = {"Idempotency-Key": f"{who // 2}-{n}"} if n % 7 == 1 else {}
            answers.append((point, stream.send("POST", "/points", point, headers=key)))
        return answers

    with ThreadPoolExecutor(8) as pool:
        answers = [answer for sent in pool.map(send, range(8)) for answer in sent]
    statuses = np.array([response.status_code for _, response in answers]).reshape(4, 2, 100)
    for n in range(100):
        expected = [422, 422] if n % 10 == 0 else [200, 409] if n % 7 == 1 else [200, 200]
        assert (np.sort(statuses[:, :, n]) == expected).all()
    stored = {r.json()["seq"]: point for point, r in answers if r.is_success}
    assert stream.rows(fields="who,n") == [stored[seq] for seq in range(len(stored))]


def test_a_repeat_lists_the_skipped_rows_again(client):
    path, headers = "/v1/streams/s/points?bad_rows=skip", {"Idempotency-Key": "k"}
    first, again = (client.post(path, json=[[1], ["x"], [2]], headers=headers) for _ in range(2))
    assert first.json()["skipped"] == again.json()["skipped"] == [1]
    assert again.json()["duplicate"]
