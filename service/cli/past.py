"""Commands that tell what has happened to a stream: its outliers, incidents and history."""

from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Option

from service.cli.descriptions import rounded, typical_text
from service.cli.options import AsJson, Stream, Url, connect
from service.cli.output import counted, say, say_json, say_table
from shoal import DEFAULT_URL

Since = Annotated[str | None, Option(help="The earliest time.")]
Until = Annotated[str | None, Option(help="The time after the latest.")]

_HISTORY_ROWS, _HISTORY_CLUSTERS = 24, 8


def outliers(
    stream: Stream,
    limit: Annotated[int, Option(help="How many to print.")] = 20,
    last: Annotated[int | None, Option(help="Only among the newest points, this many.")] = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Print a stream's highest-scoring points, and why."""
    with connect(url) as client:
        found = client.stream(stream).outliers(limit=limit, last=last, since=since, until=until)
    if as_json:
        say_json({"outliers": found})
    elif found:
        rows = [(row.seq, round(row.outlier_score, 3), _reasons(row.why)) for row in found]
        say_table(["seq", "score", "why"], rows)
    else:
        say("No point has been scored there.")


def incidents(
    stream: Stream,
    follow: Annotated[bool, Option(help="Go on, and print each as it opens and ends.")] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Print a stream's runs of outliers."""
    with connect(url) as client:
        source = client.stream(stream)
        if follow:
            for incident in source.incidents(follow=True):
                (say_json if as_json else _say_incident)(incident)
            return
        found = source.incidents()
    if as_json:
        say_json({"incidents": found})
        return
    say(f"{stream}: {counted(len(found), 'incident')}")
    for incident in found:
        _say_incident(incident)


def history(
    stream: Stream,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Print the weights of a stream's heaviest clusters over time."""
    with connect(url) as client:
        frames = client.stream(stream).history(since=since, until=until)
    if as_json:
        say_json({"frames": frames})
        return
    if not frames:
        say("There is no frame in that span.")
        return
    last = len(frames) - 1
    shown = [
        frames[i] for i in sorted({last * i // _HISTORY_ROWS for i in range(_HISTORY_ROWS + 1)})
    ]
    every = [cluster for frame in shown for cluster in frame.clusters]
    titles = {c["id"]: c["name"] or f"cluster {c['id']}" for c in every}
    heaviest = dict.fromkeys(c["id"] for c in sorted(every, key=lambda c: -c["weight"]))
    ids, rows = sorted(list(heaviest)[:_HISTORY_CLUSTERS]), []
    for frame in shown:
        weights = {c["id"]: round(c["weight"], 1) for c in frame.clusters}
        rows.append([moment(frame.time), frame.seq, *(weights.get(id, "") for id in ids)])
    say_table(["time", "seq", *(titles[id] for id in ids)], rows)
    if len(shown) < len(frames) or len(ids) < len(titles):
        say(f"Frames or clusters are left out; --json has all {counted(len(frames), 'frame')}.")


def moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (ValueError, OverflowError):
        return f"{seconds:g}"


def _say_incident(incident: Any) -> None:
    end = "and still open" if incident.to is None else f"to {moment(incident.until)}"
    start = f"from {moment(incident.since)} (seq {incident['from']})"
    member = f" of {incident.stream}" if "stream" in incident else ""
    say(f"Incident {incident.n}{member}: {start} {end}, {counted(incident.outliers, 'outlier')}")
    if incident.why:
        say(f"  {_reasons(incident.why)}")


def _reasons(why: list[dict[str, Any]]) -> str:
    return "; ".join(map(_reason, why))


def _reason(reason: dict[str, Any]) -> str:
    values = f"{rounded(reason['value'])}, expected {rounded(reason['expected'])}"
    if "cluster" not in reason:
        return f"{reason['feature']} {values}"
    typical = typical_text(reason["typical"] or {}, {"seq", "cluster", "time"})
    nearest = f"nearest is cluster {reason['name'] or reason['cluster']}, cosine {values}"
    return f"{nearest}: {typical}" if typical else nearest
