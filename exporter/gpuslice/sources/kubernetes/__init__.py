"""Objects from an API server, or from files that kubectl saved."""
