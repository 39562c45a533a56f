"""Erasing points by id or by age: finding them, and purging them from the store."""
