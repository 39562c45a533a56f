"""Small seeded data sets, and shorthand for talking to a stream."""

import numpy as np


def blobs(centres, each, spread=0.3, seed=0):
    """Shuffled Gaussian blobs, and the blob of each point."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(centres)), each))
    points = np.asarray(centres, float)[truth]
    return points + rng.normal(0, spread, points.shape), truth


class Stream:
    """Calls under /v1/streams/{name} that must succeed, and give the JSON answer."""

    def __init__(self, client, name="s", **settings):
        self.client, self.path = client, f"/v1/streams/{name}"
        if settings:
            self.call("PUT", "", settings)

    def send(self, method, path, body=None, **options):
        body = body.tolist() if isinstance(body, np.ndarray) else body
        given = {"content": body} if isinstance(body, str | bytes) else {"json": body}
        return self.client.request(method, self.path + path, **given, **options)

    def call(self, method, path, body=None, **options):
        response = self.send(method, path, body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def post(self, points, **params):
        return self.call("POST", "/points", points, params=params)

    def get(self, path="", **params):
        return self.call("GET", path, params=params)

    def rows(self, **params):
        return self.get("/points", **params)["points"]

    def refusal(self, method, path, body=None, status=422, **options):
        """The problem details of a call that must fail with `status`."""
        response = self.send(method, path, body, **options)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        return response.json()

    def refuses(self, points, status=422):
        return self.refusal("POST", "/points", points, status)


def run_job(client, path, algorithm, params=None, **request):
    """The result of a job that must succeed."""
    body = {"algorithm": algorithm, "params": params or {}, **request}
    response = client.post(f"{path}/offline", json=body, params={"wait": 55})
    assert (response.status_code, response.json()["status"]) == (200, "done"), response.text
    return response.json()["result"]
