"""A file a command. Each imports its libraries when it runs, so that it needs no others and starts fast."""
