"""Who may ask: the web config in force, and its checks on each request."""

import base64
import hashlib
import logging
import secrets
import ssl
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from gpuslice.model.errors import UsageError

if TYPE_CHECKING:
    from gpuslice.server.web.config import WebConfig

log = logging.getLogger(__name__)

_RECHECK = 1.0
_BCRYPT_BYTES = 72


def _load(path: str | None) -> "WebConfig | None":
    """With no file, the libraries that read one need not be installed."""
    if not path:
        return None
    from gpuslice.server.web.config import WebConfig

    return WebConfig(path)


class Access:
    def __init__(self, path: str | None) -> None:
        self._path = path
        self.config = _load(path)
        self._stamp = self._read_stamp()
        self._salt = secrets.token_bytes(16)
        self._accepted: set[bytes] = set()
        self._hashing = threading.Lock()
        self._lock = threading.Lock()
        self._bucket_full_at = 0.0

    @property
    def tls(self) -> ssl.SSLContext | None:
        return self.config.tls if self.config else None

    @property
    def headers(self) -> dict[str, str]:
        return self.config.headers if self.config else {}

    def follow(self, stop: threading.Event) -> None:
        """Pick up renewed certificates and changed passwords. A file that turned bad leaves the old one in force."""
        while self._path and not stop.wait(_RECHECK):
            if (stamp := self._read_stamp()) == self._stamp:
                continue
            self._stamp = stamp
            try:
                self.config = _load(self._path)
            except UsageError as error:
                log.warning("%s; keeping the earlier settings", error)

    def _read_stamp(self) -> list[object]:
        stamp: list[object] = []
        for path in self.config.files if self.config else ():
            with suppress(OSError):
                status = path.stat()
                stamp.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return stamp

    def refusal(self, connection: Any, authorization: str) -> HTTPStatus | None:
        config = self.config
        if config is None:
            return None
        if config.tls and not isinstance(connection, ssl.SSLSocket):
            return HTTPStatus.FORBIDDEN  # It was opened before TLS was switched on.
        if config.allowed_names:
            names = (connection.getpeercert() or {}).get("subjectAltName", ())
            if config.allowed_names.isdisjoint(name for _, name in names):
                return HTTPStatus.FORBIDDEN
        if config.request_interval and not self._take_token(config):
            return HTTPStatus.TOO_MANY_REQUESTS
        if config.users and not self._knows(config, authorization):
            return HTTPStatus.UNAUTHORIZED
        return None

    def _take_token(self, config: "WebConfig") -> bool:
        with self._lock:
            now = time.monotonic()
            full_at = max(self._bucket_full_at, now) + config.request_interval
            if full_at > now + config.request_interval * config.rate_limit.burst:
                return False
            self._bucket_full_at = full_at
            return True

    def _knows(self, config: "WebConfig", authorization: str) -> bool:
        import bcrypt

        scheme, _, encoded = authorization.partition(" ")
        try:
            name, _, password = base64.b64decode(encoded, validate=True).partition(b":")
            user = name.decode()
        except ValueError:
            return False
        if scheme.lower() != "basic":
            return False
        # An unknown user costs as much as a known one, so that the time tells nothing.
        hashed = config.users.get(user, next(iter(config.users.values()))).encode()
        password = password[:_BCRYPT_BYTES]
        key = hashlib.blake2b(hashed + password, key=self._salt).digest()
        if user in config.users and key in self._accepted:
            return True
        # bcrypt is slow on purpose. One guess at a time leaves the CPU to the scraper whose password is cached.
        if not self._hashing.acquire(timeout=10):
            return False
        try:
            known = bcrypt.checkpw(password, hashed) and user in config.users
        finally:
            self._hashing.release()
        if known:
            self._accepted.add(key)
        return known
