"""The client of a Shoal server. The `shoal` command is built on it."""

from shoal.client.client import Client
from shoal.client.jobs import Job
from shoal.client.stream import Stream

__all__ = ["Client", "Job", "Stream"]
