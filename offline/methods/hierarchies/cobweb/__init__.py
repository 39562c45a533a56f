"""COBWEB, and its tree of concepts."""
