"""Live streams: each is a log in the store, and models that are a deterministic fold over it."""
