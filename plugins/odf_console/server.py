"""Starts the console, and says where it is."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from odf.app import Odf
from odf.core import UsageError
from odf_console.extra import needs_extra
from odf_console.plugin import ConsoleSettings

__all__ = ["background"]

if TYPE_CHECKING:
    from fastapi import FastAPI

HOST, PORT = "127.0.0.1", 8080
KEY = "KEY_OF_ODF_SITE"
"""The variable in which a site hands a console their shared key. With ODF_ in front, it would be a setting."""
LISTENING = "Listening for the site on port "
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
        from odf_console.app import create_app

    with announced(odf, partial(create_app, odf), port=port, host=host, url=url, say=say) as (url, _):
        yield url


@contextmanager
def announced(
    odf: Odf, create: Callable[..., "FastAPI"], *, port: int, host: str, url: str | None,
    say: Callable[[str], object] = _print,
) -> Iterator[tuple[str, socket.socket]]:  # fmt: skip
    """`background` for the application that `create` makes from its `url`. It gives the listening socket too."""
    from odf_console.serving import serving

    url = url or odf.get(ConsoleSettings).console_url
    if url and not url.startswith(("http://", "https://")):
        raise UsageError(f"the console's URL starts with https:// or http://, and '{url}' does not")
    with _listen(host, port) as listener:
        url = url.rstrip("/") if url else _address(listener)
        app = create(url=url)
        link = app.state.console.accounts.first_link()
        with serving(app, listener):
            say(f"The console is at {url}")
            if link:
                say(f"Sign in with this link, which works once: {url}{link}")
            yield url, listener


@contextmanager
def behind_site(odf: Odf, *, name: str, key: str) -> Iterator[str]:
    """Serve on loopback, for nobody but the site that has `key`. The site reads the port from standard output."""
    with needs_extra():
        from odf_console.in_site import create_app
        from odf_console.serving import serving

    with _listen(HOST, 0) as listener, serving(create_app(odf, name, key), listener):
        _print(f"\n{LISTENING}{listener.getsockname()[1]}")
        yield _address(listener)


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
