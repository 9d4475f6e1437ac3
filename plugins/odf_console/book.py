"""The accounts as they are stored. A worker can read them without the console's libraries."""

import re
import secrets
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field

from odf.app import NotFound
from odf.core import UsageError
from odf.engine import Engine, lookups
from odf_console.roles import EVERY, ROLES, Role, spell

STATE = "console"


class Account(BaseModel):
    """A person, or with a `token` a program. `links` and `sessions` give each hash its expiry.

    One with a `subject` signs in through the OpenID provider, and in no other way. On a site, `usecases` has the roles
    of everyone but the site's admins, and `role` is what they may do on the site's own pages.
    """

    name: str
    role: Role
    usecases: dict[str, Role] = {}
    teams: list[str] = []
    email: str | None = None
    password: str | None = None
    token: str | None = None
    subject: str | None = None
    links: dict[str, float] = {}
    sessions: dict[str, float] = {}

    @property
    def answers(self) -> bool:
        """Whether it may answer manual tasks at all."""
        return self.role != "viewer"

    @property
    def home(self) -> str:
        return "/tasks" if self.role == "clerk" else "/"

    @property
    def roles(self) -> str:
        """Its role, or on a site its roles, as people write them."""
        return spell(self.usecases) or self.role

    def within(self, usecase: str) -> "Account | None":
        """A site's account as one use case knows it, if it has a role there."""
        role = "admin" if self.role == "admin" else self.usecases.get(usecase) or self.usecases.get(EVERY)
        token = "of the site" if self.token else None
        return Account(name=self.name, role=role, teams=self.teams, email=self.email, token=token) if role else None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def is_in(self, teams: Iterable[str]) -> bool:
        """Whether it is a member of any of them, however they are capitalised."""
        return not {team.casefold() for team in teams}.isdisjoint(team.casefold() for team in self.teams)

    def public(self) -> dict[str, Any]:
        kind = "token" if self.token else "sso" if self.subject else "user"
        return self.model_dump(include={"name", "teams", "email"}) | {"role": self.roles, "kind": kind}


class Roster(BaseModel):
    """Those of a site's accounts who have a role in this use case, which they reach at `url`."""

    url: str = ""
    accounts: list[Account] = []


class Book(BaseModel):
    """All accounts, by their names in lower case. `key` signs the console's cookies and forms."""

    key: str = Field(default_factory=secrets.token_urlsafe)
    accounts: dict[str, Account] = {}
    names: dict[str, str] = {}
    """The name that each subject was given. It outlasts the account, since four eyes goes by names."""
    roster: Roster = Roster()

    @classmethod
    def of(cls, engine: Engine) -> "Book":
        with engine.database.read() as link:
            return cls.model_validate(lookups.cells.value(link, f"plugin:{STATE}"))

    def find(self, name: str) -> Account | None:
        return self.accounts.get(name.strip().lower())

    def named(self, name: str) -> Account:
        if account := self.find(name):
            return account
        raise NotFound(f"no user or token is named '{name[:80]}'")

    def person(self, name: str) -> Account:
        if self.named(name).token:
            raise UsageError(f"'{name}' is a program's token, and can't sign in")
        return self.named(name)

    def local_person(self, name: str) -> Account:
        if self.person(name).subject:
            raise UsageError(f"'{name}' signs in through single sign-on, and has no password or link here")
        return self.named(name)

    def of_subject(self, subject: str) -> Account | None:
        account = self.find(self.names.get(subject, ""))
        return account if account and account.subject == subject else None

    def admit(self, new: Account) -> None:
        """Add an account, unless it would take over another or give one person a second name."""
        if not re.fullmatch(r"\w[^/\\]{0,79}", new.name) or not new.name.isprintable():
            raise UsageError("a name starts with a letter or a digit, and has up to 80 characters and no slash")
        twins = [one for one in self.accounts.values() if new.email and (one.email or "").lower() == new.email.lower()]
        twin = next((one for one in twins if bool(one.subject) != bool(new.subject)), None)
        anothers = {name.lower() for subject, name in self.names.items() if subject != new.subject}
        if new.subject and (self.find(new.name) or twin or new.name.lower() in anothers):
            raise UsageError("another account has your name or email address; ask an admin to hand it over to you")
        if self.find(new.name):
            raise UsageError(f"the name '{new.name}' is taken")
        if twin:
            raise UsageError(f"{new.email} has the account '{twin.name}' already, through single sign-on")
        self.accounts[new.name.lower()] = new

    def people_at(self, url: str) -> list[Account]:
        """Those who can sign in at this address: a site's accounts if it is the site's, and else these."""
        is_site = url and url == self.roster.url
        return self.roster.accounts if is_site else [account for _, account in sorted(self.accounts.items())]

    def admins(self) -> list[Account]:
        return [one for one in self.accounts.values() if one.role == "admin" and not one.token]

    def members(self, teams: list[str]) -> list[Account]:
        """The people in any of these teams who may answer manual tasks."""
        return [one for _, one in sorted(self.accounts.items()) if one.answers and not one.token and one.is_in(teams)]
