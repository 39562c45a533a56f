"""Automatic choices: the number of clusters, a radius, a threshold."""
