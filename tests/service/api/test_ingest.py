def test_a_point_gets_its_place_and_labels(client):
    answer = client.post("/v1/streams/s/points", json=[1.5, 2]).json()
    assert answer == {"seq": 0, "cluster": -1, "outlier_score": 0, "kmeans": 0}
