"""A worker process. It takes pickled tasks from its own server on standard input, one at a time.

Each message, in either direction, is its length in eight bytes and then a pickle.
"""

import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable

import msgspec
import psutil

import offline

LENGTH_BYTES = 8
_PROGRESS_SECONDS = 0.1


def main() -> None:
    if sys.platform == "win32":  # so that ingest comes first
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)  # a step down from the server's own priority, which is always allowed
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def reply(*message: object) -> None:
        data = pickle.dumps(message)
        replies.write(len(data).to_bytes(LENGTH_BYTES))
        replies.write(data)
        replies.flush()

    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(tasks,), daemon=True).start()
    offline.warm_up()
    reply("ready")
    while True:
        reply(*_outcome(tasks.get(), reply))


def _receive(tasks: queue.SimpleQueue[bytes]) -> None:
    """Pass on tasks, and end the process, in mid-job too, when the server is gone."""
    while length := sys.stdin.buffer.read(LENGTH_BYTES):
        tasks.put(sys.stdin.buffer.read(int.from_bytes(length)))
    os._exit(0)


def _outcome(task: bytes, reply: Callable[..., None]) -> tuple[str, object]:
    plan, context = pickle.loads(task)
    reported, reported_stage = 0.0, ""

    def progress(fraction: float, stage: str) -> None:
        nonlocal reported, reported_stage
        if stage != reported_stage or time.monotonic() - reported > _PROGRESS_SECONDS:
            reported, reported_stage = time.monotonic(), stage
            reply("progress", float(fraction), stage)

    try:
        result = offline.run(plan, progress).to_dict()
        result["used"]["label"] = context.pop("label", None)
        return "done", msgspec.json.encode(result | context, enc_hook=lambda array: array.tolist())
    except offline.OfflineError as error:
        return "failed", str(error)
    except Exception:
        return "crashed", traceback.format_exc()


if __name__ == "__main__":
    main()
