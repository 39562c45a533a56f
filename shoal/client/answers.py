"""What a server answers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


class Record(dict[str, Any]):
    """A JSON object whose keys are also attributes. A list of them makes a data frame."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"There is no {name!r}, but: {', '.join(self)}") from None


class Description(Record):
    sampled: int
    features: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    words: list[dict[str, Any]]
    typical: dict[str, Any] | None


class Cluster(Record):
    id: int
    name: str | None
    center: list[float]
    weight: float
    radius: float
    description: Description  # only if it was asked for


class Branch(Record):
    id: int
    parent: int | None
    cluster: int | None
    name: str | None
    center: list[float]
    weight: float
    radius: float


class Event(Record):
    """From a fleet it also has its member's name, `stream`, and a `cursor`. So has an incident."""

    n: int
    seq: int
    time: float | None
    type: Literal["born", "merged", "split", "died"]
    cluster: int
    related: list[int]
    weight: float
    name: str | None
    related_names: list[str | None]
    center: list[float] | None


class Incident(Record):
    """Its first seq is `incident["from"]`. `to` and `until` are None while it is open."""

    n: int
    to: int | None
    since: float
    until: float | None
    outliers: int
    peak: float
    worst: int
    why: list[dict[str, Any]]


@dataclass(frozen=True)
class Labels:
    """A value for each row that was given. A row with no label has -1, and a score of NaN."""

    cluster: NDArray[np.int64]
    outlier_score: NDArray[np.float64]
    kmeans: NDArray[np.int64]
    skipped: list[int]  # the rows that the stream's `missing` left out
    count: int  # the other rows
    seq: int | None  # of the first point that was stored
    filled: int  # blank cells
    stream: list[str | None] | None = None  # from a fleet, each row's member; `seq` is then None


def labels_in(answers: list[tuple[int, dict[str, Any]]]) -> Labels:
    """Join the answers to a run of requests, each with the number of rows that it had."""
    total, start, skipped = sum(rows for rows, _ in answers), 0, []
    columns: dict[str, NDArray[Any]] = {
        "cluster": np.full(total, -1),
        "outlier_score": np.full(total, np.nan),
        "kmeans": np.full(total, -1),
    }
    streams: Any = None
    for rows, answer in answers:
        left_out = answer.get("skipped", [])
        for name, column in columns.items():
            if answer.get(name):
                column[start + np.delete(np.arange(rows), left_out)] = answer[name]
        if "stream" in answer:
            streams = np.full(total, None) if streams is None else streams
            streams[start + np.delete(np.arange(rows), left_out)] = answer["stream"]
        skipped += [start + row for row in left_out]
        start += rows
    seq = next((answer.get("seq") for _, answer in answers if answer["count"]), None)
    count = sum(answer["count"] for _, answer in answers)
    filled = sum(answer.get("filled", 0) for _, answer in answers)
    if streams is not None:
        seq, streams = None, streams.tolist()
    return Labels(**columns, skipped=skipped, count=count, seq=seq, filled=filled, stream=streams)
