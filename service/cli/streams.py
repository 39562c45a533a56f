"""Commands that look at streams, or delete them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from string import digits
from typing import Annotated, Any

from typer import Argument, Option, confirm

from service.cli.descriptions import description_lines
from service.cli.options import AsJson, Stream, Url, connect, given, nested
from service.cli.output import counted, listed, say, say_json, say_table
from service.cli.past import moment
from shoal import DEFAULT_URL
from shoal.limits import SHORT_VECTOR

Model = Annotated[str | None, Option(help="Which online model's clusters. Omitted: the main one.")]


def streams(
    prefix: Annotated[
        str, Argument(help="Only names that start so. FLEET: gives a fleet's members.")
    ] = "",
    troubled: Annotated[
        bool, Option("--troubled", help="Only those with an open incident.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """List the streams, each fleet as one."""
    with connect(url) as client:
        found = client.streams(prefix, members=False, troubled=troubled)
    if as_json:
        say_json({"streams": found})
    elif found:
        titles = {"name": "stream", "seen": "points"}
        more = {"by": "by", "members": "members", "open_incidents": "open incidents"}
        titles |= {key: title for key, title in more.items() if any(s.get(key) for s in found)}
        say_table(list(titles.values()), [[s.get(key, "") for key in titles] for s in found])
    elif prefix or troubled:
        say("There is no such stream.")
    else:
        say("There are no streams. `shoal send STREAM FILE` makes one.")


def show(stream: Stream, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Print a stream's columns, stored range and settings."""
    with connect(url) as client:
        about = client.stream(stream).describe()
    if as_json:
        say_json(about)
        return
    first, to = about["stored"]["from"], about["stored"]["to"]
    kept = in_members(about) or f"; {to - first:,} stored, from seq {first}"
    say(f"{stream}: {counted(about['seen'], 'point')}{kept}")
    say_columns(about)
    for name, value in about["settings"].items():
        if type(value) is dict:
            value = ", ".join(f"{k}={v}" for k, v in value.items() if v is not None)
        if name not in ("features", "metric") and (value or name == "half_life"):
            say(f"{name + ':':12}{value or 'none'}")


def update(
    stream: Stream,
    changes: Annotated[
        list[str],
        Argument(metavar="NAME=VALUE...", help="Such as denstream.n_clusters=5, or =null to undo."),
    ],
    url: Url = DEFAULT_URL,
) -> None:
    """Change a live stream's settings. Its clusters keep their ids and names."""
    with connect(url) as client:
        client.stream(stream).update(**nested(changes, "NAME=VALUE"))
    say(f"Updated {stream}.")


def delete(
    stream: Stream,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Delete a stream with its points and models, or a fleet with its members."""
    with connect(url) as client:
        if not yes:
            about = client.stream(stream).describe()
            what = counted(about["seen"], "point") + in_members(about)
            confirm(f"Delete {stream!r} with its {what}?", abort=True, err=True)
        client.stream(stream).delete()
    say(f"Deleted {stream}.")


def clusters(
    stream: Stream,
    model: Model = None,
    describe: Annotated[
        bool | None,
        Option(help="Say what sets each cluster apart. The default for a table of the present."),
    ] = None,
    at: Annotated[str | None, Option(help="A time: the clusters as they were then.")] = None,
    geojson: Annotated[bool, Option("--geojson", help="Print places as GeoJSON.")] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Print a stream's clusters."""
    describe = not (as_json or geojson or at) if describe is None else describe
    query = given({"model": model, "describe": describe, "at": at or None})
    with connect(url) as client:
        if geojson:
            say_json(client.stream(stream).geojson(**query))
            return
        answer = client.stream(stream).request("GET", "/clusters", params=query)
        if as_json:
            say_json(answer)
            return
        about = client.stream(stream).describe()
    found = sorted(answer["clusters"], key=lambda cluster: -cluster["weight"])
    state = " (still warming up)" if answer["status"] == "warming_up" else ""
    state += " (the newest are left out: the store is failing)" if answer["stale"] else ""
    state += f", as of {moment(answer['time'])}" if at else ""
    say(f"{stream}: {counted(len(found), 'cluster')} in {counted(answer['seen'], 'point')}{state}")
    named = ["name"] if any(cluster["name"] for cluster in found) else []
    keys, features = ["id", *named, "weight", "radius"], answer["features"]
    say_clusters(found, keys, features, about["metric"])
    if not describe:
        return
    hidden = {"seq", "cluster", about["roles"].get("time", "time"), *features}
    for cluster in found:
        if lines := list(description_lines(cluster["description"], hidden)):
            print()
            say(f"Cluster {cluster['id']}" + (f": {cluster['name']}" if cluster["name"] else ""))
        for title, text in lines:
            say(f"  {title:9}{text}")


def tree(stream: Stream, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Print the groups above a stream's clusters, the clusters, and their parts."""
    with connect(url) as client:
        answer = client.stream(stream).request("GET", "/tree")
    if as_json:
        say_json(answer)
        return
    children = defaultdict(list)
    for branch in answer["branches"]:
        children[branch["parent"]].append(branch)
    waiting = [(root, 0) for root in children[None]]
    if not waiting:
        say(f"{stream} has no clusters.")
    while waiting:
        branch, depth = waiting.pop()
        title = "" if branch["cluster"] is None else f"cluster {branch['cluster']}"
        title += f" ({branch['name']})" if branch["name"] else ""
        size = f"weight {branch['weight']:,.0f}, radius {branch['radius']:.4g}"
        say("  " * depth + (f"{title}: {size}" if title else size))
        waiting += [(child, depth + 1) for child in reversed(children[branch["id"]])]


def in_members(about: dict[str, Any]) -> str:
    """What follows a fleet's count of points."""
    return f" in {counted(about['members'], 'member')}" if about.get("by") else ""


def say_columns(about: dict[str, Any]) -> None:
    roles = [
        f"{name} (as {role})" if name != role else name for role, name in about["roles"].items()
    ]
    say(f"features:   {listed(about['features'])}")
    say(f"roles:      {listed(roles)}")
    say(f"attributes: {listed(about['attributes'])}")
    if about["features"]:
        say(f"metric:     {about['metric']} ({about['metric_reason']})")
    by_reason: dict[tuple[str, str], list[str]] = {}
    for column in about["columns"]:
        if column["role"] != "feature":
            by_reason.setdefault((column["role"], column["reason"]), []).append(column["name"])
    for (role, reason), names in by_reason.items():
        say(f"  {listed(names)}: {role} ({reason})")


def say_clusters(
    found: list[dict[str, Any]], keys: list[str], features: Sequence[str], metric: str
) -> None:
    """A table of `keys` and of each centre's first few coordinates, unless it is an embedding."""
    if not found:
        return
    features = _readable(features, metric)
    width = min(SHORT_VECTOR, len(found[0].get("center") or ()), len(features))
    rows = [[*(c[key] for key in keys), *(c.get("center") or ())[:width]] for c in found]
    say_table([*keys, *features[:width]], rows)
    if 0 < width < len(features):
        say(f"Centres are cut to {width} of {len(features):,} features; --json has them whole.")


def _readable(features: Sequence[str], metric: str) -> list[str]:
    """The features before the first embedding, whose own are numbered: x0, x1 and so on."""
    names: list[str] = []
    for _, group in groupby(features, lambda name: name.rstrip(digits)):
        if len(run := list(group)) > (1 if metric == "cosine" else SHORT_VECTOR):
            break
        names += run
    return names
