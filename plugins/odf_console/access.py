"""Who asks, and whether they may. What is not named here needs credentials, and is closed to a clerk."""

from fastapi import HTTPException, Request

from odf_console.book import Account
from odf_console.roles import Role
from odf_console.visit import console_of, is_for_programs
from odf_console.vouchers import voucher_of

_OPEN = ("/sign-in", "/healthz", "/static")
_OWN_AFFAIRS = ("/sign-out", "/account", "/site")
_TASKS = ("/tasks", "/api/tasks", "/api/site/tasks", "/export/tasks.csv")
"""The routes here keep a clerk to their own tasks."""


def is_open(request: Request) -> bool:
    return within(request, *_OPEN)


def identify(request: Request) -> Account | None:
    """A browser sends its cookie with another site's requests too, so through the API a cookie only reads."""
    if voucher := voucher_of(request):
        return voucher.account
    accounts = console_of(request).accounts
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return accounts.with_token(token.strip())
    if is_for_programs(request) and request.method != "GET":
        return None
    return accounts.with_session(request.session.get("id", ""))


def require_role(request: Request, account: Account) -> None:
    if within(request, *_OWN_AFFAIRS) or (account.role == "clerk" and within(request, *_TASKS)):
        return
    if not account.may(role := _role_for(request)):
        raise HTTPException(403, f"this needs the role {role}, and {account.name} has the role {account.role}")


def _role_for(request: Request) -> Role:
    if within(request, "/users", "/api/purge"):
        return "admin"
    return "viewer" if request.method == "GET" else "operator"


def within(request: Request, *paths: str) -> bool:
    return f"{request.scope['path']}/".startswith(tuple(f"{path}/" for path in paths))
