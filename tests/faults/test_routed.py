"""A fleet stores each acknowledged row once, through kill -9 of the server or of Redis."""

import pytest

from tests.faults.audit import Broken
from tests.faults.routed import crash_a_fleet


def test_a_kill_of_redis_and_the_server(tmp_path):
    assert crash_a_fleet(tmp_path, "redis", rounds=1, seed=2)["retries"] > 0


def test_a_planted_bug_is_caught(tmp_path):
    with pytest.raises(Broken, match="sent again keeps its seq"):
        crash_a_fleet(tmp_path, "sqlite", rounds=0, bug="members_keep_no_receipts")
