"""The listening socket of a server."""

import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from pusu.base.errors import PusuError, option, system_reason, warn
from pusu.base.translation import tr


@contextmanager
def tcp_listener(address: str, protocol: str, example: str) -> Iterator[socket.socket]:
    """Listens at HOST:PORT, on loopback if the host is empty. `protocol` and `example` are for the messages."""
    host, _, port = str(address).rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 65536):
        raise PusuError(
            tr(
                '{listen} takes HOST:PORT, such as {example}, not "{address}".',
                listen=option("listen"),
                example=example,
                address=address,
            )
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = system_reason(OSError(number, os.strerror(number))) if number > 0 else tr("unknown host")
        other = option("listen", example)
        raise PusuError(
            tr(
                "can't listen on {address}: {cause}. Try another, such as {other}",
                address=address,
                cause=cause,
                other=other,
            )
        ) from None
    with listener:
        # Connections inherit this. Without it, a reply sent in two writes waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            warn(
                tr(
                    "{address} is open to other machines, and {protocol} has no passwords or encryption.",
                    address=address,
                    protocol=protocol,
                )
            )
        yield listener
