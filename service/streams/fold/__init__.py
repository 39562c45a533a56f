"""A stream's state as a deterministic fold over its log, and its snapshots."""
