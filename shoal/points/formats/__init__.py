"""Readers of the file formats. `decoding` chooses among them, and `shoal send` shares them."""
