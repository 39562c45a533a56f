"""Where streams are kept: one interface, on SQLite or on Redis."""
