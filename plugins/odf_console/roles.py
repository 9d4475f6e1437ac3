"""Roles, and how those of a site's account are written: `orders=operator, hr=clerk, viewer`."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args

from odf.core import UsageError
from odf.engine import unknown

Role = Literal["clerk", "viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
EVERY = "*"
"""Stands for each use case that is not named."""


def named(text: str) -> Role:
    if (name := text.strip().lower()) not in ROLES:
        raise UsageError(f"a role is clerk, viewer, operator or admin, not '{text.strip()[:80]}'")
    return name


def parse(text: str) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    for item in filter(str.strip, text.split(",")):
        usecase, equals, role = item.rpartition("=")
        if (name := usecase.strip().lower() if equals else EVERY) in roles:
            raise UsageError(f"'{text[:200]}' gives two roles for {'every use case' if name == EVERY else name}")
        roles[name] = named(role)
    if not roles:
        raise UsageError("give a role in each use case, as in orders=operator, or one for all of them, as in viewer")
    return roles


def spell(roles: Mapping[str, Role]) -> str:
    items = [f"{usecase}={role}" for usecase, role in sorted(roles.items()) if usecase != EVERY]
    return ", ".join([*items, roles[EVERY]] if EVERY in roles else items)


def for_site(text: str, usecases: Collection[str] | None = None) -> dict[str, Any]:
    """An account's `role` and `usecases`. Only `admin` by itself makes an admin of the site."""
    roles = parse(text)
    if usecases is not None and (odd := [name for name in roles if name not in (EVERY, *usecases)]):
        raise unknown("use case", odd[0][:80], sorted(usecases))
    if roles == {EVERY: "admin"}:
        return {"role": "admin", "usecases": {}}
    if roles.get(EVERY) == "admin":
        raise UsageError("an admin of the whole site is one in every use case, so give `admin` alone")
    highest = max(roles.values(), key=ROLES.index)
    return {"role": "operator" if highest == "admin" else highest, "usecases": roles}
