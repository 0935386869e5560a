"""Runs the server on Uvicorn, until it is told to stop."""

import ipaddress
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pusu.base.errors import needs_extra, note
from pusu.base.files import PathLike
from pusu.base.network import tcp_listener
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import ServeOptions
from pusu.server.reloading import CurrentModel

with needs_extra("serve", tr("serving")):
    import uvicorn
    from starlette.types import ASGIApp

    from pusu.server.app import application
    from pusu.server.connections import TimedProtocol, host_name, only_for_own_hosts

MAX_CONNECTIONS = 256  # Past this, a request gets 503.
SHUTDOWN_SECONDS = 10  # For the requests in hand to finish.


def serve(
    classifier: Classifier | None,
    watch: PathLike | None,
    listen: str,
    options: ServeOptions,
    allow_host: Iterable[str] = (),
) -> None:
    current = CurrentModel(classifier, watch, options)
    names = {host_name(name) for name in ([allow_host] if isinstance(allow_host, str) else allow_host)}
    with tcp_listener(listen, tr("this server"), "127.0.0.1:8080") as listener:
        host, port = listener.getsockname()[:2]
        app: ASGIApp = application(current)
        if names or ipaddress.ip_address(host).is_loopback:
            app = only_for_own_hosts(app, names | {host_name(listen)})
        server = uvicorn.Server(_configuration(app))
        with _stopped_by_signals(server), current.watching():
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            note(tr("listening on {url}", url=url))
            server.run([listener])


def _configuration(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=TimedProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


@contextmanager
def _stopped_by_signals(server: uvicorn.Server) -> Iterator[None]:
    """Makes SIGTERM and SIGINT a normal return. Uvicorn raises the signal again after it has shut down."""
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: setattr(server, "should_exit", True)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
