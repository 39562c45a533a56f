"""The Shoal server: HTTP API, live streams, stores, jobs, dashboard and command line."""
