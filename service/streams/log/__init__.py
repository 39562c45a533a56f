"""The append-only log: its entries, and where a seq or a time is in it."""
