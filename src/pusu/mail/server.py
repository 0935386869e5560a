"""The spamd server's sockets. One event loop talks to every client, so a stalled one holds no thread."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TypeVar

from pusu.base.errors import PusuError, note, option, system_reason, warn
from pusu.base.network import tcp_listener
from pusu.base.translation import tr
from pusu.mail import spamd
from pusu.mail.spam_filter import SpamFilter

LISTEN = "127.0.0.1:783"
IDLE_SECONDS = 30.0
MAX_CONNECTIONS = 200
MAX_BUFFERED = 256 << 20
MAX_HEADERS = 50
_CHUNK = 1 << 16

Result = TypeVar("Result")
_Listener = socket.socket


def serve(
    spam_filter: SpamFilter,
    *,
    listen: str | None = None,
    socket: str | os.PathLike[str] | None = None,
    allow_tell: bool = False,
) -> None:
    """Answers spamd requests at `listen` (HOST:PORT) or on a Unix socket, until SIGTERM or SIGINT."""
    if listen is not None and socket is not None:
        raise PusuError(tr("give {listen} or {socket}, not both.", listen=option("listen"), socket=option("socket")))
    spam_filter.status()
    with (
        tcp_listener(listen or LISTEN, tr("the spamd protocol"), "127.0.0.1:7830")
        if socket is None
        else _unix(Path(socket))
    ) as listener:
        asyncio.run(_Server(spam_filter, allow_tell).run(listener))


@contextmanager
def _unix(path: Path) -> Iterator[_Listener]:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as probe:
                    probe.settimeout(1)
                    try:
                        probe.connect(str(path))
                    except ConnectionRefusedError:  # Left by a server that was killed.
                        path.unlink()
            listener.bind(str(path))
        except OSError as error:
            message = tr("can't listen on {path}: {reason}. Choose another path.")
            raise PusuError(message.format(path=path, reason=system_reason(error))) from None
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


class _Server:
    def __init__(self, spam_filter: SpamFilter, allow_tell: bool) -> None:
        self.answer = partial(spamd.reply_to, spam_filter, allow_tell=allow_tell)
        self.buffered: dict[asyncio.StreamWriter, int] = {}  # Every client, and the bytes that are held for it.
        self.waiting_for: dict[asyncio.StreamWriter, None] = {}  # Those that we are waiting for, the longest first.
        self.tasks: set[asyncio.Task[None]] = set()
        # Learning has its own thread, so that scoring goes on while it waits for another learner.
        self.scorers, self.learner = ThreadPoolExecutor(2), ThreadPoolExecutor(1)

    async def run(self, listener: _Listener) -> None:
        stop = asyncio.Event()
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGTERM, signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        with self.scorers, self.learner:
            server = await asyncio.start_server(self.accept, sock=listener, limit=_CHUNK, backlog=MAX_CONNECTIONS)
            name = listener.getsockname()
            note(tr("listening on {address}", address=name if isinstance(name, str) else f"{name[0]}:{name[1]}"))
            await stop.wait()
            server.close()
            if self.tasks:
                await asyncio.wait(self.tasks, timeout=5)

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self.handle(reader, writer))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError):  # The client left, or timed out.
                try:
                    reply = await self.reply(reader, writer)
                    self.reserve(writer, len(reply))
                    await self.send(writer, reply)
                except spamd.RequestError as failure:
                    await self.send(writer, failure.reply)
                    # Closing with input unread resets the connection, and the client would never see why.
                    async with asyncio.timeout(2):
                        while await self.wait(writer, reader.read(_CHUNK)):
                            pass
        finally:
            self.buffered.pop(writer, None)
            writer.transport.abort()

    async def reply(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        self.reserve(writer, 0)
        request = await self.request(reader, writer)
        message = await self.message(reader, writer, request.length())
        pool = self.learner if request.command == "TELL" else self.scorers
        try:
            return await asyncio.get_running_loop().run_in_executor(
                pool, copy_context().run, self.answer, request, message
            )
        except spamd.RequestError:
            raise
        except Exception as error:
            reason = error if isinstance(error, PusuError) else repr(error)
            warn(tr("{command} failed: {reason}", command=request.command, reason=reason))
            raise spamd.RequestError("EX_TEMPFAIL", "the filter failed; see the server's log") from None

    async def request(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> spamd.Request:
        try:
            request = spamd.first_line(await self.wait(writer, reader.readline()))
            for _ in range(MAX_HEADERS + 1):
                if request.is_complete() or (line := await self.wait(writer, reader.readline())) in (b"\r\n", b"\n"):
                    return request
                request.headers.update([spamd.header(line[:1024])])
        except ValueError:
            raise spamd.RequestError("EX_PROTOCOL", "a line is too long") from None
        raise spamd.RequestError("EX_PROTOCOL", "too many headers")

    async def message(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, length: int | None) -> bytes:
        message = bytearray()
        while length is None or len(message) < length:
            if not (chunk := await self.wait(writer, reader.read(_CHUNK))):
                break
            message += chunk
            spamd.check_size(len(message))
            self.reserve(writer, len(message))
        if length is not None and len(message) != length:
            raise spamd.RequestError("EX_PROTOCOL", "the message's size is not its Content-length")
        return bytes(message)

    async def send(self, writer: asyncio.StreamWriter, reply: bytes) -> None:
        writer.transport.set_write_buffer_limits(0)
        for start in range(0, len(reply), _CHUNK):
            writer.write(reply[start : start + _CHUNK])
            await self.wait(writer, writer.drain())
        writer.write_eof()

    async def wait(self, writer: asyncio.StreamWriter, step: Awaitable[Result]) -> Result:
        """Awaits a read or a write. The client is dropped if it times out or its buffer is needed."""
        self.waiting_for[writer] = None
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                result = await step
        finally:
            self.waiting_for.pop(writer, None)
        if writer.is_closing():  # What it had sent so far must not pass for a whole message.
            raise ConnectionAbortedError
        return result

    def reserve(self, writer: asyncio.StreamWriter, size: int) -> None:
        """Accounts for a client's buffer. Past the limits, drops the clients that have been silent longest."""
        self.buffered[writer] = size
        while (crowded := len(self.buffered) > MAX_CONNECTIONS) or sum(self.buffered.values()) > MAX_BUFFERED:
            stalled = next((other for other in self.waiting_for if crowded or self.buffered.get(other)), None)
            if stalled is None:
                del self.buffered[writer]
                raise spamd.RequestError("EX_TEMPFAIL", "the server is busy")
            del self.waiting_for[stalled]
            self.buffered.pop(stalled, None)
            stalled.transport.abort()
