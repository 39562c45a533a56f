"""From a request's bytes to a batch of valid points, and from stored points back to files."""
