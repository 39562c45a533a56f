"""An acknowledged point is stored exactly once, through kill -9 of the server or of Redis."""

import pytest

from tests.faults.audit import Broken
from tests.faults.crashes import crash


def test_kills_on_sqlite(tmp_path):
    counts = crash(tmp_path, "sqlite", rounds=2)
    assert counts["retries"] > 0


def test_kills_of_the_server_of_redis_and_of_both(tmp_path):
    counts = crash(tmp_path, "redis", rounds=3)
    assert (counts["kills of server"], counts["kills of redis"]) == (2, 2)


@pytest.mark.parametrize(
    ("bug", "promise"),
    [
        ("keys_do_not_survive", "a repeated key"),
        ("a_snapshot_loads_with_another_half_life", "the micro-clusters"),
        ("a_snapshot_miscounts_its_incidents", "the incidents"),
        ("a_snapshot_loses_its_first_frame", "every frame|the history"),
        ("erasure_spares_the_k_means_sample", "no byte is left"),
    ],
)
def test_a_planted_bug_is_caught(tmp_path, bug, promise):
    with pytest.raises(Broken, match=promise):
        crash(tmp_path, "sqlite", rounds=1, bug=bug)
