"""Frozen plain data. No I/O and no third-party imports."""
