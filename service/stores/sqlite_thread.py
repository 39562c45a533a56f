"""The one thread that talks to SQLite. Writes that arrive together share a commit."""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class _Call(NamedTuple):
    function: Callable[[sqlite3.Connection], Any]
    writes: bool
    future: asyncio.Future[Any]


class SqliteThread:
    """Runs functions on a connection. One that raises changes nothing, and fails no other."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        self._calls: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="sqlite", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[sqlite3.Connection], T], writes: bool) -> asyncio.Future[T]:
        if self._closed:  # or it would wait for ever
            raise sqlite3.ProgrammingError("the store has been closed")
        future = self._loop.create_future()
        self._calls.put(_Call(function, writes, future))
        return future

    async def close(self) -> None:
        self._closed = True
        self._calls.put(None)
        await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        while True:
            waiting = [self._calls.get()]
            waiting += [self._calls.get() for _ in range(self._calls.qsize())]
            if writes := [call for call in waiting if call and call.writes]:
                self._loop.call_soon_threadsafe(_settle, writes, self._commit(writes))
            for call in waiting:
                if call and not call.writes:
                    self._loop.call_soon_threadsafe(_settle, [call], [self._outcome(call)])
            if None in waiting:
                return

    def _outcome(self, call: _Call) -> Any:
        try:
            return call.function(self._connection)
        except Exception as error:
            return error

    def _commit(self, calls: list[_Call]) -> list[Any]:
        db, outcomes = self._connection, []
        try:
            with db:
                db.execute("BEGIN IMMEDIATE")
                for call in calls:
                    changes = db.total_changes
                    outcome = self._outcome(call)
                    if isinstance(outcome, sqlite3.Error) or (
                        isinstance(outcome, Exception) and db.total_changes != changes
                    ):
                        raise outcome
                    outcomes.append(outcome)
        except Exception as error:
            if len(calls) == 1 or len(outcomes) == len(calls):  # the commit itself may have failed
                return [error] * len(calls)
            return [self._commit([call])[0] for call in calls]
        return outcomes


def _settle(calls: list[_Call], outcomes: list[Any]) -> None:
    for call, outcome in zip(calls, outcomes, strict=True):
        if call.future.cancelled():
            continue
        if isinstance(outcome, Exception):
            call.future.set_exception(outcome)
        else:
            call.future.set_result(outcome)
