"""A model needs one registration, and the whole service follows."""

from tests.service.processes import ShoalServer
from tests.service.samples import Stream


class WithAThirdModel(ShoalServer):
    module = "tests.service.toy"


def clusters(stream):
    found = stream.get("/clusters", model="sides")["clusters"]
    return [(c["id"], c["name"], c["center"], c["weight"]) for c in found]


def test_a_third_model_is_served_like_the_others(tmp_path):
    with WithAThirdModel(tmp_path) as server, server.client() as client:
        stream = Stream(client, missing="mean", sides={"border": 5})
        assert stream.call("POST", "/predict", [1, 1])["side"] == -1
        assert stream.post([[0, 2], [2, 4], [10, None]])["side"] == [0, 0, 1]
        assert stream.post([20, 5]).keys() == {"seq", "cluster", "outlier_score", "kmeans", "side"}
        stream.call("PATCH", "/clusters/1?model=sides", {"name": "far"})
        assert clusters(stream) == [(0, None, [1, 3], 2), (1, "far", [15, 4], 2)]
        assert [row["seq"] for row in stream.rows(model="sides", cluster=1)] == [2, 3]

        changed = stream.call("PATCH", "", {"sides": {"border": 1}})
        assert changed["settings"]["sides"] == {"border": 1}
        backup = stream.send("GET", "/backup").content
        assert client.post("/v1/restore?name=copy", content=backup).status_code == 201
        copy = Stream(client, "copy")
        assert clusters(copy) == clusters(stream)
        assert copy.call("POST", "/predict", [[0, 0], [2, 0]])["side"] == [0, 1]

        scene = client.post("/dashboard/streams/s/scene", json={"model": "sides"}).json()
        assert (scene["models"][-1], [cluster["name"] for cluster in scene["clusters"]]) == (
            ["sides", "Sides"],
            [None, "far"],
        )
        schemas = client.get("/openapi.json").json()["components"]["schemas"]
        assert "side" in schemas["Learnt"]["properties"]
        assert "sides" in schemas["SettingsChange"]["properties"]
