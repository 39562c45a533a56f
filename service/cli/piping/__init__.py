"""`shoal pipe`: messages from a broker into a stream, and labelled points out."""
