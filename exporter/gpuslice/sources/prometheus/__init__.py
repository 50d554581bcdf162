"""Reading history back from Prometheus, or from a server with its query API."""
