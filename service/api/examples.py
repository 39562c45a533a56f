"""What /docs fills in. Left to itself it makes values up from the schemas, such as half_life 1.

Examples name streams of their own, and the first body of a change changes nothing that matters.
"""

from typing import Any

STREAM = "docs-example"
_PATH = f"/v1/streams/{STREAM}"
_CORNERS = [(1, 2), (9, 3), (4, 9)]
_ROWS = [
    f"docs-{i},{x + i * 7 % 11 / 10:g},{y + i * 5 % 13 / 10:g}\n"
    for i, (x, y) in enumerate(_CORNERS * 20)
]

SETUP = [
    {
        "method": "POST",
        "path": f"{_PATH}/upload",
        "type": "text/csv",
        "body": "id,x,y\n" + "".join(_ROWS),
    },
    {
        "method": "PUT",
        "path": f"{_PATH}/windows/example",
        "type": "application/json",
        "body": '{"from": 0, "to": 30}',
    },
]
"""The requests that make what the examples refer to. /docs sends them when it is missing."""

# By the end of the path that leads to the parameter, or else by operation.
_IN_PATH = {"/streams/{name}": STREAM, "/clusters/{id}": 0, "/windows/{window}": "example"}
_NEW_NAMES = {"create_stream": "docs-new", "upload_points": "docs-upload"}

_POINTS = {
    "one point": [1.5, 2],
    "named fields": {"x": 1.5, "y": 2, "kind": "taxi"},
    "a batch": [[1.5, 2], [3, 4]],
}
_BODIES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("add_points", "upload_points", "predict_points", "preview_points"), _POINTS),
    "create_stream": {"places": {"features": ["lat", "lon"], "half_life": "6h"}},
    "change_stream": {"no change": {}, "a long memory": {"half_life": 1_000_000}},
    "find_points": {"two ids": {"ids": ["docs-0", "docs-1"]}},
    "erase_points": {"one id": {"ids": ["docs-59"]}},
    "create_key": {"a reader": {"name": STREAM, "role": "read", "streams": STREAM}},
    "name_cluster": {"a name": {"name": "example"}},
    "pin_window": {"a range of seq": {"from": 0, "to": 30}},
    "cluster_window": {
        "k-means": {"algorithm": "kmeans", "params": {"k": 3}, "window": {"last": 1000}},
        "by density": {"algorithm": "hdbscan", "window": {"last": 1000}},
    },
    "cluster_inline": {
        "points": {"algorithm": "kmeans", "params": {"k": 2}, "points": [0, 1, 2, 10, 11, 12]},
        "distances": {
            "algorithm": "kmedoids",
            "params": {"k": 2},
            "distances": [[0, 1, 9], [1, 0, 8], [9, 8, 0]],
        },
    },
}


def add_examples(schema: dict[str, Any]) -> None:
    """Give every JSON body of an OpenAPI document examples: its own, ours, or an empty object."""
    schema["x-example-setup"] = SETUP
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            name = operation["operationId"]
            for parameter in operation.get("parameters", ()):
                lead, marker, _ = path.partition(f"{{{parameter['name']}}}")
                place = f"/{lead.rstrip('/').rpartition('/')[2]}/{marker}"
                if parameter["in"] == "path" and place in _IN_PATH:
                    parameter["example"] = _NEW_NAMES.get(name, _IN_PATH[place])
            content = operation.get("requestBody", {}).get("content", {})
            if (body := content.get("application/json")) is not None:
                values = _BODIES.get(name, {"nothing": {}})
                body.setdefault("examples", {key: {"value": v} for key, v in values.items()})
