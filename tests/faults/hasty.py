"""The `shoal` command, set to take snapshots and trim very often, so that kills land among them.

It can run with one of the bugs below, which shows that the audit can fail.
"""

import os

import stream_algos
from service.cli import app
from service.stores import sqlite
from service.streams import replica
from service.streams.fleet import routing
from service.streams.log import index as log_index


def keys_do_not_survive():
    class Forgetful(sqlite.Folder):
        def __init__(self, path):
            super().__init__(path)
            self.db.execute("DELETE FROM receipts")

    sqlite.Folder = Forgetful


def members_keep_no_receipts():
    commit_all = routing.commit_all
    routing.commit_all = lambda writes: commit_all([w._replace(receipts=()) for w in writes])


def a_snapshot_loads_with_another_half_life():
    _after_loading(lambda state: state.models.main.set_half_life(1.001 * state.settings.half_life))


def a_snapshot_miscounts_its_incidents():
    def miscount(state):
        for incident in state.observers.incidents.kept:
            incident.outliers += 1

    _after_loading(miscount)


def a_snapshot_loses_its_first_frame():
    _after_loading(lambda state: state.observers.history.frames.pop(0))


def erasure_spares_the_k_means_sample():
    stream_algos.OnlineKMeans.erase = lambda *_: None


def _after_loading(harm):
    decode = replica.decode_snapshot

    def sloppy(data):
        state = decode(data)
        harm(state)
        return state

    replica.decode_snapshot = sloppy


def hurry(assign=setattr):
    assign(replica, "SNAPSHOT_ENTRIES", 20)
    assign(log_index, "SEGMENT_ENTRIES", 8)


def serve(arguments, env, log, bug):
    """Make this process the command, with its output in a file."""
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for output in (1, 2):
            os.dup2(file.fileno(), output)
    hurry()
    if bug:
        globals()[bug]()
    app(arguments)
