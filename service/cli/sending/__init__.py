"""`shoal send`: a file of any size, as a run of requests that each count exactly once."""
