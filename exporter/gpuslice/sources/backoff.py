"""How long to wait before trying a source again."""

import random

MAX_RETRY_DELAY = 15.0


def retry_delay(failures: int, at_least: float = 0.0) -> float:
    """A random part of a doubling window, so that exporters which failed together do not return together."""
    window = min(MAX_RETRY_DELAY, 0.5 * 2.0 ** min(failures, 10))
    floor = min(max(at_least, window / 10), MAX_RETRY_DELAY * 2 / 3)
    return random.uniform(floor, min(MAX_RETRY_DELAY, floor + window))
