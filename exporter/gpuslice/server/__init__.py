"""HTTP, the refresh loop, and the threads that drive the sources."""
