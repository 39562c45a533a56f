"""Reading a stream: windows, pinned windows, cluster members and predictions."""
