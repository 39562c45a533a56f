"""Online k-means."""
