"""Who may use the console: users with passwords, and tokens for programs. Only hashes of secrets are stored."""

import hashlib
import re
import secrets
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from odf.app import NotFound, Odf
from odf.core import Clock, UsageError
from odf.engine import Engine
from odf_console import roles
from odf_console.book import STATE, Account, Book, Roster
from odf_console.plugin import ConsoleSettings
from odf_console.server import HOST, PORT
from odf_console.sso_settings import SsoSettings

__all__ = ["Accounts"]

FIRST_USER = "admin"
PROVIDER, NOBODY = "(single sign-on)", "(unknown)"
MIN_PASSWORD, MAX_PASSWORD = 12, 200
LINK_SECONDS = 24 * 3600
SESSION_SECONDS = 12 * 3600
MAX_SESSIONS = 20


class Accounts:
    """The console's users and tokens. They live in the use case's database, so a change holds at once in every console.

    Those of a site are given its `usecases`, and take a role for each of them, as in `orders=operator, hr=viewer`.
    """

    def __init__(self, odf: Odf, usecases: Callable[[], Collection[str]] | None = None) -> None:
        self._odf, self._clock, self._hasher = odf, odf.get(Clock), PasswordHasher()
        self.usecases = usecases

    @property
    def url(self) -> str:
        """Where links lead, as far as the settings tell."""
        return self._odf.get(ConsoleSettings).console_url or f"http://{HOST}:{PORT}"

    def all(self) -> list[Account]:
        """Every user and token, by name."""
        return [account for _, account in sorted(self._read().accounts.items())]

    def find(self, name: str) -> Account | None:
        """The account of this name, or `None`."""
        return self._read().find(name)

    def signing_key(self) -> str:
        self._change(lambda book: None)
        return self._read().key

    def add_user(
        self, name: str, role: str, teams: Iterable[str] = (), password: str | None = None, *, email: str = "",
        by: str | None = None,
    ) -> None:  # fmt: skip
        """Add a person. Without a password, they sign in through `new_link`."""
        hashed = None if password is None else self._hash(password)
        account = Account(
            name=name.strip(), **self._roles(role), teams=_teams(teams), email=_email(email), password=hashed
        )
        self._add(account, "add_user", by)

    def add_token(self, name: str, role: str, teams: Iterable[str] = (), *, by: str | None = None) -> str:
        """Add a token for a program, and return it. It can't be seen again."""
        token = f"odf_{secrets.token_urlsafe()}"
        self._add(
            Account(name=name.strip(), **self._roles(role), teams=_teams(teams), token=_digest(token)), "add_token", by
        )
        return token

    def update(
        self, name: str, role: str | None = None, teams: Iterable[str] | None = None, *, email: str | None = None,
        by: str | None = None,
    ) -> None:  # fmt: skip
        """What is `None` stays as it is."""
        changes = self._roles(role) if role else {}
        changes |= {} if teams is None else {"teams": _teams(teams)}
        changes |= {} if email is None else {"email": _email(email)}
        if (account := self._read().named(name)).subject:
            raise UsageError(f"the role, teams and email of '{name}' come from the sign-in provider; change them there")
        was, now = _settings(account, changes), _settings(account.model_copy(update=changes), changes)

        def change(book: Book) -> None:
            book.accounts[book.named(name).name.lower()] = book.named(name).model_copy(update=changes)

        self._change(change, "change_user", by, user=name, **now, was=was)

    def remove(self, name: str, *, by: str | None = None) -> None:
        """Remove a user or a token, which ends its sessions."""
        action = "remove_token" if self._read().named(name).token else "remove_user"
        self._change(lambda book: book.accounts.pop(book.named(name).name.lower()), action, by, user=name)

    def set_password(self, name: str, password: str, *, by: str | None = None) -> None:
        """Set a user's password, which ends their sessions and sign-in links."""
        hashed = self._hash(password)

        def change(book: Book) -> None:
            person = book.local_person(name)
            person.password, person.sessions, person.links = hashed, {}, {}

        self._change(change, "set_password", by, user=name)

    def new_link(self, name: str, *, by: str | None = None) -> str:
        """The path of a link that signs the user in once, and clears their password. Older links stop working.

        It leads to a button, so that a chat's or a mailbox's preview doesn't use it up.
        """
        return f"/sign-in?code={self._new_code(name, by)}"

    def first_link(self) -> str | None:
        """A link for the first admin, as long as no admin has a password or single sign-on."""
        if any(admin.password or admin.subject for admin in self._read().admins()):
            return None

        def add_first(book: Book) -> None:
            if not book.admins():
                book.accounts.setdefault(FIRST_USER, Account(name=FIRST_USER, role="admin"))

        self._change(add_first)
        return next((f"/sign-in/{self._new_code(admin.name, None)}" for admin in self._read().admins()), None)

    def with_password(self, name: str, password: str) -> Account | None:
        account = self.find(name)
        try:
            self._hasher.verify((account and account.password) or self._decoy, password)
        except VerificationError:
            return None
        return account

    def with_link(self, code: str) -> Account | None:
        """The account that a sign-in link is for. This uses the link up."""
        account = self._find(lambda one: self._holds(one.links, code))
        if account is None:
            return None

        def use(book: Book) -> None:
            person = book.named(account.name)
            if not self._holds(person.links, code):
                raise NotFound("this sign-in link was just used")
            person.password, person.sessions, person.links = None, {}, {}

        self._change(use)
        return account

    def with_token(self, token: str) -> Account | None:
        digest = _digest(token)
        return self._find(lambda one: one.token == digest)

    def with_session(self, session: str) -> Account | None:
        return self._find(lambda one: self._holds(one.sessions, session))

    def with_subject(self, subject: str, name: str, role: str, teams: list[str], email: str) -> Account:
        """The account of someone whom the provider vouches for, with what it says today. It keeps its first name."""
        said = roles.for_site(role) if self.usecases else self._roles(role)
        said.update(teams=_teams(teams), email=email if _is_address(email) else None)
        given = Account(name=self.name_of(subject) or name.strip(), subject=subject, **said)
        settings, known = _settings(given), self._read().of_subject(subject)

        def change(book: Book) -> None:
            if account := book.of_subject(subject):
                book.accounts[account.name.lower()] = account.model_copy(update=said)
            else:
                book.admit(given.model_copy(update={"name": book.names.setdefault(subject, given.name)}))

        was = known and _settings(known)
        if was != settings:
            action = "change_user" if known else "add_user"
            self._commit(change, action, PROVIDER, user=given.name, **settings, was=was)
        return self._read().of_subject(subject) or given

    def name_of(self, subject: str) -> str | None:
        return self._read().names.get(subject)

    def drop_subject(self, subject: str) -> None:
        """Remove the account of someone to whom the single sign-on provider gives no role any more."""
        if account := self._read().of_subject(subject):
            key = account.name.lower()
            self._commit(lambda book: book.accounts.pop(key, None), "remove_user", PROVIDER, user=account.name)

    def hand_over(self, name: str, sub: str, *, by: str | None = None) -> None:
        """From now on the account is that of `sub` at the provider, through single sign-on alone."""
        if not (settings := self._odf.get(SsoSettings)).oidc_issuer:
            raise UsageError("set oidcIssuer first")
        subject = settings.subject(sub.strip())

        def change(book: Book) -> None:
            person = book.person(name)
            if (other := book.of_subject(subject)) and other is not person:
                raise UsageError(f"that subject has the account '{other.name}'; remove it first")
            person.subject, person.password, person.sessions, person.links = subject, None, {}, {}
            book.names = {one: kept for one, kept in book.names.items() if kept != person.name} | {subject: person.name}

        self._change(change, "change_user", by, user=name, subject=sub)

    def note_failure(self, name: str | None, reason: str, /, **detail: Any) -> None:
        """A sign-in that failed, for the audit trail. A name that no account has may be a password, and is left out."""
        account = self.find(name or "")
        by = account.name if account else NOBODY
        self._odf.change_plugin_state(STATE, dict, action="sign_in_failed", by=by, message=reason, **detail)

    def sign_in(self, name: str) -> str:
        """Start a session for the user, and return its secret."""
        session = secrets.token_urlsafe()

        def change(book: Book) -> None:
            person = book.person(name)
            live = [pair for pair in person.sessions.items() if pair[1] > self._clock.time()]
            person.sessions = dict(live[1 - MAX_SESSIONS :]) | {_digest(session): self._clock.time() + SESSION_SECONDS}

        self._change(change, "sign_in", name)
        return session

    def sign_out(self, name: str, session: str) -> None:
        self._change(lambda book: book.named(name).sessions.pop(_digest(session), None), "sign_out", name)

    def roster(self) -> Roster:
        return self._read().roster

    def set_roster(self, roster: Roster) -> None:
        self._change(lambda book: setattr(book, "roster", roster))

    def _roles(self, text: str) -> dict[str, Any]:
        if self.usecases:
            return roles.for_site(text, self.usecases())
        return {"role": roles.named(text), "usecases": {}}

    @cached_property
    def _decoy(self) -> str:
        """Checked for an unknown name, so that the time taken doesn't tell which names exist."""
        return self._hasher.hash(secrets.token_urlsafe())

    def _hash(self, password: str) -> str:
        if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
            raise UsageError(f"a password has {MIN_PASSWORD} to {MAX_PASSWORD} characters")
        return self._hasher.hash(password)

    def _add(self, account: Account, action: str, by: str | None) -> None:
        self._change(lambda book: book.admit(account), action, by, user=account.name, **_settings(account))

    def _new_code(self, name: str, by: str | None) -> str:
        code = secrets.token_urlsafe()

        def change(book: Book) -> None:
            book.local_person(name).links = {_digest(code): self._clock.time() + LINK_SECONDS}

        self._change(change, "new_link", by, user=name)
        return code

    def _holds(self, kept: dict[str, float], secret: str) -> bool:
        return kept.get(_digest(secret), 0) > self._clock.time()

    def _find(self, test: Callable[[Account], bool]) -> Account | None:
        return next(filter(test, self._read().accounts.values()), None)

    def _read(self) -> Book:
        return Book.of(self._odf.get(Engine))

    def _change(
        self, change: Callable[[Book], object], action: str | None = None, by: str | None = None, **detail: Any
    ) -> None:
        def keeping_an_admin(book: Book) -> None:
            had_admin = bool(book.admins())
            change(book)
            if had_admin and not book.admins():
                raise UsageError("this is the last admin; make another one first")

        self._commit(keeping_an_admin, action, by, **detail)

    def _commit(self, change: Callable[[Book], object], action: str | None, by: str | None, **detail: Any) -> None:
        def apply(state: dict[str, Any]) -> dict[str, Any]:
            change(book := Book.model_validate(state))
            return book.model_dump()

        self._odf.change_plugin_state(STATE, apply, action=action, by=by, **detail)


def _settings(account: Account, names: Collection[str] = ("role", "teams", "email")) -> dict[str, Any]:
    """For the audit trail."""
    return {name: account.public()[name] for name in ("role", "teams", "email") if name in names}


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _teams(teams: Iterable[str]) -> list[str]:
    """Each item may itself be a list with commas."""
    names = [name for item in teams for team in item.split(",") if (name := team.strip())]
    return sorted({name.casefold(): name for name in reversed(names)}.values())


def _is_address(text: str) -> bool:
    return text.isprintable() and bool(re.fullmatch(r"[^\s@,;<>]{1,64}@[^\s@,;<>]{1,255}", text))


def _email(text: str) -> str | None:
    if (address := text.strip()) and not _is_address(address):
        raise UsageError(f"'{address[:80]}' is not one email address, such as name@example.com")
    return address or None
