"""Distances, and the searches that several algorithms share."""

TREE_DIMENSIONS = 20
"""Up to this many numeric columns, neighbours are found with a k-d tree."""
WIDE_DIMENSIONS = 48
"""Above this many, straight-line neighbours are shortlisted by matrix products."""
