"""The HTTP server. It holds a bounded number of connections, and no client can starve another."""

import errno
import http.client
import io
import logging
import os
import socket
import socketserver
import struct
import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from gpuslice.model.errors import GpusliceError
from gpuslice.server.refresh import Refresher
from gpuslice.server.web.access import Gatekeeper
from gpuslice.server.web.outbox import Outbox
from gpuslice.server.web.routes import API, CROWDED, PROBES, Reply, refused, reply_to

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 200
MAX_REQUEST_BYTES = 32 * 1024
_IDLE_TIMEOUT = 90.0  # above the usual scrape intervals, so that Prometheus keeps its connection
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_WARNING_INTERVAL = 60.0
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)
"""conda's Python is built against headers that lack the name. The number is Linux's."""
_CHUNK = 32 * 1024
_CHUNK_TIMEOUT = 15.0
_API_PATIENCE = 1.0
_LONGEST_PAUSE = 1.0
_RESET_AT_CLOSE = struct.pack("ii", 1, 0)


def _connection_limit() -> int:
    """Clients get half of the descriptors at most. The sources need the rest."""
    descriptors = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return min(MAX_CONNECTIONS, descriptors // 2) if descriptors > 1 else MAX_CONNECTIONS


def _drop(connection: socket.socket) -> None:
    """Wakes the connection's thread, which closes it. The reset then frees what the kernel had yet to send."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_AT_CLOSE)
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _BoundedReader(io.BufferedReader):
    """The standard library allows 6 MB of headers for each connection."""

    budget = MAX_REQUEST_BYTES

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(self.budget + 1)
        self.budget -= len(line)
        if self.budget < 0:
            raise http.client.LineTooLong("request")
        return line


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_TIMEOUT
    disable_nagle_algorithm = True
    rbufsize = 0
    server: "Server"

    def setup(self) -> None:
        super().setup()
        self.rfile = self._reader = _BoundedReader(self.rfile)
        # The kernel would take megabytes for a client that reads nothing, and count them against our memory limit.
        self.connection.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _CHUNK)

    def handle_one_request(self) -> None:
        self._reader.budget = MAX_REQUEST_BYTES
        started, asking = time.thread_time(), self.server.asking
        try:
            super().handle_one_request()
            if not self.close_connection and (others := len(asking) - 1) > 0:
                # Clients that ask without a break would take the interpreter from the analysis, until /healthz failed.
                # Pausing in proportion to their number leaves them a third of it, all together.
                time.sleep(min(_LONGEST_PAUSE, 3 * (time.thread_time() - started) * others))
        except http.client.LineTooLong:
            self.requestline = self.request_version = self.command = ""
            self.send_error(HTTPStatus.REQUEST_URI_TOO_LONG)
        finally:
            asking.discard(self.request)

    def do_GET(self) -> None:
        self.server.asking.add(self.request)
        self.server.touch(self.request)
        # A body is never read, and must not be taken for the next request.
        self.close_connection |= "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        path, _, query = self.path.partition("?")
        refusal, details = self.server.access.admit(
            self.request, self.headers.get("Authorization", ""), self.client_address[0], is_probe=path in PROBES
        )
        if refusal:
            self._send(refused(refusal))
            return
        compressed = "gzip" in self.headers.get("Accept-Encoding", "")
        reply = reply_to(self.server.refresher, path, query, details=details, compressed=compressed)
        outbox = self.server.api_outbox if path in API else self.server.scrape_outbox
        if len(reply.body) > _CHUNK and not outbox.admit(self.request, reply.body):
            reply = CROWDED
        try:
            self._send(reply, outbox)
        finally:
            outbox.release(self.request)

    do_HEAD = do_GET

    def _send(self, reply: Reply, outbox: Outbox | None = None) -> None:
        self.send_response(reply.status)
        own = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body) + len(reply.tail))}
        if reply.status is HTTPStatus.TOO_MANY_REQUESTS:
            own["Retry-After"] = "1"
        for name, value in {**own, **reply.headers, **self.server.access.headers}.items():
            self.send_header(name, value)
        self.connection.settimeout(_CHUNK_TIMEOUT)
        try:
            self.end_headers()
            for part in (reply.body, reply.tail) if self.command != "HEAD" else ():
                # Each call waits its turn with the analysis for the interpreter, so it offers all that is left.
                left = memoryview(part)
                while left:
                    left = left[self.connection.send(left) :]
                    self.server.touch(self.request)
                    if outbox:
                        outbox.note_progress(self.request)
        except TimeoutError:
            _drop(self.request)
            raise
        self.connection.settimeout(_IDLE_TIMEOUT)

    def version_string(self) -> str:
        return "gpuslice"

    def log_message(self, format: str, *args: Any) -> None:
        log.debug("%s: %r", self.client_address[0], format % args)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 256

    def __init__(
        self, host: str, port: int, refresher: Refresher, web_config: str | None, *, open_api: bool = False
    ) -> None:
        self.access = Gatekeeper(web_config, open_api=open_api)
        self.refresher = refresher
        # A scrape is never refused. An answer of /api/ can be asked for again, so it cuts off nobody who is reading.
        self.scrape_outbox, self.api_outbox = Outbox(0, _drop), Outbox(_API_PATIENCE, _drop)
        self.asking: set[socket.socket] = set()
        """The connections that are being answered, or are in the pause after that."""
        self._connections: dict[socket.socket, None] = {}
        self._lock = threading.Lock()
        self._one_closed = threading.Event()
        self._warn_at = 0.0
        self._both_families = not host and socket.has_dualstack_ipv6()
        self.address_family = socket.AF_INET6 if ":" in host or self._both_families else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise GpusliceError(
                f"cannot listen on {host}:{port}: {error.strerror}; choose another address with --web.listen-address"
            ) from None

    @property
    def url(self) -> str:
        host, port = str(self.server_address[0]), self.server_address[1]
        scheme = "https" if self.access.tls else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    def server_bind(self) -> None:
        if self._both_families:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def touch(self, connection: socket.socket) -> None:
        """Mark a connection as the most recently useful. At the limit, the least so makes way."""
        with self._lock:
            if connection in self._connections:
                self._connections[connection] = self._connections.pop(connection)

    def _end_oldest(self) -> None:
        if oldest := next(iter(self._connections), None):
            del self._connections[oldest]
            _drop(oldest)

    def _await_descriptor(self, error: OSError) -> None:
        """The client stays in the queue, so the socket stays readable, and accepting again at once would spin."""
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARNING_INTERVAL
            log.warning("cannot accept a connection: %s; raise the limit on open files (ulimit -n)", error.strerror)
        self._one_closed.clear()
        with self._lock:
            self._end_oldest()
        self._one_closed.wait(0.5)

    def get_request(self) -> tuple[socket.socket, Any]:
        try:
            connection, address = super().get_request()
        except OSError as error:
            if error.errno in _EXHAUSTED:
                self._await_descriptor(error)
            raise
        if tls := self.access.tls:
            # The handshake happens at the first read, in the connection's thread, where a slow client blocks nobody.
            connection = tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        return connection, address

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._lock:
            self._connections[request] = None
            if len(self._connections) > _connection_limit():
                self._end_oldest()
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._connections.pop(request, None)
        super().shutdown_request(request)
        self._one_closed.set()

    def handle_error(self, request: Any, client_address: Any) -> None:
        expected = isinstance(sys.exception(), OSError)  # the client left, or spoke no TLS
        log.log(
            logging.DEBUG if expected else logging.ERROR, "request from %s failed", client_address[0], exc_info=True
        )
