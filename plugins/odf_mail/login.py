"""What a server is shown to let odf in: a password, or an OAuth access token."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from odf.engine import Engine
from odf.loading.isolation import is_shut_out
from odf.secrets import Secrets
from odf_mail.errors import LoginRefused
from odf_mail.settings import Method, ServerSettings

if TYPE_CHECKING:
    from odf_mail.oauth import Tokens

T = TypeVar("T")


class Login:
    def __init__(self, engine: Engine, settings: ServerSettings) -> None:
        self.user, self.is_oauth = settings.user, settings.method is not Method.PASSWORD
        self._secrets, self._secret = engine.container.get(Secrets), f"{settings.protocol}_password"
        self._key = f"{settings.protocol}Login"
        self._tokens: Tokens | None = None
        if self.is_oauth:
            from odf_mail import oauth

            self._tokens = oauth.Tokens(engine, settings, is_shut_out(engine, settings, "mailTokenUrl"))

    def connect(self, using: Callable[[str], T]) -> T:
        """Call `using` with the password or token. A kept token may have been revoked, so a new one gets a try too."""
        if not self._tokens:
            return using(self._secrets.get(self._secret) if self.user else "")
        token, is_new = self._tokens.get()
        try:
            return using(token)
        except LoginRefused:
            self._tokens.discard(token)
            if is_new:
                raise
        return using(self._tokens.get()[0])

    def xoauth2(self, token: str) -> bytes:
        return f"user={self.user}\1auth=Bearer {token}\1\1".encode()

    def advice(self, takes_oauth: bool) -> str:
        """What to do about a refusal."""
        if self.is_oauth:
            return "a token was granted, so check that the application may use this mailbox"
        return f"check the secret {self._secret}" + f", or set {self._key} to sign in by OAuth" * takes_oauth
