"""Indices and statistics that describe a clustering."""
