"""Runs a site, and lets the command line reach the one that runs."""

import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from loguru import logger
from pydantic import BaseModel

from odf.app import Odf
from odf.cli.stopping import StopSignal
from odf.cli.text import count
from odf.core import UsageError


class Note(BaseModel):
    """What a running site leaves in its folder, for its owner alone: where it listens, and the key to its commands."""

    url: str
    address: str
    key: str

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json(_note_in(folder).read_bytes())
        except (FileNotFoundError, ValueError):
            return None


def run(folder: Path, odf: Odf, stop: StopSignal, *, port: int, host: str, url: str | None) -> None:
    """Until `stop`, and then until running steps have finished. The console answers all that time."""
    from odf_console.server import announced

    from odf.loading.settings import FrameworkSettings
    from odf_site.app import create_app
    from odf_site.member import SiteOptions
    from odf_site.settings import SiteSettings
    from odf_site.site import Site

    settings, key, sites = odf.get(SiteSettings), secrets.token_urlsafe(), list[Site]()

    def create(url: str) -> Any:
        sites.append(Site(folder, odf, SiteOptions(url, settings, odf.get(FrameworkSettings).log_format == "json")))
        return create_app(sites[0], key)

    with _alone_in(folder), announced(odf, create, port=port, host=host, url=url) as (url, listener), sites[0] as site:
        for name in settings.workers.keys() - site.members.keys():
            logger.warning("The setting workers names '{}', which is none of the use cases", name)
        logger.info("The site has {}: {}", count(len(site.members), "use case"), ", ".join(site.members) or "add one")
        with os.fdopen(os.open(_note_in(folder), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(Note(url=url, address=_from_here(listener), key=key).model_dump_json())
        while not stop.is_set():  # `wait` takes a lock that the signal's handler needs
            time.sleep(0.25)
        logger.info("Letting running steps finish")
    logger.info("Stopped")


def ask(folder: Path, method: str, path: str, **query: Any) -> Any:
    """The running site's answer, as to an admin with the name of the system's user."""
    import httpx2
    from odf_console import vouchers
    from odf_console.book import Account

    from odf.app.services.actors import operator

    absent = UsageError(f"no site runs in {folder}; start it with `odf site {folder}`")
    if not (note := Note.read(folder)):
        raise absent
    voucher = vouchers.Voucher(method=method, path=path, account=Account(name=operator(None), role="admin"))
    try:
        answer = httpx2.request(
            method, httpx2.URL(note.address, path=path), params=query, trust_env=False,
            headers={vouchers.HEADER: voucher.signed(note.key)},
            timeout=httpx2.Timeout(10, read=None if method == "POST" else 90),
        )  # fmt: skip
        said = answer.json()
    except (httpx2.ConnectError, ValueError):
        raise absent from None
    except httpx2.TransportError:
        raise UsageError(f"the site in {folder} did not answer; its log may say why") from None
    if not answer.is_success:
        raise absent if answer.status_code == 401 else UsageError(said["detail"])
    return said


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The system frees the lock however the site ends."""
    note = _note_in(folder)
    note.parent.mkdir(0o700, exist_ok=True)
    try:
        held = FileLock(note.with_name("site.lock")).acquire(blocking=False)
    except Timeout:
        other = Note.read(folder)
        raise UsageError(f"a site runs in {folder} already" + (f", at {other.url}" if other else "")) from None
    with held:
        note.unlink(missing_ok=True)
        try:
            yield
        finally:
            note.unlink(missing_ok=True)


def _note_in(folder: Path) -> Path:
    return folder / ".odf" / "site.json"


def _from_here(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
