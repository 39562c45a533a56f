"""What can be checked of the image and the compose files without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from service import server
from service.config import Config
from service.streams import registry
from tests.service.conftest import serving
from tests.service.processes import RedisServer, ShoalServer

ROOT = Path(__file__).parents[2]
SINGLE, REPLICAS = (
    yaml.safe_load((folder / "docker-compose.yml").read_text())["services"]
    for folder in (ROOT, ROOT / "deploy")
)


class ComposeRedis(RedisServer):
    durability = SINGLE["redis"]["command"][1:]


def test_only_the_front_door_is_published():
    assert [name for name, service in SINGLE.items() if "ports" in service] == [
        "shoal",
        "mosquitto",
    ]
    assert all(port.startswith("127.0.0.1:") for port in SINGLE["mosquitto"]["ports"])
    assert [name for name, service in SINGLE.items() if "profiles" not in service] == [
        "shoal",
        "redis",
    ]
    assert [name for name, service in REPLICAS.items() if "ports" in service] == ["nginx"]


def test_a_stop_has_time_to_drain_and_take_snapshots():
    for service in (SINGLE["shoal"], REPLICAS["shoal-1"]):
        grace = int(service["stop_grace_period"].removesuffix("s"))
        assert grace > server.DRAIN_SECONDS + registry.CLOSING_SECONDS


def test_nginx_knows_every_replica():
    upstreams = re.findall(r"server ([\w-]+):8000", (ROOT / "deploy" / "nginx.conf").read_text())
    assert upstreams == [name for name, service in REPLICAS.items() if "build" in service]


def test_redis_as_compose_runs_it_is_accepted_without_a_warning(tmp_path, caplog):
    with ComposeRedis(tmp_path) as redis, serving(Config(redis_url=redis.url, job_workers=0)):
        assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_the_health_check_follows_readiness(tmp_path):
    listed = re.search(r"HEALTHCHECK .*?CMD (\[.*?\])\n", (ROOT / "Dockerfile").read_text(), re.S)
    with RedisServer(tmp_path) as redis, ShoalServer(tmp_path, redis_url=redis.url) as shoal:
        command = [sys.executable, *json.loads(listed[1])[1:]]
        env = os.environ | {"SHOAL_PORT": str(shoal.port)}
        assert subprocess.run(command, env=env).returncode == 0
        redis.kill()
        assert subprocess.run(command, env=env).returncode == 1
