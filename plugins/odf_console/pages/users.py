"""Users and tokens, for admins."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response

from odf_console.roles import ROLES
from odf_console.visit import Visit, Visiting

Text = Annotated[str, Form()]
router = APIRouter(prefix="/users")


@router.get("")
def users(visit: Visiting) -> Response:
    return _page(visit)


@router.post("")
def add(
    visit: Visiting, name: Text, role: Text, kind: Annotated[Literal["user", "token"], Form()],
    teams: Text = "", email: Text = "",
) -> Response:  # fmt: skip
    accounts = visit.console.accounts
    if kind == "token":
        return _page(visit, {"name": name, "token": accounts.add_token(name, role, [teams], by=visit.by)})
    accounts.add_user(name, role, [teams], email=email, by=visit.by)
    return link(visit, name.strip())


@router.post("/{name}/link")
def link(visit: Visiting, name: str) -> Response:
    path = visit.console.accounts.new_link(name, by=visit.by)
    return _page(visit, {"name": name, "link": visit.console.url + path})


@router.post("/{name}/change")
def change(visit: Visiting, name: str, role: Text) -> Response:
    """The page may be old, so only what differs from what it showed is saved."""
    form = visit.form
    edited = {
        key: str(form.get(key, "")) for key in ("role", "teams", "email") if form.get(key) != form.get(f"was_{key}")
    }
    if not edited:
        return visit.redirect("/users", f"Nothing was changed for {name}.")
    teams = [edited["teams"]] if "teams" in edited else None
    visit.console.accounts.update(
        name, role if "role" in edited else None, teams, email=edited.get("email"), by=visit.by
    )
    return visit.redirect("/users", f"Changed {name}.")


@router.post("/{name}/remove")
def remove(visit: Visiting, name: str) -> Response:
    visit.console.accounts.remove(name, by=visit.by)
    return visit.redirect("/users", f"Removed {name}.")


def _page(visit: Visit, made: dict[str, Any] | None = None) -> Response:
    accounts = visit.console.accounts
    users, usecases = (
        [one.public() for one in accounts.all()],
        sorted(accounts.usecases()) if accounts.usecases else None,
    )
    return visit.page("users.html", users=users, roles=ROLES, usecases=usecases, made=made)
