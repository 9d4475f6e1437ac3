"""Connections that are kept between steps, at a cost that grows neither with their number nor with those who wait.

httpcore's pool compares every request with every connection whenever either changes. So each connection here is
an httpx client of its own: a client rather than a transport, because only a client heeds `HTTPS_PROXY` and `NO_PROXY`.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from typing import Generic, TypeVar

import httpx

from odf_http.redirects import origin

K = TypeVar("K", bound=Hashable)
C = TypeVar("C")


class Idle(Generic[K, C]):
    """Unused connections, by where they lead."""

    def __init__(self) -> None:
        self._to: OrderedDict[K, list[C]] = OrderedDict()
        self.count = 0

    def put(self, place: K, connection: C) -> None:
        self._to.setdefault(place, []).append(connection)
        self._to.move_to_end(place)
        self.count += 1

    def take(self, place: K) -> C | None:
        if not (kept := self._to.get(place)):
            return None
        if len(kept) == 1:
            del self._to[place]
        self.count -= 1
        return kept.pop()

    def places(self) -> Iterator[K]:
        """The one that has gone unused for longest comes first."""
        return iter(self._to)


class Connections(httpx.BaseTransport):
    """For blocking calls. Nobody waits, since there are no more calls than threads."""

    def __init__(self, connect: Callable[[], httpx.Client], most_idle: int) -> None:
        self._connect, self._most_idle = connect, most_idle
        self._idle, self._lock = Idle[Hashable, httpx.Client](), threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        place = origin(request.url)
        with self._lock:
            kept = self._idle.take(place)
        connection = kept or self._connect()
        with ExitStack() as ending:
            ending.callback(self._keep, place, connection)
            response = connection.send(request, stream=True)
            assert isinstance(response.stream, httpx.SyncByteStream)
            response.stream = _Body(response.stream, ending.pop_all())
        return response

    def shut(self) -> None:
        """Not `close`, which each borrowing client calls."""
        self._trim(0)

    def _keep(self, place: Hashable, connection: httpx.Client) -> None:
        with self._lock:
            self._idle.put(place, connection)
        self._trim(self._most_idle)

    def _trim(self, most: int) -> None:
        with self._lock:
            while self._idle.count > most and (stale := self._idle.take(next(self._idle.places()))):
                stale.close()


class _Body(httpx.SyncByteStream):
    def __init__(self, body: httpx.SyncByteStream, ending: ExitStack) -> None:
        self._body, self._ending = body, ending

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._body)

    def close(self) -> None:
        with self._ending:
            self._body.close()
