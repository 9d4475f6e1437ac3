"""What a route is given: the console, who asks, and the ways to answer."""

import secrets
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, cast
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from odf.app import ManualTaskInfo, Odf
from odf.core import Clock, Logger
from odf.secrets import Secrets
from odf_console.accounts import Account, Accounts
from odf_console.attempts import Attempts
from odf_console.bulk import Jobs
from odf_console.diagram import step_names
from odf_console.templating import TEMPLATES

_MAX_NOTICE = 400


class Console:
    """What all requests share."""

    def __init__(self, odf: Odf, url: str) -> None:
        self.url, self.step_name = url, step_names(odf)
        self.odf, self.accounts, self.attempts, self.jobs = odf, Accounts(odf), Attempts(), Jobs(odf)
        self.clock, self.log, self.secrets = odf.get(Clock), odf.get(Logger), odf.get(Secrets)


def console_of(request: Request) -> Console:
    return cast(Console, request.app.state.console)


def is_for_programs(request: Request) -> bool:
    return f"{request.scope['path']}/".startswith(("/api/", "/metrics/", "/healthz/"))


class Visit:
    def __init__(self, request: Request) -> None:
        self.request, self.console, self.form = request, console_of(request), FormData()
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

    def require_team(self, task: ManualTaskInfo) -> None:
        if not self.account.serves(task.teams):
            raise HTTPException(403, f"this manual task is for {' or '.join(task.teams)}, and {self.by} is not there")

    def page(self, template: str, code: int = 200, *, counts: bool = True, **context: Any) -> Response:
        session, account = self.request.session, getattr(self.request.state, "account", None)
        refreshing = "X-Refresh" in self.request.headers
        frame = {
            "account": account,
            "may_act": account and account.may("operator"),
            "csrf": session.setdefault("csrf", secrets.token_urlsafe()),
            "notice": None if refreshing else session.pop("notice", None),
            "now": self.now,
            "jobs": [],
            "open_errors": 0,
            "open_tasks": 0,
            "path": self.request.url.path,
            "link": self.link,
            "step_name": self.console.step_name,
            "usecase": self.odf.usecase.name if account else None,
        }
        if account and counts:
            context |= {"open_errors": self.odf.count_errors(), "open_tasks": self.odf.count_tasks()}
            context["jobs"] = self.console.jobs.recent()
        return HTMLResponse(TEMPLATES.get_template(template).render(frame | context), code)

    def redirect(self, path: str, notice: str | None = None) -> Response:
        """Go to a page of this console. Any other address leads to the overview."""
        if notice:
            self.request.session["notice"] = self.masked(notice)[:_MAX_NOTICE]
        is_local = path.startswith("/") and not path.startswith(("//", "/\\"))
        return RedirectResponse(path if is_local else "/", 303)

    def link(self, path: str | None = None, **changes: Any) -> str:
        """This address with some of its query changed. `None` drops a parameter."""
        kept = [(name, value) for name, value in self.request.query_params.multi_items() if name not in changes]
        query = [(name, value) for name, value in (*kept, *changes.items()) if value]
        return f"{path or self.request.url.path}?{urlencode(query)}".rstrip("?")


async def _visit(request: Request) -> Visit:
    visit = Visit(request)
    if request.method != "GET" and not is_for_programs(request):
        visit.form = await request.form()
        expected = request.session.get("csrf")
        if not expected or not secrets.compare_digest(str(visit.form.get("csrf")).encode(), expected.encode()):
            raise HTTPException(403, "this form is out of date, or came from another site; reload it and try again")
    return visit


check_form = Depends(_visit)
Visiting = Annotated[Visit, check_form]
