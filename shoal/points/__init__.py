"""From a body or a data frame to a batch of valid points, for the server and the library."""
