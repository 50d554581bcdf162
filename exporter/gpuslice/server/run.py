"""Runs an exporter until it is told to stop."""

import logging
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from gpuslice.server.refresh import Exporter, Refresher
from gpuslice.server.web.http import Server
from gpuslice.sources.child import close_children

log = logging.getLogger(__name__)


def run(
    exporter: Exporter,
    refresher: Refresher,
    server: Server,
    title: str,
    leave: Callable[[], None] | None = None,
    exit_wait: float = 0,
) -> NoReturn:
    """The exit waits for `leave` to return, for `exit_wait` seconds or for a second signal, whichever comes first."""
    # After each call on a socket, a thread waits this long for a running analysis to give way. The default is 5 ms.
    sys.setswitchinterval(0.001)
    stop = threading.Event()
    # A handler must take no lock that the main thread may hold, so the signal is passed on through a pipe.
    signalled, signaller = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os.write(signaller, b"."))
    refresher.refresh(exporter)
    exporter.start(stop)
    threading.Thread(target=refresher.run, args=(exporter, stop), name="refresh", daemon=True).start()
    threading.Thread(target=server.serve_forever, args=(60,), name="http", daemon=True).start()
    threading.Thread(target=server.access.follow, args=(stop,), name="web-config", daemon=True).start()
    log.info("%s: serving %s/metrics", title, server.url)
    os.read(signalled, 1)
    if leave:
        threading.Thread(target=_then_signal, args=(leave, signaller), name="leave", daemon=True).start()
        select.select([signalled], [], [], exit_wait)
    stop.set()
    logging.disable()
    close_children()
    # Threads may be blocked in gRPC or on a dead API server, and there is nothing to save.
    os._exit(0)


def _then_signal(work: Callable[[], None], signaller: int) -> None:
    try:
        work()
    finally:
        os.write(signaller, b".")
