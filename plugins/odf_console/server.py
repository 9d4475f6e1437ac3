"""Serves the console on a thread of its own."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from odf.app import Odf
from odf.core import UsageError
from odf_console.extra import needs_extra
from odf_console.plugin import ConsoleSettings

HOST, PORT = "127.0.0.1", 8080
_print = partial(print, flush=True)


@contextmanager
def background(
    odf: Odf, *, port: int = PORT, host: str = HOST, url: str | None = None, say: Callable[[str], object] = _print
) -> Iterator[str]:
    """Serve until the block ends, and give the console's address. Port 0 takes any that is free.

    `url` is the address that people use, by default the setting `consoleUrl`. The address and the first sign-in link
    go to `say`.
    """
    with needs_extra():
        import uvicorn

        from odf_console.app import create_app

    url = url or odf.get(ConsoleSettings).console_url
    if url and not url.startswith(("http://", "https://")):
        raise UsageError(f"the console's URL starts with https:// or http://, and '{url}' does not")
    with _listen(host, port) as listener:
        url = url.rstrip("/") if url else _address(listener)
        app = create_app(odf, url=url)
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=5)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="odf-console")
        link = app.state.console.accounts.first_link()
        thread.start()
        try:
            say(f"The console is at {url}")
            if link:
                say(f"Sign in with this link, which works once: {url}{link}")
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UsageError(f"the console can't listen on {host} port {port}: {error}; choose another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
