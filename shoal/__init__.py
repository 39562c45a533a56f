"""Shoal for Python programs."""
