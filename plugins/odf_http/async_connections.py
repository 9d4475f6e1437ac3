"""A bounded number of connections for all event loops. Calls wait in line, and busy hosts get even shares."""

import asyncio
import threading
from collections import Counter, OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import NamedTuple

import httpx

from odf_http.connections import Idle
from odf_http.redirects import origin
from odf_http.sent import WAITING


class _Place(NamedTuple):
    """A connection serves one host, on the loop that opened it."""

    loop: asyncio.AbstractEventLoop
    origin: Hashable


@dataclass(eq=False)
class _Turn:
    """One call's claim. Once it is `granted`, it has a `connection` or may open one."""

    place: _Place
    called: asyncio.Future[None] | None = None
    granted: bool = False
    connection: httpx.AsyncClient | None = None


class AsyncConnections(httpx.AsyncBaseTransport):
    def __init__(self, connect: Callable[[], httpx.AsyncClient], most: int) -> None:
        self._connect, self._most, self._free = connect, most, most
        self._lock = threading.RLock()
        self._idle = Idle[_Place, httpx.AsyncClient]()
        self._in_use = Counter[_Place]()
        self._lines: OrderedDict[_Place, OrderedDict[_Turn, None]] = OrderedDict()
        self._last_grant = 0.0
        self._closing: dict[httpx.AsyncClient, asyncio.AbstractEventLoop] = {}
        self._loops: dict[asyncio.AbstractEventLoop, AsyncGenerator[None, None]] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            await anext(self._loops.setdefault(loop, self._until_it_ends(loop)))
        turn = _Turn(_Place(loop, origin(request.url)))
        try:
            self._ask(turn)
            if turn.called:
                await self._wait(turn, request)
            turn.connection = turn.connection or self._connect()
            response = await turn.connection.send(request, stream=True)
        except BaseException:
            self._end(turn)
            raise
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Body(response.stream, partial(self._end, turn), partial(self._abandon, turn))
        return response

    def _ask(self, turn: _Turn) -> None:
        with self._lock:
            if kept := self._idle.take(turn.place):
                self._grant(turn, kept)
            elif self._free:
                self._free -= 1
                self._grant(turn, None)
            else:
                turn.called = turn.place.loop.create_future()
                self._lines.setdefault(turn.place, OrderedDict())[turn] = None
                if self._idle.count:
                    stale = next(self._idle.places())
                    self._close(stale, self._idle.take(stale))

    async def _wait(self, turn: _Turn, request: httpx.Request) -> None:
        """For as long as the line moves. If it stands still, those who hold the connections may be waiting too."""
        assert turn.called
        patience = request.extensions.get("timeout", {}).get("pool")
        request.extensions[WAITING], left = True, patience
        while not (await asyncio.wait([turn.called], timeout=left))[0]:
            if (left := self._last_grant + patience - monotonic()) <= 0 and not turn.granted:
                raise httpx.PoolTimeout(f"all {self._most} connections stay in use; see httpMaxConnections")
        del request.extensions[WAITING]

    def _grant(self, turn: _Turn, connection: httpx.AsyncClient | None) -> None:
        turn.granted, turn.connection, self._last_grant = True, connection, monotonic()
        self._in_use[turn.place] += 1

    def _call_next(self, place: _Place, connection: httpx.AsyncClient | None) -> None:
        turn = next(iter(self._lines[place]))
        assert turn.called
        self._leave_line(turn)
        self._grant(turn, connection)
        with suppress(RuntimeError):  # its loop was closed with the call still waiting
            place.loop.call_soon_threadsafe(turn.called.set_result, None)

    def _leave_line(self, turn: _Turn) -> None:
        del self._lines[turn.place][turn]
        if not self._lines[turn.place]:
            del self._lines[turn.place]

    def _end(self, turn: _Turn, reusable: bool = True) -> None:
        place = turn.place
        with self._lock:
            if not turn.granted:
                self._leave_line(turn)
                return
            self._in_use[place] -= 1
            if not self._in_use[place]:
                del self._in_use[place]
            if not (turn.connection and reusable and place.loop in self._loops) or self._is_owed_elsewhere(place):
                self._close(place, turn.connection)
            elif place in self._lines:
                self._call_next(place, turn.connection)
            else:
                self._idle.put(place, turn.connection)

    def _abandon(self, turn: _Turn) -> None:
        """A streamed answer was dropped unclosed. The garbage collector may tell so at any point, in any thread."""
        with suppress(RuntimeError):
            turn.place.loop.call_soon_threadsafe(self._end, turn, False)

    def _is_owed_elsewhere(self, place: _Place) -> bool:
        """Compares with one line only, and they take turns at that."""
        if (other := next(iter(self._lines), None)) is None:
            return False
        has_less = not self._in_use[other] or self._in_use[other] < self._in_use[place]
        if other != place and (has_less or place not in self._lines):
            return True
        self._lines.move_to_end(other)
        return False

    def _close(self, place: _Place, connection: httpx.AsyncClient | None) -> None:
        """Only its own loop can, and then there is room for another. Nobody waits for a loop that stands still."""
        loop = place.loop
        if connection and loop in self._loops and not loop.is_closed():
            closing = asyncio.run_coroutine_threadsafe(connection.aclose(), loop)
            if loop.is_running():
                self._closing[connection] = loop
                closing.add_done_callback(lambda _: None if closing.cancelled() else self._closed(connection))
                return
        self._vacate()

    def _closed(self, connection: httpx.AsyncClient) -> None:
        if self._closing.pop(connection, None):
            self._vacate()

    def _vacate(self) -> None:
        with self._lock:
            if (place := next(iter(self._lines), None)) is None:
                self._free += 1
            else:
                self._lines.move_to_end(place)
                self._call_next(place, None)

    async def _until_it_ends(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        """asyncio has no hook for a loop's end, but it closes the loop's generators then."""
        try:
            yield
        finally:
            with self._lock:
                del self._loops[loop]
                for place in [place for place in self._idle.places() if place.loop is loop]:
                    self._closing |= dict.fromkeys(iter(partial(self._idle.take, place), None), loop)
                left = [connection for connection, its in list(self._closing.items()) if its is loop]
            for connection in left:
                await connection.aclose()
                self._closed(connection)


class _Body(httpx.AsyncByteStream):
    def __init__(self, body: httpx.AsyncByteStream, end: Callable[[], None], abandon: Callable[[], None]) -> None:
        self._body, self._end, self._abandon, self._is_open = body, end, abandon, True

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._body)

    async def aclose(self) -> None:
        if self._is_open:
            self._is_open = False
            try:
                await self._body.aclose()
            finally:
                self._end()

    def __del__(self) -> None:
        if self._is_open:
            self._abandon()
