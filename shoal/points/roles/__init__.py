"""What a column's name and values say about its role. `layout.infer_layout` puts it together."""

EVIDENCE = 20
"""The rows that a batch needs before its values, and not only its names, decide a role."""
