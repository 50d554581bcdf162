"""A simulated fleet that stands in for the sources."""
