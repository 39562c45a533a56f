"""DenStream: micro-clusters, the clusters that they form, and their ids."""
