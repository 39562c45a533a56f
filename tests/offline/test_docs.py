"""docs/algorithms.md describes the library as it is."""

import doctest

import offline
from offline.job import running
from tests.offline import reference
from tests.offline.samples import blobs

TEXT = reference.PAGE.read_text("utf-8")


def test_the_reference_tables_are_current():
    assert reference.refreshed(TEXT) == TEXT, "run python -m tests.offline.reference"


def test_every_key_of_a_result_is_documented():
    X, y = blobs(40)
    data = offline.Data(numeric=X, nominal={"kind": y.tolist()})
    keys = set()
    for entry in offline.algorithms():
        params = {"labels": y.astype(str)} if entry["name"] == "given" else {}
        answer = offline.cluster(data, entry["name"], **params).to_dict()
        parts = [answer[name] or {} for name in ("validity", "between", "used", "similarity")]
        parts += [answer.get(name, {}) for name in ("curves", "tree", "micro_clusters")]
        keys.update(answer, answer["clusters"][0], *parts)
    assert keys - reference.mentioned(TEXT) == set()


def test_the_examples_run():
    page = doctest.testfile(str(reference.PAGE), module_relative=False, encoding="utf-8")
    for outcome in (page, doctest.testmod(running)):
        assert outcome.attempted > 0
        assert outcome.failed == 0
