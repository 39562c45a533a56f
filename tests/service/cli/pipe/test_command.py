"""`shoal pipe`: its options, credentials and TLS."""

import gc
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from service.cli.piping.address import parse
from service.cli.piping.brokers import kafka as kafka_ends
from tests.service.cli.pipe.brokers import Mosquitto, Redis
from tests.service.cli.pipe.conftest import lines, readings
from tests.service.processes import free_port, program

SECRET, IN_URL = "hunter2/?#@", "hunter2%2F%3F%23%40"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One that is its own authority, and its key."""
    cert, key = (tmp_path_factory.mktemp("tls") / name for name in ("cert.pem", "key.pem"))
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=broker"
    words = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert]
    subprocess.run([program("openssl"), *words, "-keyout", key], check=True, capture_output=True)
    return cert, key


def test_it_creates_the_stream_prints_labels_and_keeps_rejects(shoal, redis, name, http, tmp_path):
    redis.publish(name, [*readings(0, 5), b"[\x1b[2J"])
    options = ("--drain", "--to", "-", "--features", "b", "--set", "half_life=500")
    result = shoal("pipe", name, *options, env={"SHOAL_PIPE_SOURCE": redis.address(name)})
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == list(range(5))
    assert result.stderr.endswith(f"Stored 5 points in {name} and set aside 1 message.\n")
    (reject,) = lines(tmp_path / "state" / "shoal" / "rejects" / f"{name}.ndjson")
    assert reject["message"] == "[\x1b[2J"
    about = http.get(f"/v1/streams/{name}").json()
    assert (about["features"], about["settings"]["half_life"]) == (["b"], 500)


def test_latest_leaves_what_came_before_and_a_new_group_reads_it(shoal, redis, name, stored):
    redis.publish(name, readings(0, 5))
    shoal("pipe", name, f"{redis.address(name)}?start=latest", "--drain")
    redis.publish(name, readings(5, 7))
    shoal("pipe", name, redis.address(name), "--drain")
    shoal("pipe", name, f"{redis.url}/0/{name}", "--drain", "--group", "again")
    assert stored("id") == [5, 6, *range(7)]


def test_the_pipe_and_the_broker_work_as_compose_runs_them(shoal, stored, name, tmp_path):
    root = Path(__file__).parents[4]
    service = yaml.safe_load((root / "docker-compose.yml").read_text())["services"]["pipe"]
    settings = (root / "deploy" / "mosquitto.conf").read_text().splitlines()
    own = [line for line in settings if not line.startswith(("listener", "persistence_location"))]
    with Mosquitto(tmp_path, *own) as broker:
        env = {
            variable: re.sub(r"\$\{\w+:-(.*)\}", r"\1", value).replace(
                "mosquitto", f"127.0.0.1:{broker.port}"
            )
            for variable, value in service["environment"].items()
            if variable.startswith("SHOAL_PIPE")
        }
        command = (*service["command"][1:-1], name, "--drain")
        shoal(*command, env=env)
        broker.publish("readings/hall", readings(0, 3))
        shoal(*command, env=env)
    assert stored("id") == [0, 1, 2]


def test_a_cluster_is_followed_to_the_keys_node(shoal, redis_cluster, name, stored):
    owners = [node for node in redis_cluster.nodes if _takes(node, name)]
    owners[0].call("XADD", name, "*", "id", "a", "value", "1.5")
    other = next(node for node in redis_cluster.nodes if node not in owners)
    shoal("pipe", name, f"{other.url}/{name}", "--drain", "--to", f"{other.url}/{{{name}}}out")
    assert stored("id") == ["a"]
    assert owners[0].call("XLEN", f"{{{name}}}out") == 1


def _takes(node, key):
    with node.client() as client:
        return not isinstance(client.pipeline(False).type(key).execute(False)[0], Exception)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("amqp://me:hunter2@127.0.0.1/t", 2, "must be like"),
        ("REDIS", 2, "must be like"),
        ("redis://me:1/hunter2@127.0.0.1:PORT/t", 2, "Percent-encode"),
        ("redis://me:hunter2?x@127.0.0.1:PORT/t", 2, "Percent-encode"),
        ("REDIS/0", 2, "name the stream's key"),
        ("REDIS/t?password=hunter2", 2, "its options are field, start"),
        ("REDIS/t?ca=x", 2, "need rediss://"),
        ("REDIS/t --to REDIS/0/t", 2, "read again"),
        ("REDIS/t --to me:hunter2@127.0.0.1/t", 2, "--to must be like"),
        ("REDIS/t --rejects no/such/folder", 1, "No such file"),
        ("REDIS/text", 1, "not a stream"),
        ("mqtt://127.0.0.1:PORT/a/# --rejects mqtt://127.0.0.1:PORT/a/bad", 2, "read again"),
        ("REDIS/t --to mqtt://127.0.0.1:PORT/a/+", 2, "no wildcard"),
        ("redis://me:hunter2@127.0.0.1:PORT/t", 3, "refused"),
        ("mqtt://me:hunter2@127.0.0.1:PORT/t", 3, "refused"),
        (
            "kafka://me:hunter2@127.0.0.1:PORT/t?sasl.oauthbearer.client.secret=hunter2",
            3,
            "refused",
        ),
        ("kafka://127.0.0.1:PORT/t?enable.auto.commit=true", 2, "sets enable.auto.commit itself"),
        ("kafka://me:hunter2@127.0.0.1:PORT/t?fetch.min.bytes=x&debug=hunter2", 2, "Invalid value"),
        ("kafkas://127.0.0.1:PORT/t?security.protocol=plaintext", 2, "turn TLS off"),
        ("REDIS/t --url http://127.0.0.1:PORT", 3, "Cannot reach"),
    ],
)
def test_a_wrong_start_ends_at_once_and_shows_no_secret(
    shoal, redis, monkeypatch, capfd, arguments, code, words
):
    monkeypatch.setattr(kafka_ends, "CONNECT_SECONDS", 0.2)
    redis.call("SET", "text", "x")
    with socket.socket() as closed:  # bound, so that nothing else listens there
        closed.bind(("127.0.0.1", 0))
        given = arguments.replace("REDIS", redis.url).replace("PORT", str(closed.getsockname()[1]))
        printed = shoal("pipe", "s", *given.split(), code=code).output + capfd.readouterr().err
    assert words in printed
    assert "hunter2" not in printed


def test_a_missing_extra_is_named(shoal, mqtt, monkeypatch):
    monkeypatch.delitem(sys.modules, "service.cli.piping.brokers.mqtt", raising=False)
    monkeypatch.setitem(sys.modules, "paho.mqtt.client", None)
    assert "pip install '.[mqtt]'" in shoal("pipe", "s", mqtt.address("t"), code=1).stderr


@pytest.fixture(params=["rediss", "mqtts"])
def guarded(request, certificate, tmp_path):
    """The scheme and port of a broker that needs TLS, a client's certificate and a password."""
    cert, key = certificate
    if request.param == "rediss":
        port = free_port()
        options = ["--tls-port", str(port), "--tls-cert-file", cert, "--tls-key-file", key]
        options += ["--tls-ca-cert-file", cert, "--user", "me", "on", f">{SECRET}"]
        broker = Redis(tmp_path, *options, "~t*", "+@stream", "+type")
    else:
        users = tmp_path / "users"
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "me", SECRET], check=True)
        files = (f"cafile {cert}", f"certfile {cert}", f"keyfile {key}", f"password_file {users}")
        port = (broker := Mosquitto(tmp_path, *files, "require_certificate true")).port
    with broker:
        yield request.param, port


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # paho, on failure
def test_tls_and_passwords(shoal, guarded, certificate):
    (scheme, port), (cert, key) = guarded, certificate

    def printed(password, trust, code):
        url = f"{scheme}://me:{password}@127.0.0.1:{port}/t{{}}?cert={cert}&key={key}{trust}"
        output = shoal(
            "pipe", "s", url.format(1), "--to", url.format(2), "--drain", code=code
        ).output
        assert "hunter2" not in output
        return output

    assert f"Piping {scheme}://127.0.0.1:{port}/t1 into s" in printed(IN_URL, f"&ca={cert}", 0)
    assert "certificate verify failed" in printed(IN_URL, "", 3)
    assert any(map(printed("hunter2", f"&ca={cert}", 1).count, ["invalid user", "Not authorized"]))
    gc.collect()  # or a later test is blamed for the socket that paho left open


def test_kafka_gets_its_credentials_and_certificates(certificate):
    cert, key = certificate
    url = f"kafkas://me:{IN_URL}@one,two:1,[::1]/t?ca={cert}&cert={cert}&key={key}"
    assert kafka_ends._access(parse(url, "")) == {
        "bootstrap.servers": "one:9093,two:1,[::1]:9093",
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "me",
        "sasl.password": SECRET,
        "ssl.ca.location": str(cert),
        "ssl.certificate.location": str(cert),
        "ssl.key.location": str(key),
    }
