"""Commands for batch jobs."""

import csv
import io
import json
import re
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from service.cli import options, output
from service.cli.options import AsJson, Stream, Url, connect, given, names, nested
from service.cli.output import Failure, counted, listed, say, say_json, say_table, shown
from service.cli.streams import say_clusters
from shoal import DEFAULT_URL

if TYPE_CHECKING:
    from shoal import client as library

_POLL_SECONDS = 0.25
_SHOWN_CLUSTERS = 30
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")

Out = Annotated[
    Path | None, Option(help="Save each point's cluster as CSV, or the whole result as .json.")
]


def offline(
    stream: Stream,
    algorithm: Annotated[str, Argument(help="One that `shoal algorithms` lists.")],
    params: Annotated[
        list[str] | None,
        Option("--param", "-p", metavar="NAME=VALUE", help="A parameter, such as k=3."),
    ] = None,
    last: options.Last = None,
    first: options.First = None,
    to: options.To = None,
    since: options.Since = None,
    until: options.Until = None,
    pinned: options.Pinned = None,
    features: Annotated[
        str | None, Option(help="Columns, separated by commas. Omitted: the stream's.")
    ] = None,
    label: Annotated[str | None, Option(help="The column of true classes.")] = None,
    metric: Annotated[str | None, Option(help="Omitted: the stream's.")] = None,
    scale: Annotated[str | None, Option(help="Omitted: as the stream does.")] = None,
    more: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other key of the job, such as seed=1."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Run a batch algorithm on a stream's stored points.

    Ctrl-C cancels the job.
    """
    from shoal.client.arguments import merged

    window = {"last": last, "from": first, "to": to, "since": since, "until": until, "name": pinned}
    request = {"algorithm": algorithm, "params": nested(params, "-p"), "window": given(window)}
    request |= given(
        {"features": names(features), "label": label, "metric": metric, "scale": scale}
    )
    request = merged(request, nested(more, "--set"))
    with connect(url) as client:
        _deliver(lambda: _run(client.stream(stream), request), out, as_json)


def jobs(
    stream: Annotated[str | None, Argument(help="Only this stream's.")] = None,
    limit: Annotated[int, Option(help="How many ended jobs, at most.")] = 20,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """List the queued, running and recent batch jobs."""
    with connect(url) as client:
        found = [job.state for job in client.jobs(stream, limit)]
    if as_json:
        say_json({"jobs": found})
    elif found:
        say_table(["id", "stream", "algorithm", "created", "status"], map(_job_row, found))
    else:
        say("There are no jobs.")


def job(
    job_id: Annotated[str, Argument(metavar="ID", help="One that `shoal jobs` lists.")],
    cancel: Annotated[bool, Option("--cancel", help="Cancel it, unless it has ended.")] = False,
    out: Out = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Wait for a batch job and print its result, or cancel it.

    Ctrl-C leaves the job running.
    """
    with connect(url) as client:
        found = client.job(job_id)
        if not cancel:
            _deliver(lambda: _follow(found), out, as_json)
            return
        found.cancel()
    if as_json:
        say_json(found.state)
    else:
        say(f"The job's status is {found.state['status']}.")


def algorithms(
    name: Annotated[str | None, Argument(help="Print this one's parameters.")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """List the batch algorithms and their parameters."""
    with connect(url) as client:
        every = client.algorithms()
    if not (found := [entry for entry in every if name in (None, entry["name"])]):
        raise Failure(f"There is no algorithm {name!r}. `shoal algorithms` lists them.")
    if as_json:
        say_json({"algorithms": found})
    elif name:
        params = found[0]["params"]["properties"]
        rows = [(n, json.dumps(p.get("default")), p.get("description")) for n, p in params.items()]
        say_table(["parameter", "default", "meaning"], rows)
    else:
        listing = [(entry["name"], ", ".join(entry["params"]["properties"])) for entry in found]
        say_table(["algorithm", "parameters"], listing)


def _job_row(job: dict[str, Any]) -> tuple[str, ...]:
    status = job["status"]
    if status == "running":
        status = f"{job['stage']}, {job['progress']:.0%}"
    created = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(job["created"]))
    return job["id"], job["stream"] or "", job["algorithm"], created, status


def _deliver(finish: Callable[[], dict[str, Any]], out: Path | None, as_json: bool) -> None:
    with ExitStack() as stack:
        sink = out and stack.enter_context(output.writing(out))  # a bad path fails before the job
        job = finish()
        if out and sink:
            whole = out.suffix.lower() == ".json"
            sink.write((json.dumps(job) if whole else _labels_csv(job["result"])).encode())
    if str(out) != "-":
        (say_json if as_json else _say_job)(job)


def _follow(job: "library.Job", stopping: Callable[[], bool] = lambda: False) -> dict[str, Any]:
    """Show the job's progress until it is done. It is cancelled once `stopping` says so."""
    with output.progress(job.state["algorithm"]) as bar:
        while not job.ended:
            if stopping():
                job.cancel()
                raise Failure("The job is cancelled.", output.INTERRUPTED)
            bar(job.state.get("progress") or None, job.state.get("stage") or "")
            job.refresh(_POLL_SECONDS)
    job.result()  # raises if it failed
    return job.state


def _run(stream: "library.Stream", request: dict[str, Any]) -> dict[str, Any]:
    # A first Ctrl-C is put off until the job's id is known. A second one is not.
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, stop)
    try:
        return _follow(stream.submit_job(request), lambda: stopping)
    finally:
        signal.signal(signal.SIGINT, usual)


def _say_job(job: dict[str, Any]) -> None:
    result, used = job["result"], job["result"]["used"]
    found = sorted(result["clusters"], key=lambda cluster: -cluster["size"])
    window, noise = result.get("window"), result["labels"].count(-1)
    say(
        f"{job['algorithm']}: {counted(len(found), 'cluster')} in "
        f"{counted(len(result['labels']), 'point')}"
        + (f" (seq {window['from']} up to {window['to']})" if window else "")
        + (f", {noise:,} of them noise" if noise else "")
    )
    say(f"columns:   {listed(used['features'] + used['attributes'])}")
    say(f"distance:  {used['metric']}, scale {used['scale']}")
    for title, pairs in (("estimated", result["estimated"]), ("left out", result["left_out"])):
        if pairs:
            say(f"{title + ':':11}{listed([f'{k} ({shown(v)})' for k, v in pairs.items()])}")
    print()
    say_clusters(found[:_SHOWN_CLUSTERS], ["id", "size"], used["features"], used["metric"])
    if len(found) > _SHOWN_CLUSTERS:
        say(f"Only the largest {_SHOWN_CLUSTERS} are shown; --json has them all.")
    indices = [(name, v) for name, v in result["validity"].items() if type(v) in (int, float)]
    if indices:
        print()
        say_table(["index", "value"], indices)


def _labels_csv(result: dict[str, Any]) -> str:
    columns = {"seq": result.get("seq"), "id": result.get("ids"), "cluster": result["labels"]}
    columns["role"] = result.get("roles")
    if result.get("groups"):
        groups: list[list[str]] = [[] for _ in result["labels"]]
        for number, rows in enumerate(result["groups"]):
            for row in rows:
                groups[row].append(str(number))
        columns["groups"] = list(map(" ".join, groups))
    named = [*given(columns).items(), *result.get("keys", {}).items()]
    text = io.StringIO()
    writer = csv.writer(text)
    cells = (map(_as_plain_text, [name, *column]) for name, column in named)
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue()


def _as_plain_text(cell: Any) -> Any:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if type(cell) is str and _FORMULA.match(cell) else cell
