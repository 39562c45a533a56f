"""Seeded readings of some pumps."""

import numpy as np


def readings(pumps, each, seed=0, shift=0.0):
    """Shuffled rows. Each pump has two states, in a place of its own."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.repeat(np.arange(len(pumps)), each))
    values = rng.normal(shift, 0.3, (len(order), 2)) + 8 * rng.integers(2, size=(len(order), 1))
    return [
        {"pump": pumps[p], "flow": flow + 100 * p, "heat": heat}
        for p, (flow, heat) in zip(order.tolist(), values.tolist(), strict=True)
    ]


def seen(client, **query):
    """How many points each listed stream has."""
    response = client.get("/v1/streams", params=query)
    assert response.status_code == 200, response.text
    return {stream["name"]: stream["seen"] for stream in response.json()["streams"]}
