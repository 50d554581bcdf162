"""The HTTP server, with its TLS and passwords."""
