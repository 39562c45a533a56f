"""Importing this does the slow part of a server's start, so that a fork of the process need not."""

import stream_algos
from service import server
from service.api import app
from service.stores.redis import connect as redis_connect
from tests.faults import crashes

__all__ = ["app", "crashes", "redis_connect", "server"]

stream_algos.warm_up()
