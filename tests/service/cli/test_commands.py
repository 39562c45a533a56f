import csv
import json
import signal
import subprocess
import sys

import httpx2
import pyarrow.parquet
import pytest
import typer

from service.cli import app
from service.config import Config
from shoal.client import Client
from tests.service.processes import free_port
from tests.service.samples import blobs

HOSTILE = "[red]\x1b]0;x\x07:smile:"


@pytest.fixture
def path(http, name):
    """A stream with two groups of points."""
    path = f"/v1/streams/{name}"
    rows = [{"id": f"={i}", HOSTILE: 50 * (i % 2), "b": -1} for i in range(40)]
    http.put(path, json={"denstream": {"epsilon": 1, "link": "epsilon"}})
    http.post(f"{path}/points", json=rows).raise_for_status()
    return path


def test_help_imports_nothing_heavy():
    script = "import sys, service.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "httpx2", "pyarrow", "rich"} & set(loaded)


def test_serve_documents_every_setting():
    options = {p.name: p.help for p in typer.main.get_command(app).commands["serve"].params}
    assert list(options) == list(Config.model_fields)
    for name, field in Config.model_fields.items():
        assert options[name].startswith(field.description)
        assert not field.default or f"[default: {field.default}]" in options[name]


def test_bad_settings_give_one_line_and_no_secret(shoal, monkeypatch):
    monkeypatch.setenv("SHOAL_WORKERS", "hunter2")
    (line,) = shoal("serve", "--port", 70_000, code=2).stderr.splitlines()
    assert "--port: " in line
    assert "SHOAL_WORKERS: " in line
    assert "hunter2" not in line


def test_key_says_when_there_is_none(shoal, tmp_path):
    assert "no key in" in shoal("key", "--data-dir", tmp_path, code=1).stderr


def test_errors_have_their_exit_codes(shoal, name, tmp_path):
    assert "no stream" in shoal("clusters", name, code=1).stderr
    assert "No such file" in shoal("send", name, tmp_path / "absent.csv", code=1).stderr
    assert "NAME=VALUE" in shoal("offline", name, "kmeans", "-p", "3", code=2).stderr
    assert "not a stream's name" in shoal("delete", "..", "--yes", code=2).stderr
    error = shoal("streams", "--url", f"http://me:hunter2@127.0.0.1:{free_port()}", code=3).stderr
    assert "shoal serve" in error
    assert "hunter2" not in error


def answering(monkeypatch, answer):
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lambda _, request: answer(request))


def test_the_key_is_sent(shoal, monkeypatch):
    def answer(request):
        is_known = request.headers.get("Authorization") == "Bearer hunter2"
        return httpx2.Response(200 if is_known else 401, json={"streams": []})

    answering(monkeypatch, answer)
    assert "SHOAL_API_KEY" in shoal("streams", code=1).stderr
    monkeypatch.setenv("SHOAL_API_KEY", "hunter2")
    assert "no streams" in shoal("streams").stdout


def test_clusters_are_a_table_in_which_text_stays_text(shoal, name, http, path):
    answer = json.loads(shoal("clusters", name, "--json").stdout)
    assert answer == http.get(f"{path}/clusters").json()
    http.patch(f"{path}/clusters/{answer['clusters'][0]['id']}", json={"name": HOSTILE})
    printed = shoal("clusters", name, "--no-describe").stdout
    assert "2 clusters in 40 points" in printed
    assert printed.count(r"[red]\x1b]0;x\x07:smile:") == 2
    assert {tuple(line.split()[-2:]) for line in printed.splitlines()[-2:]} == {
        ("0", "-1"),
        ("50", "-1"),
    }
    described = shoal("clusters", name).stdout
    assert r"high     [red]\x1b]0;x\x07:smile: 50 (100%; others 0%)" in described
    assert "\x1b" not in printed + described + shoal("show", name).stdout


@pytest.mark.parametrize(("metric", "width"), [("cosine", 3), ("euclidean", 20)])
def test_embeddings_are_shown_as_words(shoal, name, http, metric, width):
    texts = [f"the refund is late {HOSTILE}\nagain", "the parcel is now lost"]
    rows = [{"x": [i % 2, 1 - i % 2] + [0] * (width - 2), "text": texts[i % 2]} for i in range(60)]
    http.put(f"/v1/streams/{name}", json={"metric": metric, "kmeans": {"k": 2}})
    http.post(f"/v1/streams/{name}/points", json=rows).raise_for_status()
    printed = shoal("clusters", name, "--model", "kmeans").stdout
    assert "words    lost, now, parcel\n" in printed
    assert r"text = the refund is late [red]\x1b]0;x\x07:smile:\nagain" in printed
    assert "x0" not in printed.replace(r"\x07", "")
    answer = json.loads(shoal("clusters", name, "--model", "kmeans", "--json", "--describe").stdout)
    assert {c["description"]["typical"]["text"] for c in answer["clusters"]} == set(texts)


def test_streams_are_listed_and_deleted_only_when_confirmed(shoal, name, path):
    shoal("delete", name, input="n\n", code=1)
    assert [name, "40"] in map(str.split, shoal("streams").stdout.splitlines())
    shoal("delete", name, input="y\n")
    assert name not in shoal("streams", "--json").stdout


def test_export(shoal, name, path, tmp_path):
    shoal("export", name, tmp_path / "a.parquet", "--last", 3)
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet")["seq"].to_pylist() == [37, 38, 39]
    assert shoal("export", name, "-", "--to", 1, "--fields", "seq,b").stdout == '"seq","b"\n0,-1\n'


def test_backup_and_restore(shoal, name, http, path, tmp_path, monkeypatch):
    file = tmp_path / "a.shoal"
    shoal("backup", name, file)
    assert "already" in shoal("restore", file, code=1).stderr
    assert "40 points" in shoal("restore", file, "--name", name + "2").stdout
    assert http.get(f"{path}2/points").json() == http.get(f"{path}/points").json()

    whole = file.read_bytes()
    answering(monkeypatch, lambda _: httpx2.Response(200, content=whole[:-9]))
    assert "incomplete" in shoal("backup", name, file, code=1).stderr
    assert file.read_bytes() == whole
    assert list(tmp_path.iterdir()) == [file]


def test_offline(shoal, name, path, tmp_path):
    out = tmp_path / "labels.csv"
    printed = shoal("offline", name, "kmeans", "-p", "k=2", "--last", 10, "--out", out).stdout
    assert "kmeans: 2 clusters in 10 points (seq 30 up to 40)" in printed
    assert ["silhouette", "1"] in map(str.split, printed.splitlines())
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [(row["seq"], row["id"]) for row in rows] == [(str(i), f"'={i}") for i in range(30, 40)]
    assert [row["cluster"] for row in rows] in (["0", "1"] * 5, ["1", "0"] * 5)
    assert "kk" in shoal("offline", name, "kmeans", "-p", "kk=2", code=1).stderr
    assert "min_samples" in shoal("algorithms", "dbscan").stdout

    job_id, *about, _, _, status = shoal("jobs", name).stdout.splitlines()[-1].split()
    assert (about, status) == ([name, "kmeans"], "done")
    assert shoal("job", job_id).stdout == printed
    assert shoal("job", job_id, "--cancel").stdout == "The job's status is done.\n"


def test_ctrl_c_cancels_the_job(shoal, name, path, monkeypatch):
    ask, asked = Client.request, []

    def interrupted(server, method, path, **options):
        asked.append((method, answer := ask(server, method, path, **options)))
        if method == "POST":
            signal.raise_signal(signal.SIGINT)
            return answer | {"status": "queued"}  # however quick it was
        return answer

    monkeypatch.setattr(Client, "request", interrupted)
    assert "cancelled" in shoal("offline", name, "kmeans", "-p", "k=2", code=130).stderr
    assert [(method, job["id"]) for method, job in asked[1:]] == [("DELETE", asked[0][1]["id"])]


def test_the_past_is_printed(shoal, http, name):
    rows = [{"time": 60 * i, "lat": 40 + i % 7 / 1e3, "lon": 3 + i % 11 / 1e3} for i in range(700)]
    for row in rows[600:620]:
        row["lon"] = 4
    http.post(f"/v1/streams/{name}/points", json=rows).raise_for_status()
    assert shoal("incidents", name).output.splitlines()[1] == (
        "Incident 1: from 1970-01-01T10:00:00Z (seq 600) to 1970-01-01T10:19:00Z, 20 outliers"
    )
    assert "lon 4, expected 3.0" in shoal("outliers", name, "--limit", 1).output
    assert "1970-01-01T11:39:00Z" in shoal("history", name, "--since", 40_000).output
    assert "as of 1970-01-01T08:19:00Z" in shoal("clusters", name, "--at", 30_000).output
    assert json.loads(shoal("clusters", name, "--geojson").output)["type"] == "FeatureCollection"


def test_coarser_and_finer_clusters_and_their_tree(shoal, http, name, write):
    points = blobs([[0, 0], [30, 0], [0, 200], [30, 200]], 100)[0]
    file = write("a.ndjson", "\n".join(map(json.dumps, points.tolist())))

    def ids():
        return [c["id"] for c in json.loads(shoal("clusters", name, "--json").stdout)["clusters"]]

    shoal("send", name, file, "--n-clusters", 2, "--max-radius", 50)
    assert "n_clusters=2, max_radius=50" in shoal("show", name).stdout
    first, second = ids()
    http.patch(f"/v1/streams/{name}/clusters/{first}", json={"name": HOSTILE})
    root, *lines = shoal("tree", name).stdout.splitlines()
    assert root.startswith("weight 39")
    titles = sorted(line.split()[1] for line in lines if line.startswith("  cluster"))
    assert titles == [f"{first}", f"{second}:"]
    assert "\x1b" not in "".join(lines)
    assert len(json.loads(shoal("tree", name, "--json").stdout)["branches"]) == len(lines) + 1
    shoal("update", name, "denstream.n_clusters=null", "denstream.max_radius=null")
    assert len(ids()) == 4
    assert "denstream.mu" in shoal("update", name, "denstream.mu=9", code=1).stderr


def test_erase_takes_ids_from_arguments_and_a_file(shoal, name, http, stored):
    rows = [{"id": id, "x": 1.5} for id in ("a", "b,c", "é f", "a", "kept")]
    http.post(f"/v1/streams/{name}/points", json=rows)
    assert "Found 2 points" in shoal("erase", name, "a", "--dry-run").output
    assert (
        "Erased 4 points" in shoal("erase", name, "a", "--file", "-", input="b,c\r\n\né f\n").output
    )
    assert stored("id") == ["kept"]
    assert "give some ids" in shoal("erase", name, code=2).output
