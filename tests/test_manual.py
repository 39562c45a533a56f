"""The commands in the manual work as printed, and the examples find what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import make_moons

import offline
import stream_algos
from tests.service.cli.pipe.brokers import Mosquitto
from tests.service.processes import ShoalServer, program

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("manual"), job_workers=1) as server:
        yield server


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def example(name, server):
    return run([sys.executable, ROOT / "examples" / name, server.url])


@pytest.mark.parametrize(
    "page", ["README.md", "docs/quickstart.md", "docs/api.md", "docs/fleets.md"]
)
def test_the_commands_work(page, server, tmp_path):
    """Runs every shell block but those that set up or start a server."""
    commands = [b for b in blocks(page, "sh") if not re.match(r"make|docker|git|pip|\. ", b)]
    script = "".join(commands).replace("http://127.0.0.1:8000", server.url)
    assert script.count("curl ") >= 3
    strict = f'set -e\ncurl() {{ {program("curl")} --fail-with-body --noproxy "*" "$@"; }}\n'
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "SHOAL_URL": server.url}
    run([program("bash"), "-c", strict + script], cwd=tmp_path, env=env)
    run([sys.executable, "-c", "".join(blocks(page, "python"))], cwd=tmp_path, env=env)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_prints_what_it_says(page, server, capsys, monkeypatch):
    monkeypatch.setenv("SHOAL_URL", server.url)
    exec(code := "".join(blocks(page, "python")), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print.*  # (.*)", code) != []


def test_the_library_example_of_version_0_1_still_works():
    X, _ = make_moons(2000, noise=0.05, random_state=0)
    model = stream_algos.DenStream().partial_fit(X)
    assert (len(model.clusters()), *model.predict([[9, 9]])) == (2, -1)
    assert offline.cluster(X, "hdbscan").labels.max() + 1 == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_hot_spots_come_and_go_and_keep_their_ids(server):
    morning, afternoon, night = (
        {(round(float(lat), 2), round(float(lon), 2)): spot for spot, lat, lon in found}
        for part in example("gps_hot_spots.py", server).split("At ")[1:]
        for found in [re.findall(r"spot (\d+): (\S+), (\S+),", part)]
    )
    assert (len(morning), len(afternoon), len(night)) == (3, 2, 3)
    assert morning[40.75, -73.99] == afternoon[40.75, -73.99] == night[40.75, -73.99]
    assert night[40.72, -73.96] not in morning.values()


def test_the_planted_faults_are_the_worst_readings(server):
    printed = example("sensor_anomalies.py", server)
    assert set(re.findall(r"reading (\d+):", printed)) == {"1500", "2300", "2900"}
    assert re.findall(r"Incident .*\n  \w+", printed) == [
        "Incident 1: readings 3400 to 3700\n  pressure_bar"
    ]


def test_a_leak_goes_from_the_broker_to_the_webhook(tmp_path):
    with Mosquitto(tmp_path, "allow_anonymous true") as broker:  # as it runs with no settings
        script = ROOT / "examples" / "broker_to_alert.py"
        alert, why, counts = run([sys.executable, script, f"127.0.0.1:{broker.port}"]).splitlines()
    assert alert == "Alert: pump has been odd since reading 450"
    assert re.fullmatch(r"  pressure_bar is (2\.[89]|3\.\d), expected 4\.[456]", why)
    assert counts.endswith("points in pump and set aside 1 message.")


def test_each_topic_is_about_one_thing(server):
    if not os.environ.get("CI"):
        pytest.importorskip("onnxruntime", reason="needs the `examples` extra, and a download")
    topics = example("text_topics.py", server).split("Topic ")[1:]
    subjects = (
        "refund|money|reimburse",
        "password|login|passcode",
        "parcel|package|shipment|delivery",
    )
    found = {tuple(subject for subject in subjects if re.search(subject, t)) for t in topics}
    assert found == {(subject,) for subject in subjects}
