"""The gate that every request passes. What is not named as open here needs credentials."""

from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.middleware.base import RequestResponseEndpoint

from odf.core import OdfFrameworkException
from odf_console.accounts import Account, Role
from odf_console.problems import explain, problem
from odf_console.visit import console_of, is_for_programs

_OPEN = ("/sign-in", "/healthz", "/static")
_OWN_AFFAIRS = ("/sign-out", "/account")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def gate(request: Request, call_next: RequestResponseEndpoint) -> Response:
    try:
        response = await run_in_threadpool(_refusal, request) or await call_next(request)
    except OdfFrameworkException as error:
        response = explain(request, error)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if _within(request, "/static"):
        response.headers["Cache-Control"] = "no-cache"
    return response


def _refusal(request: Request) -> Response | None:
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        return problem(request, 400, "the address holds a NUL character")
    if _within(request, *_OPEN):
        return None
    account = request.state.account = _identify(request)
    if account is None and is_for_programs(request):
        return problem(request, 401, "send a token as 'Authorization: Bearer TOKEN'", {"WWW-Authenticate": "Bearer"})
    if account is None:
        here = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse("/sign-in" if here == "/" else f"/sign-in?{urlencode({'next': here})}", 303)
    if not account.may(role := _role_for(request)):
        return problem(request, 403, f"this needs the role {role}, and {account.name} has the role {account.role}")
    return None


def _identify(request: Request) -> Account | None:
    """A browser sends its cookie with another site's requests too, so through the API a cookie only reads."""
    accounts = console_of(request).accounts
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return accounts.with_token(token.strip())
    if is_for_programs(request) and request.method != "GET":
        return None
    return accounts.with_session(request.session.get("id", ""))


def _role_for(request: Request) -> Role:
    if _within(request, "/users", "/api/purge"):
        return "admin"
    return "viewer" if request.method == "GET" or _within(request, *_OWN_AFFAIRS) else "operator"


def _within(request: Request, *paths: str) -> bool:
    return f"{request.scope['path']}/".startswith(tuple(f"{path}/" for path in paths))
