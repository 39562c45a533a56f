"""The automatic macro step."""
