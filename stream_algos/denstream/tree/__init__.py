"""The automatic link: one tree over the micro-clusters, and the clusters as a cut of it."""
