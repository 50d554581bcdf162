"""Talking to an API server: connecting, listing and watching."""
