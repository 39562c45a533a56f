"""A later version may add fields and change defaults, and stored streams go on as they were."""

import json
import shutil
from pathlib import Path

import pytest

from service.config import Config
from service.settings import StreamSettings
from service.stores.base import FieldsDiffer, StreamGone
from service.stores.sqlite import SqliteStore
from service.streams import creation
from service.streams.fold.stored import decode_definition, encode_definition
from service.streams.live import TRIES
from shoal.points.layout import Layout
from stream_algos.serialization import unpack
from tests.faults import history, inside
from tests.faults.test_format_1 import FIXTURE
from tests.service.conftest import serving
from tests.service.samples import Stream


def change_every_digest(monkeypatch):
    """As adding a field to Layout does."""
    monkeypatch.setattr(Layout, "digest", "0123456789abcdef")


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_stream_keeps_the_digest_that_it_started_with(client, monkeypatch, snapshot):
    stream = Stream(client)
    stream.post([1, 2])
    if snapshot:
        inside.snapshot(client)
    inside.forget(client)
    change_every_digest(monkeypatch)
    assert stream.post([3, 4])["seq"] == 1


def test_so_does_a_stream_of_format_1(tmp_path, monkeypatch):
    shutil.copy(FIXTURE / "shoal.db", tmp_path)
    change_every_digest(monkeypatch)
    with serving(Config(data_dir=tmp_path, job_workers=0)) as client:
        assert Stream(client).post(history.rows(200, 1))["seq"] == 200


@pytest.mark.parametrize("refusal", [FieldsDiffer, StreamGone])
def test_an_append_that_is_always_refused_ends_in_an_answer(client, monkeypatch, refusal):
    stream, tries = Stream(client), []
    stream.post([1, 2])

    async def refuse(*_):
        tries.append(1)
        raise refusal

    monkeypatch.setattr(SqliteStore, "append", refuse)
    assert stream.refuses([3, 4], 503)["code"] == "unavailable"
    assert len(tries) == TRIES


def test_a_definition_spells_out_every_default():
    stored = encode_definition(StreamSettings())
    assert unpack(stored)[0]["settings"].keys() == StreamSettings.model_fields.keys()
    assert decode_definition(stored) == StreamSettings()


def test_the_request_that_made_a_stream_still_matches_it_under_new_defaults():
    stored = StreamSettings(metric="euclidean", missing="error", half_life=9)
    later = stored.model_copy(update={"metric": "auto", "missing": "auto"})
    left_out = StreamSettings.model_construct({"half_life"}, **dict(later))
    assert creation.differences(left_out, stored) == []
    assert creation.differences(later, stored) == ["metric", "missing"]
    assert creation.differences(left_out, stored.model_copy(update={"missing": "skip"})) == [
        "missing"
    ]


def test_a_snapshot_with_a_scaler_in_each_model_answers_as_it_did(client):
    """0.1.0 wrote this backup of a scaled stream with gaps, and gave these answers."""
    folder = Path(__file__).with_name("format_1_scaled")
    answers = json.loads((folder / "answers.json").read_text())
    rows = [{"age": s % 3 * 10 + s % 7 / 8, "pay": s % 3 * 5000 + s % 11 * 16} for s in range(600)]
    assert client.post("/v1/restore", content=(folder / "s.shoal").read_bytes()).status_code == 201
    inside.forget(client)  # so that the snapshot that the restore wrote is read too
    stream, predicted = Stream(client), answers.pop("predicted")
    assert stream.get()["scaling"] == answers.pop("scaling")
    factors = stream.get()["scaling"]["factors"]
    for view, expected in answers.items():
        found = stream.call("GET", view)
        # Radii were unscaled then. All else is as it was.
        for kind in found.keys() & {"clusters", "micro_clusters"}:
            for new, old in zip(found[kind], expected[kind], strict=True):
                radius, unscaled = new.pop("radius"), old.pop("radius")
                assert (
                    unscaled * min(factors) <= radius * 1.000001 <= unscaled * max(factors) * 1.01
                )
        for event in found.get("events", ()):  # they had neither names nor centres
            del event["name"], event["related_names"], event["center"]
        if "outliers" in found:  # and these had no reasons
            assert not any(row.pop("why") for row in found["outliers"])
            del found["window"]
        assert found == expected
    found = stream.call("POST", "/predict", [*rows[:3], {"pay": 5000}])
    assert (found["cluster"], found["kmeans"]) == (predicted["cluster"], predicted["kmeans"])
    assert stream.post(rows)["kmeans"][-3:] == predicted["kmeans"][:3]
