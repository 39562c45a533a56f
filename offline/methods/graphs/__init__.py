"""Methods that join the points that lie within a threshold of each other."""
