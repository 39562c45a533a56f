"""Distances, and the searches that several algorithms share."""
