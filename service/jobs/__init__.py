"""Batch jobs: prepared in the server, run in worker processes, recorded in the store."""
