"""Shoal for Python programs."""

DEFAULT_URL = "http://127.0.0.1:8000"
