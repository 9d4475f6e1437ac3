"""Runs an application on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp


class _Server(uvicorn.Server):
    """It sleeps while nobody asks. Uvicorn's own loop wakes ten times a second, which adds up over a site."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.end = Future[None]()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.end)


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    server = _Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, args=([listener],), name="odf-console")
    thread.start()
    try:
        yield
    finally:
        server.end.set_result(None)
        thread.join()
