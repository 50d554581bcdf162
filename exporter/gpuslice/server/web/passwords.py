"""Basic auth. bcrypt is slow on purpose, so wrong guesses get a bounded share of a core, and wait behind others."""

import base64
import hashlib
import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar

import bcrypt

K = TypeVar("K")

_BCRYPT_BYTES = 72
_SHARE_OF_A_CORE = 0.2
_BURST = 5.0
"""Guessing may run this many seconds ahead of its share, so that a few mistakes delay nobody."""
_MAX_WAITING = 32
_MAX_WAIT = 20.0
_PAUSE = 0.5
"""Before a refusal. A client that retries at once would otherwise keep a core busy with HTTP alone."""
_REMEMBERED = 4096


class _Tally(Generic[K]):
    """Counts the keys that were last added to."""

    def __init__(self) -> None:
        self._counts: dict[K, int] = {}

    def __getitem__(self, key: K) -> int:
        return self._counts.get(key, 0)

    def add(self, key: K) -> None:
        self._counts[key] = self._counts.pop(key, 0) + 1
        if len(self._counts) > _REMEMBERED:
            del self._counts[next(iter(self._counts))]


@dataclass(frozen=True, eq=False)
class _Attempt:
    address: str
    digest: bytes


class Passwords:
    def __init__(self) -> None:
        self._salt = secrets.token_bytes(16)
        self._changed = threading.Condition()
        self._right: set[bytes] = set()
        self._wrong = _Tally[bytes]()
        self._asked = _Tally[bytes]()
        self._mistakes = _Tally[str]()
        """By address."""
        self._waiting: list[_Attempt] = []
        self._hashing = False
        self._rested_at = 0.0

    def refusal(self, users: Mapping[str, str], authorization: str, address: str) -> HTTPStatus | None:
        login = _parse(authorization)
        if login is None:
            return HTTPStatus.UNAUTHORIZED
        user, password = login
        # An unknown user costs as much as a known one, so that the time tells nothing.
        hashed = users.get(user, next(iter(users.values()))).encode()
        digest = hashlib.blake2b(repr((user, user in users, hashed, password)).encode(), key=self._salt).digest()
        attempt = _Attempt(address, digest)
        if not self._is_judged(attempt) and self._await_turn(attempt):
            started, right = time.thread_time(), False
            try:
                right = bcrypt.checkpw(password, hashed) and user in users
            finally:
                self._record(attempt, right, time.thread_time() - started)
        if digest in self._right:
            return None
        time.sleep(_PAUSE)
        return HTTPStatus.UNAUTHORIZED if self._wrong[digest] else HTTPStatus.TOO_MANY_REQUESTS

    def _is_judged(self, attempt: _Attempt) -> bool:
        return attempt.digest in self._right or self._wrong[attempt.digest] > 0

    def _rank(self, attempt: _Attempt) -> tuple[int, int]:
        """The least goes first. Within one address, a scraper stands out by coming back with the same password."""
        return self._mistakes[attempt.address], -self._asked[attempt.digest]

    def _await_turn(self, attempt: _Attempt) -> bool:
        """False if it was put off, or if another request had the same password judged meanwhile."""
        deadline = time.monotonic() + _MAX_WAIT
        with self._changed:
            self._asked.add(attempt.digest)
            self._waiting.append(attempt)
            if len(self._waiting) > _MAX_WAITING:
                self._waiting.remove(max(reversed(self._waiting), key=self._rank))
            if attempt in self._waiting:
                self._changed.notify_all()  # The order may have changed, and another may have lost its place.
            while attempt in self._waiting and not self._is_judged(attempt) and (now := time.monotonic()) < deadline:
                wake_at = deadline
                if not self._hashing and attempt is min(self._waiting, key=self._rank):
                    wake_at = min(deadline, self._rested_at - _BURST)
                    if wake_at <= now:
                        self._waiting.remove(attempt)
                        self._hashing = True
                        return True
                self._changed.wait(wake_at - now)
            if attempt in self._waiting:
                self._waiting.remove(attempt)
                self._changed.notify_all()
            return False

    def _record(self, attempt: _Attempt, right: bool, cost: float) -> None:
        with self._changed:
            if right:
                self._right.add(attempt.digest)
            else:
                self._wrong.add(attempt.digest)
                self._mistakes.add(attempt.address)
                self._rested_at = max(self._rested_at, time.monotonic()) + cost / _SHARE_OF_A_CORE
            self._hashing = False
            self._changed.notify_all()


def _parse(authorization: str) -> tuple[str, bytes] | None:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        name, _, password = base64.b64decode(encoded, validate=True).partition(b":")
        return name.decode(), password[:_BCRYPT_BYTES]
    except ValueError:
        return None
