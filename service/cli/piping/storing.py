"""Stores a part once, sets aside what the stream refuses, and labels the rest."""

import re
from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

from service.cli.piping.ends import Output
from service.cli.piping.parts import Part, Reject, fields_of
from shoal.client import Stream
from shoal.errors import Conflict, InvalidPoint, MalformedBody, StaleSequence, TooLarge
from shoal.points.formats import media

REFUSALS = (InvalidPoint, MalformedBody, TooLarge)

_LABELS = ("cluster", "outlier_score", "kmeans", "stream")  # the last is a fleet's member
_REFUSED = "The stream refused it. The server gives reasons for the first ten in a request."
_KEPT_BYTES = 100_000  # of a message that is set aside, so that a broker will take it


class Stored(NamedTuple):
    labels: dict[
        str, Iterable[Any]
    ]  # a value for each of the part's points, if they were asked for
    before: bool  # whether an earlier request stored them


def store(stream: Stream, part: Part, labels: bool) -> Stored:
    """Leaves in the part only the points that are stored. It may be called again after an error.

    Raises KeyReused if the part was first sent in another form.
    """
    mark = {"Shoal-Producer": part.producer, "Shoal-Sequence": str(part.sequence)}
    try:
        answer = _post(stream, part, "/points", {"labels": labels, "bad_rows": "skip"}, mark)
    except StaleSequence:  # a later part is stored, so this one's outputs were all written
        part.rejects.clear()
        return Stored({}, before=True)
    if answer.get("duplicate"):
        return stored_before(stream, part, labels)
    return Stored(_labels_in(answer), before=False)


def stored_before(stream: Stream, part: Part, labels: bool) -> Stored:
    """The first answer is lost, so the labels are those that the points get now."""
    try:
        answer = _post(stream, part, "/predict", {}, {}) if labels else {}
    except Conflict:  # the stream has no features
        answer = dict.fromkeys(_LABELS[:-1])
    return Stored(_labels_in(answer), before=True)


def _labels_in(answer: dict[str, Any]) -> dict[str, Iterable[Any]]:
    return {name: answer[name] or repeat(None) for name in _LABELS if name in answer}


def _post(stream: Stream, part: Part, route: str, query: Any, mark: dict[str, str]) -> Any:
    """Post the part's points, less any that make the server refuse them all."""
    headers = {"Content-Type": media.JSON, **mark}
    while points := part.points:
        try:
            answer = stream.request(
                "POST", route, params=query, headers=headers, content=part.body()
            )
        except REFUSALS as error:
            row, is_one = error.members.get("row"), points[0].message is points[-1].message
            if type(row) is not int and not is_one:
                raise
            # Bad rows are skipped, so arrays that cannot be stored are refused for being arrays.
            is_all = type(row) is not int or (mark and type(points[0].row) is list)
            rows: Any = range(len(points)) if is_all else [row]
            part.reject(dict.fromkeys(rows, reason_in(error.detail)))
        else:
            skipped, reasons = answer.get("skipped", []), map(reason_in, answer.get("reasons", []))
            part.reject({row: next(reasons, _REFUSED) for row in skipped})
            return answer
    return {}


def reason_in(detail: str) -> str:
    """Without the row's number in a request that the user never saw."""
    return re.sub(r"^Row \d+: (.)", lambda found: found[1].upper(), detail)


def labelled(part: Part, stored: Stored) -> list[Output]:
    """Each point with its labels. A field of its own by one of their names gets an underscore."""
    outputs = []
    for (message, row, item), *labels in zip(part.points, *stored.labels.values(), strict=False):
        added = dict(zip(stored.labels, labels, strict=True))
        added["source"] = message.place if item is None else f"{message.place}#{item}"
        if stored.before:
            added["replayed"] = True
        own = row if type(row) is dict else fields_of(row)
        if not own.keys().isdisjoint(added):
            own = {_free(name, own) if name in added else name: v for name, v in own.items()}
        outputs.append(Output(message.key, own | added))
    return outputs


def _free(name: str, taken: dict[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name


def rejected(rejects: list[Reject]) -> list[Output]:
    """A record for each message, with the first reason, and which `items` if only some are bad."""
    outputs: dict[int, Output] = {}
    for message, reason, item in rejects:
        if message.number not in outputs:
            text = message.payload[:_KEPT_BYTES].decode(errors="backslashreplace")
            fields = {"source": message.place, "reason": reason, "message": text}
            outputs[message.number] = Output(message.key, fields)
        if item is not None:
            outputs[message.number].fields.setdefault("items", []).append(item)
    return [outputs[number] for number in sorted(outputs)]
