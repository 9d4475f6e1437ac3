"""Signing in and out, and one's own password."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from odf.core import UsageError
from odf_console.accounts import MIN_PASSWORD
from odf_console.book import Account
from odf_console.visit import Visit, Visiting

Text = Annotated[str, Form()]
router = APIRouter()


@router.get("/sign-in")
def ask(visit: Visiting, next: str = "/", code: str = "") -> Response:
    if code:
        return visit.page("welcome.html", link_code=code)
    return sign_in_page(visit, 200, visit.request.session.pop("warning", None), next)


@router.post("/sign-in")
def sign_in(visit: Visiting, name: Text = "", password: Text = "", next: Text = "/") -> Response:
    account = _check(visit, name, password)
    if account is None:
        return sign_in_page(visit, 401, "the name or the password is wrong", next, name)
    begin(visit, account)
    return visit.redirect(next)


@router.get("/sign-in/{code}")
@router.post("/sign-in/{code}")
def follow_link(visit: Visiting, code: str) -> Response:
    account = visit.console.accounts.with_link(code)
    if account is None:
        return _spent_link(visit, code)
    begin(visit, account)
    return visit.redirect("/")


@router.post("/sign-out")
def sign_out(visit: Visiting) -> Response:
    visit.console.accounts.sign_out(visit.by, visit.request.session.get("id", ""))
    visit.request.session.clear()
    return visit.redirect("/sign-in", "You are signed out.")


@router.get("/account")
def own_account(visit: Visiting) -> Response:
    return visit.page("account.html", shortest=MIN_PASSWORD)


@router.post("/account")
def change_password(visit: Visiting, password: Text = "", again: Text = "", current: Text = "") -> Response:
    if password != again:
        raise UsageError("the two new passwords differ")
    if visit.account.password and not _check(visit, visit.by, current):
        raise UsageError("the current password is wrong")
    visit.console.accounts.set_password(visit.by, password, by=visit.by)
    begin(visit, visit.account)
    return visit.redirect(visit.account.home, "Your password is set.")


def sign_in_page(visit: Visit, status: int, problem: str | None, next: str = "/", name: str = "") -> Response:
    """The sign-in page, with why it is shown."""
    has_sso = visit.console.provider is not None
    return visit.page("sign_in.html", status, next=next, name=name, problem=problem, has_sso=has_sso)


def begin(visit: Visit, account: Account) -> None:
    visit.request.session.pop("warning", None)
    visit.request.session["id"] = visit.console.accounts.sign_in(account.name)


def signed_in(visit: Visit) -> Account | None:
    return visit.console.accounts.with_session(visit.request.session.get("id", ""))


def _check(visit: Visit, name: str, password: str) -> Account | None:
    console, address = visit.console, _address(visit)
    stored = (account := console.accounts.find(name)) and account.password
    found = console.attempts.make(name, stored or "", address, lambda: console.accounts.with_password(name, password))
    if found is None:
        console.accounts.note_failure(name, "a wrong name or password", address=address)
    return found


def _spent_link(visit: Visit, code: str) -> Response:
    if account := signed_in(visit):
        return visit.redirect(account.home, f"This link works no more. You are still signed in as {account.name}.")
    visit.console.attempts.make(code, "", _address(visit), lambda: None)  # or anyone could flood the audit trail
    visit.console.accounts.note_failure(None, "a link that was used, replaced or too old", address=_address(visit))
    return sign_in_page(visit, 401, "this link was used already, has expired, or was replaced by a newer one")


def _address(visit: Visit) -> str:
    return visit.request.client.host if visit.request.client else ""
