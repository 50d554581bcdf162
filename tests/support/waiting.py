"""Waiting for a condition. The limits only end a failed test; none is a claim about speed."""

import time


def eventually(check, timeout=60, every=0.05):
    """Call `check` until it returns something other than False or None with no failed assertion."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            assert result, f"{check} still gives {result!r}"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(every)


def until_equal(read, expected, timeout=60):
    def check():
        actual = read()
        assert actual == expected, f"{actual!r} is still not {expected!r}"
        return True

    eventually(check, timeout)
