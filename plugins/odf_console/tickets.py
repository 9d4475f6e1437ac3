"""The signed ticket that a page puts in its forms.

It shows that this console gave the form to this user, tells a form that is sent twice from a new one, and names the
page to go back to.
"""

import hashlib
import secrets
from typing import NamedTuple
from urllib.parse import quote

from fastapi import Request
from itsdangerous import BadData, URLSafeSerializer

from odf.core import Clock

TICKET_SECONDS = 24 * 3600


class Ticket(NamedTuple):
    owner: str
    """An account's name, or before signing in a hash of the browser's secret."""
    page: str
    expires: float
    nonce: str


class Tickets:
    def __init__(self, key: str, clock: Clock) -> None:
        self._signer, self._clock = URLSafeSerializer(key, salt="ticket"), clock

    def for_page(self, request: Request) -> str:
        """A page that refreshes itself keeps its ticket, so that its forms don't seem to have changed."""
        ticket = self.read(request.headers.get("X-Refresh"))
        if not ticket or not self.is_valid(ticket, request):
            expires = self._clock.time() + TICKET_SECONDS
            ticket = Ticket(_owner(request), address_of_page(request), expires, secrets.token_urlsafe(16))
        return self._signer.dumps(ticket)

    def read(self, text: object) -> Ticket | None:
        try:
            return Ticket(*self._signer.loads(str(text)))
        except BadData:
            return None

    def is_valid(self, ticket: Ticket, request: Request) -> bool:
        return self.is_own(ticket, request) and ticket.expires > self._clock.time()

    def is_own(self, ticket: Ticket, request: Request) -> bool:
        return ticket.owner == _owner(request)


def address_of(request: Request) -> str:
    return f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")


def address_of_page(request: Request) -> str:
    """A page that answers a form stands for the page that the form was on."""
    ticket: Ticket | None = getattr(request.state, "ticket", None)
    return ticket.page if ticket else address_of(request)


def browser_secret(request: Request) -> str:
    return str(request.session.setdefault("browser", secrets.token_urlsafe()))


def _owner(request: Request) -> str:
    account = getattr(request.state, "account", None)
    return str(account.name) if account else "/" + hashlib.sha256(browser_secret(request).encode()).hexdigest()
