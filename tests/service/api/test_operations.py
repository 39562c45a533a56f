"""What operators see."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.service.samples import Stream, run_job


def test_metrics_follow_ingest_refreshes_and_jobs(server):
    def metrics(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    with server.client() as client:
        before, stream = metrics(client), Stream(client, "measured")
        stream.post([[1], [2], [9]])
        stream.refuses([1, 2])
        run_job(client, stream.path, "kmeans", {"k": 2})
        change = {key: value - before.get(key, 0) for key, value in metrics(client).items()}
    request = ("shoal_request_seconds_count", "POST", "/v1/streams/{name}/points")
    assert (change[*request, "200"], change[*request, "422"]) == (1, 1)
    assert change["shoal_request_seconds_count", "POST", "/v1/streams/{name}/offline", "200"] == 1
    assert (change["shoal_points_total",], change["shoal_job_seconds_count", "done"]) == (3, 1)
    assert change["shoal_store_append_seconds_count",] >= change["shoal_refresh_seconds_count",] > 0
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert any(line.get("stream") == "measured" for line in lines)


def test_unknown_paths_and_methods_are_problems_too(client):
    stream = Stream(client)
    assert stream.refusal("GET", "/nothing", status=404)["code"] == "not_found"
    assert stream.refusal("PUT", "/clusters", status=405)["code"] == "method_not_allowed"
    assert stream.refusal("PUT", "", "{", status=400)["code"] == "malformed_body"
