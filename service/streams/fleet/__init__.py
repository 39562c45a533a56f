"""A fleet: a stream with `by`, which holds no points itself and sends each to a member."""
