"""What a route is given: the console, who asks, and the ways to answer."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, cast
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from odf.app import Odf
from odf.core import Clock, Logger
from odf.secrets import Secrets
from odf_console import addresses
from odf_console.accounts import Accounts
from odf_console.attempts import Attempts
from odf_console.audience import count_tasks
from odf_console.book import Account
from odf_console.bulk import Jobs
from odf_console.diagram import step_names
from odf_console.memos import Memos
from odf_console.sso_settings import SsoSettings
from odf_console.templating import TEMPLATES
from odf_console.tickets import Tickets, address_of_page
from odf_console.vouchers import voucher_of

_MAX_NOTICE = 400
_FOR_PROGRAMS = re.compile(rf"({addresses.USE_CASES}/[^/]+)?/(api|metrics|healthz)/")


class Console:
    """What all requests share. `root` is the path at which a site shows it."""

    templates = TEMPLATES

    def __init__(self, odf: Odf, url: str, root: str = "") -> None:
        self.url, self.root, self.step_name = url, root, step_names(odf)
        self.odf, self.accounts, self.attempts, self.jobs = odf, Accounts(odf), Attempts(), Jobs(odf)
        self.clock, self.log, self.secrets = odf.get(Clock), odf.get(Logger), odf.get(Secrets)
        self.key = self.accounts.signing_key()
        database = hashlib.sha256(self.key.encode()).hexdigest()[:8]  # a host's ports all share its cookies
        self.cookie = addresses.COOKIE if root else f"odf_{odf.usecase.code}_{database}"
        self.tickets, self.memos = Tickets(self.key, self.clock), Memos(odf)
        self.provider = None
        if odf.get(SsoSettings).oidc_issuer and not root:
            from odf_console.sso import Provider  # its libraries are slow to load

            self.provider = Provider(odf, url)

    def people(self) -> list[Account]:
        """Everyone who has a role here."""
        return self.accounts.roster().accounts if self.root else self.accounts.all()


def console_of(request: Request) -> Console:
    return cast(Console, request.app.state.console)


def local(address: str) -> str:
    """The address if it is one of this console's, and else the overview's."""
    return address if address.startswith("/") and not address.startswith(("//", "/\\")) else "/"


def is_for_programs(request: Request) -> bool:
    return bool(_FOR_PROGRAMS.match(f"{request.scope['path']}/"))


@dataclass(frozen=True)
class Refusal:
    """Why something was not done, for the top of a page. `typed` is what was sent to the path `action`."""

    message: str
    action: str
    typed: list[tuple[str, Any]]
    tone: str = "failed"

    def show(self, request: Request, was_posted: bool = True) -> None:
        """A page gets its own form back as `Visit.form`. The script fills in any other."""
        request.state.refusal = self
        if was_posted and self.typed and self.action == request.scope["path"]:
            request.state.form = FormData(self.typed)


class Visit:
    """One request to the console, with who makes it.

    `form` is what was typed: the form that is being sent, or on a page, one that is shown again.
    """

    def __init__(self, request: Request) -> None:
        self.request, self.console = request, console_of(request)
        self.form: FormData = getattr(request.state, "form", FormData())
        self.odf = self.console.odf

    @property
    def account(self) -> Account:
        return cast(Account, self.request.state.account)

    @property
    def by(self) -> str:
        return self.account.name

    @property
    def zone(self) -> tzinfo:
        """The browser's time zone, which the page's script puts in a cookie."""
        try:
            return ZoneInfo(self.request.cookies.get("zone", "UTC"))
        except (KeyError, ValueError, OSError):
            return UTC

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self.console.clock.time(), self.zone)

    def masked(self, text: str) -> str:
        """For texts of the console's own. What `Odf` returns is masked already."""
        return self.console.secrets.mask(text)

    def page(self, template: str, code: int = 200, *, counts: bool = True, **context: Any) -> Response:
        return HTMLResponse(self.render(template, counts=counts, **context), code)

    def render(self, template: str, *, counts: bool = True, **context: Any) -> str:
        session, account = self.request.session, getattr(self.request.state, "account", None)
        self.request.state.is_page = True
        refreshing = "X-Refresh" in self.request.headers
        frame: dict[str, Any] = {
            "account": account,
            "may_act": account and account.may("operator"),
            "csrf": self.console.tickets.for_page(self.request),
            "address": address_of_page(self.request),
            "refusal": getattr(self.request.state, "refusal", None),
            "notice": None if refreshing else session.pop("notice", None),
            "now": self.now,
            "jobs": [],
            "open_errors": 0,
            "open_tasks": 0,
            "path": self.request.url.path,
            "root": self.console.root,
            "voucher": voucher_of(self.request),
            "link": self.link,
            "step_name": self.console.step_name,
            "usecase": self.odf.usecase.name if account else None,
        }
        if account and counts:
            frame["open_tasks"] = count_tasks(self.odf, account)
        if account and counts and account.may("viewer"):
            frame |= {"open_errors": self.odf.count_errors(), "jobs": self.console.jobs.recent()}
        return addresses.in_page(
            self.console.root, self.console.templates.get_template(template).render(frame | context)
        )

    def redirect(self, path: str, notice: str | None = None) -> Response:
        """Go to a page of this console. Any other address leads to the overview."""
        if notice:
            self.request.session["notice"] = self.masked(notice)[:_MAX_NOTICE]
        return RedirectResponse(local(path), 303)

    def link(self, path: str | None = None, **changes: Any) -> str:
        """This address with some of its query changed. `None` drops a parameter."""
        kept = [(name, value) for name, value in self.request.query_params.multi_items() if name not in changes]
        query = [(name, value) for name, value in (*kept, *changes.items()) if value]
        return f"{path or self.request.url.path}?{urlencode(query)}".rstrip("?")


async def _visit(request: Request) -> Visit:
    return Visit(request)


Visiting = Annotated[Visit, Depends(_visit)]
