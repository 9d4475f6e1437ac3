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
    return visit.page("sign_in.html", next=next, name="", problem=visit.request.session.pop("warning", None))


@router.post("/sign-in")
def sign_in(visit: Visiting, name: Text = "", password: Text = "", next: Text = "/") -> Response:
    account = _check(visit, name, password)
    if account is None:
        return visit.page("sign_in.html", 401, next=next, name=name, problem="the name or the password is wrong")
    _begin(visit, account)
    return visit.redirect(next)


@router.get("/sign-in/{code}")
@router.post("/sign-in/{code}")
def follow_link(visit: Visiting, code: str) -> Response:
    account = visit.console.accounts.with_link(code)
    if account is None:
        return visit.page("sign_in.html", 401, next="/", name="", problem="this link was used already, or has expired")
    _begin(visit, account)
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
    _begin(visit, visit.account)
    return visit.redirect(visit.account.home, "Your password is set.")


def _check(visit: Visit, name: str, password: str) -> Account | None:
    console, client = visit.console, visit.request.client
    address = client.host if client else ""
    stored = (account := console.accounts.find(name)) and account.password
    return console.attempts.make(name, stored or "", address, lambda: console.accounts.with_password(name, password))


def _begin(visit: Visit, account: Account) -> None:
    visit.request.session["id"] = visit.console.accounts.sign_in(account.name)
