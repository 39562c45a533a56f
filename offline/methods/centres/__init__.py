"""Methods that describe each cluster by a centre."""
