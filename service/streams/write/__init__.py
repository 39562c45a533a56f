"""What a writer decides before it appends: which points to admit, and when to refresh."""
