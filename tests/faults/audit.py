"""Holds a server to what it told its clients."""

import sqlite3
from contextlib import closing

import numpy as np
import redis

from service.settings import StreamSettings
from service.streams.fold.state import StreamState
from service.streams.log import entries
from shoal import limits
from stream_algos import OUTLIER_THRESHOLD, DenStream, OnlineKMeans
from tests.faults.traces import traces
from tests.faults.traffic import HALF_LIFE, SETTINGS


class Broken(AssertionError):
    """A promise was not kept."""


def require(condition, promise):
    if not condition:
        raise Broken(promise)


def audit(stream, ledger):
    """Check a stream that nobody is writing to. Returns how many points it has."""
    rows = _acknowledged(ledger)
    about = stream.get()
    require(about["seen"] == len(rows), "the stream counts the acknowledged points, and no others")
    kept = list(enumerate(rows))[about["stored"]["from"] :]
    require(_stored(stream) == kept, "each point is stored at its acknowledged seq")
    scores = _check_models(stream, ledger, np.array([[row["x"], row["y"]] for row in rows]))
    _check_events(stream, ledger)
    _check_incidents(stream, ledger, scores)
    _check_history(stream, ledger)
    return len(rows)


def audit_erasure(stream, ledger, read_log, read_raw):
    """As `audit`, for a stream that has been erased from, has a pin `early`, and is not trimmed.

    Returns how many points it has had, and how many of them are erased.
    """
    raw, rows = read_raw(), _acknowledged(ledger)  # first, since a backup would finish a purge
    ids = {id for asked, _, _ in ledger.erasures for id in asked}
    require(ids, "the run erases points")
    require(not any(found for *_, found in ledger.erasures), "an erased point is found no more")
    require(sum(n for _, n, _ in ledger.erasures) <= len(ids), "no erased point is counted twice")
    require(stream.get()["seen"] == len(rows), "an erased point keeps its seq")
    kept = [(seq, row) for seq, row in enumerate(rows) if row["id"] not in ids]
    require(_stored(stream) == kept, "just the points that are not erased are stored")
    pin = stream.get("/windows/early")
    pinned = [(seq, row) for seq, row in kept if seq < pin["to"]]
    same = (_stored(stream, window="early"), pin["count"]) == (pinned, len(pinned))
    require(same, "just the points that are not erased are pinned")

    def bytes_of(rows):
        return [value for row in rows for value in (f'"{row["id"]}"', row["x"], row["y"])]

    gone, last = bytes_of(row for row in rows if row["id"] in ids), bytes_of([kept[-1][1]])
    for place, data in {"store": raw, "backup": stream.send("GET", "/backup").content}.items():
        left = traces(data, last + gone)
        promise = f"no byte is left of just the erased points: the {place} has {left}, not {last}"
        require(left == last, promise)

    seen, erased = 0, []
    for entry in (entries.decode(data) for _, data in read_log()):
        seen += entries.span(entry)
        if isinstance(entry, entries.Erase) and entry.runs:
            runs = np.frombuffer(entry.runs, "<i8").reshape(-1, 2)
            erased.append((seen, [seq for run in runs for seq in range(*run)]))
    points = np.array([[row["x"], row["y"]] for row in rows])
    _check_incidents(stream, ledger, _check_models(stream, ledger, points, erased), but=["why"])
    _check_events(stream, ledger, but=["center"])
    return len(rows), len(ids)


def audit_log(stream, ledger, read_log):
    """Check every answer about the clusters against a clean fold of a log that is whole."""
    answers = [answer for answer in [*ledger.clusters, stream.get("/clusters")] if answer["seen"]]
    state, truth = StreamState(StreamSettings(**SETTINGS)), {}
    for expected, (position, data) in enumerate(read_log(), 1):
        require(position == expected, "the log has no gap")
        state.fold([entries.decode(data)], [len(data)])
        if state.models and not state.stale():
            truth[state.facts.seen] = _clusters(state.models.main)
    for answer in answers:
        if not answer["stale"]:
            same = _answered(answer) == truth.get(answer["seen"])
            require(same, "the clusters that a client saw are those of the log")
    events = [(e["n"], e["seq"], e["type"], e["cluster"]) for e in stream.get("/events")["events"]]
    folded = [(e.n, e.seq, e.type, e.cluster) for e in state.facts.events]
    require(events == folded, "the events are those of the log")
    frames = [
        (f["seq"] + 1, f["time"], [(c["id"], c["weight"]) for c in f["clusters"]])
        for f in stream.get("/history")["frames"]
    ]
    folded = [
        (f.seen, f.time, [(c.id, c.weight) for c in f.clusters()])
        for f in state.observers.history.frames
    ]
    require(frames == folded, "the history is that of the log")


def sqlite_log(folder, name):
    """A stream's positions and entries, read without Shoal's own code."""
    with closing(sqlite3.connect(f"{(folder / 'shoal.db').as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(
            "SELECT log.position, data FROM log JOIN streams ON stream = id "
            "WHERE name = ? AND published ORDER BY 1",
            (name,),
        ).fetchall()


def redis_log(url, name, kind=redis.Redis):
    with kind.from_url(url) as client:
        incarnation = client.get(f"shoal:{{{name}}}:current").decode()
        log, apart, bodies = (
            f"shoal:{{{name}}}:{incarnation}:{k}" for k in ("log", "apart", "bodies")
        )
        found = [
            (int(id.removesuffix(b"-0")), values[b"data"]) for id, values in client.xrange(log)
        ]
        data, places = (
            client.hgetall(bodies),
            client.zrangebyscore(apart, 0, "+inf", withscores=True),
        )
    return sorted(found + [(int(place), data[member.split()[0]]) for member, place in places])


def _stored(stream, **window):
    page, rows = stream.get("/points", fields="seq,id,x,y", **window), []
    while True:
        rows += [(row.pop("seq"), row) for row in page["points"]]
        if not page["next"]:
            return rows
        page = stream.client.get(page["next"]).json()


def _acknowledged(ledger):
    """The acknowledged rows, by seq."""
    posts, rows = {}, []
    for key, sent, answer in ledger.posts:
        first = posts.setdefault(key, (answer["seq"], sent))
        require(first[0] == answer["seq"], "a repeated key is answered with its first seq")
    for seq, sent in sorted(posts.values(), key=lambda post: post[0]):
        require(seq == len(rows), "each seq is acknowledged for exactly one point")
        rows += sent
    return rows


def _check_models(stream, ledger, points, erased=()):
    """`erased` has the count of points at each erasure, and the seqs that went."""
    shared = {"half_life": HALF_LIFE, "features": ("x", "y")}
    denstream = DenStream(**shared, **SETTINGS["denstream"])
    kmeans, scores = OnlineKMeans(**shared, **SETTINGS["kmeans"]), []
    for seen, seqs in [*erased, (len(points), [])]:
        kmeans.partial_fit(part := points[len(scores) : seen])
        scores += denstream.learn(part).outlier_score.tolist()
        for model in (denstream, kmeans) if seqs else ():
            model.erase(model.preprocessor.erase(points[seqs]))
    expected, found = denstream.micro_clusters(), stream.get("/micro-clusters")["micro_clusters"]
    for name in ("id", "center", "weight", "radius"):
        same = [row[name] for row in found] == getattr(expected, name).tolist()
        require(same, "the micro-clusters are those of the acknowledged points")
    same = _answered(stream.get("/clusters", model="kmeans")) == _clusters(kmeans)
    require(same, "the k-means centres are those of the acknowledged points")
    for _, rows, answer in ledger.posts:
        if not answer.get("duplicate"):
            same = (
                np.ravel(answer["outlier_score"]).tolist() == scores[answer["seq"] :][: len(rows)]
            )
            require(same, "the scores are those of the acknowledged points")
    return scores


def _check_events(stream, ledger, but=()):
    events, blank = stream.get("/events")["events"], dict.fromkeys(but)
    events = [event | blank for event in events]
    require(events and events[0]["n"] == 1, "the run has events, and few enough to keep them all")
    same = all(events[event["n"] - 1 : event["n"]] == [event | blank] for event in ledger.events)
    require(same, "every event that a client saw survives")
    known = {-1}.union(*([event["cluster"], *event["related"]] for event in events))
    seen = {cluster["id"] for answer in ledger.clusters for cluster in answer["clusters"]}
    for _, _, answer in ledger.posts:
        seen.update(np.ravel(answer.get("cluster", -1)).tolist())
    require(seen <= known, "every id that a client saw survives")


def _check_incidents(stream, ledger, scores, but=()):
    incidents = stream.get("/incidents")["incidents"]
    found = [(i["from"], i["to"], i["outliers"], i["peak"]) for i in incidents]
    require(found == _alarms(scores), "the incidents are those of the acknowledged points")
    for seen in ledger.incidents:
        fixed = ("n", "from", "since") if seen["to"] is None else seen.keys() - but
        same = [[i[name] for name in fixed] for i in incidents[seen["n"] - 1 : seen["n"]]]
        require(
            same == [[seen[name] for name in fixed]], "every incident that a client saw survives"
        )


def _alarms(scores):
    """Each incident's from, to, outliers and peak, by the rule in docs/outliers.md."""
    runs, alarm, opened = [], 0, set()
    for seq, score in enumerate(scores):
        if score <= OUTLIER_THRESHOLD:
            alarm = max(alarm - 1, 0)
            continue
        if not alarm:
            runs.append([])
        runs[-1].append(seq)
        alarm = min(alarm + 5, 50)
        if alarm >= 25:
            opened.add(runs[-1][0])
    return [
        (
            run[0],
            None if alarm and run is runs[-1] else run[-1] + 1,
            len(run),
            max(scores[seq] for seq in run),
        )
        for run in runs
        if run[0] in opened
    ]


def _check_history(stream, ledger):
    frames = {frame["seq"]: frame for frame in stream.get("/history")["frames"]}
    thinned = len(frames) == limits.FRAMES
    for seen in ledger.frames:
        same = frames.get(seen["seq"], seen if thinned else None) == seen
        require(same, "every frame that a client saw survives until it is thinned out")


def _clusters(model):
    return [(c.id, c.center.tolist(), c.weight, c.radius) for c in model.clusters()]


def _answered(answer):
    return [(c["id"], c["center"], c["weight"], c["radius"]) for c in answer["clusters"]]
