"""Which connections and requests the server accepts at all."""

import asyncio
import ipaddress
from collections.abc import Container

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pusu.base.errors import option
from pusu.base.formatting import shortened
from pusu.base.translation import tr

HEADER_SECONDS = 5


class TimedProtocol(HttpToolsProtocol):
    """Closes a connection that doesn't send a request's headers in time.

    Uvicorn times only the silence after a response, so connections that say nothing, or never finish their headers,
    would hold all the places for ever.
    """

    _header_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self._close_if_idle)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._header_timer.cancel()
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_timer.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def only_for_own_hosts(app: ASGIApp, names: Container[str]) -> ASGIApp:
    """Refuses a request whose Host is not an address, localhost or one of these names.

    A web page can point its own site's name at 127.0.0.1 (DNS rebinding), and can then read the answers.
    """

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        header = next((value for key, value in scope["headers"] if key == b"host"), b"localhost")
        if _is_own(host := host_name(header.decode("latin-1")), names):
            return await app(scope, receive, send)
        message = tr(
            'this server does not answer to the name "{host}". If that host name is yours, start the server with '
            "{option}."
        )
        refusal = message.format(host=shortened(host, 100), option=option("allow_host"))
        return await JSONResponse({"error": refusal}, 403)(scope, receive, send)

    return checked


def host_name(address: str) -> str:
    """The host of an address, in lower case and without its port."""
    host = address[1:].partition("]")[0] if address.startswith("[") else address.partition(":")[0]
    return host.strip().lower().removesuffix(".")


def _is_own(host: str, names: Container[str]) -> bool:
    if host in ("127.0.0.1", "localhost") or host.endswith(".localhost") or host in names:
        return True
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
