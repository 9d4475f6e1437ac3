"""Access tokens for XOAUTH2, from an application's own credentials or from a refresh token."""

import json
import threading
from collections import deque
from contextlib import suppress
from typing import Any

import httpx2
from authlib.integrations.httpx_client import AssertionClient, OAuth2Client, OAuthError
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from odf.core import UseCase
from odf.engine import Engine
from odf.secrets import Secrets
from odf_mail import tls
from odf_mail.errors import LoginRefused
from odf_mail.refresh_token import RefreshToken
from odf_mail.settings import Method, ServerSettings

MARGIN = 300
"""A token is renewed this many seconds before it expires, or halfway through a shorter life."""
_GMAIL = "https://mail.google.com/"
_EXCHANGE_AS_APPLICATION = "https://outlook.office365.com/.default"
_EXCHANGE_AS_USER = {
    "imap": "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
    "smtp": "https://outlook.office.com/SMTP.Send offline_access",
}


class Tokens:
    """Fetches and keeps OAuth access tokens.

    `get` raises `OSError` if the token endpoint is out of reach or busy, and `LoginRefused` if it says no.
    """

    def __init__(self, engine: Engine, settings: ServerSettings, is_shut_out: bool) -> None:
        self._engine, self._settings, self._is_shut_out = engine, settings, is_shut_out
        self._secrets, self._lock = engine.container.get(Secrets), threading.Lock()
        self._token, self._good_until = "", 0.0
        self._protected: deque[str] = deque()

    def get(self) -> tuple[str, bool]:
        """The token, and whether it was fetched just now."""
        with self._lock:
            now = self._engine.clock.time()
            if self._token and now < self._good_until:
                return self._token, False
            granted = self._fetch()
            life = float(granted.get("expires_in") or 3600)
            self._token, self._good_until = self._protect(granted["access_token"]), now + max(life - MARGIN, life / 2)
            return self._token, True

    def discard(self, token: str) -> None:
        with self._lock:
            if token == self._token:
                self._token = ""

    def _fetch(self) -> dict[str, Any]:
        url = self._settings.token_url
        if self._is_shut_out:
            raise self._refusal("a test signs in only where it says, so give it a mailTokenUrl")
        try:
            granted = self._grant()
        except OAuthError as error:
            reason = " ".join(f"{error.error}: {error.description or 'no reason given'}".split())[:500]
            if error.error in ("temporarily_unavailable", "server_error"):
                raise ConnectionError(f"{url} gives no token for now ({reason})") from None
            raise self._refusal(f"{url} refused the sign-in ({reason})") from None
        except httpx2.HTTPStatusError as error:
            raise self._refusal(f"{url} answered {error.response.status_code}; check mailTokenUrl") from None
        except httpx2.HTTPError as error:
            tls.raise_if_untrusted(error, self._settings.protocol, url)
            raise ConnectionError(f"{url} can't be reached ({error or type(error).__name__})") from None
        except ValueError:
            granted = {}
        if not (isinstance(granted.get("access_token"), str) and granted["access_token"]):
            raise ConnectionError(f"{url} answered without a token")  # as a proxy's own page does
        return granted

    def _grant(self) -> dict[str, Any]:
        settings = self._settings
        if refresh_token := self._secrets.get("mail_refresh_token", None):
            return self._refresh(RefreshToken(self._engine.container.get(UseCase).data_dir, refresh_token.strip()))
        if settings.method is Method.GOOGLE:
            return self._as_service_account()
        scope = settings.mail_scope or (_EXCHANGE_AS_APPLICATION if settings.method is Method.MICROSOFT else None)
        with self._client(self._secrets.get("mail_client_secret"), scope) as client:
            return dict(client.fetch_token(settings.token_url, grant_type="client_credentials"))

    def _refresh(self, refresh_token: RefreshToken) -> dict[str, Any]:
        settings, kept = self._settings, refresh_token.successor()
        latest = self._protect(kept) if kept else refresh_token.given
        usual = _EXCHANGE_AS_USER[settings.protocol] if settings.method is Method.MICROSOFT else None
        with self._client(self._secrets.get("mail_client_secret", None), settings.mail_scope or usual) as client:
            granted = dict(client.refresh_token(settings.token_url, latest))
        if (successor := granted.get("refresh_token")) and successor != latest:
            try:
                refresh_token.keep(self._protect(successor))
            except OSError as error:
                self._engine.log.warning("The new refresh token can't be kept, and the old one may expire: {}", error)
        return granted

    def _as_service_account(self) -> dict[str, Any]:
        """Google's domain-wide delegation."""
        if not (text := self._secrets.get("mail_service_account", None)):
            raise self._refusal("Google needs the secret mail_refresh_token or mail_service_account")
        try:
            account = json.loads(text)
            issuer, key = account["client_email"], RSAKey.import_key(self._secrets.protect(account["private_key"]))
        except (ValueError, KeyError, TypeError, JoseError):
            raise self._refusal("the secret mail_service_account is not a service account's JSON key file") from None
        header = {"alg": "RS256", "kid": account.get("private_key_id", "")}
        settings, claims = self._settings, {"scope": self._settings.mail_scope or _GMAIL}
        with AssertionClient(
            settings.token_url, issuer, settings.user, claims=claims, key=key, header=header, **self._options()
        ) as client:
            return dict(client.refresh_token())

    def _client(self, secret: str | None, scope: str | None) -> OAuth2Client:
        if not (name := self._settings.mail_client_id):
            raise self._refusal("set mailClientId to the application's id")
        return OAuth2Client(name, secret, "client_secret_post" if secret else "none", scope=scope, **self._options())

    def _options(self) -> dict[str, Any]:
        trust, timeout = tls.trust(self._settings.mail_ca_file), self._settings.mail_timeout
        return {"verify": trust, "timeout": timeout, "event_hooks": {"response": [_raise_if_busy]}}

    def _protect(self, token: str) -> str:
        """Long-expired ones are let go, or a worker would slow down by the hour."""
        with suppress(ValueError):
            self._protected.remove(token)
        self._protected.append(self._secrets.protect(token))
        if len(self._protected) > 8:
            self._secrets.forget(self._protected.popleft())
        return token

    def _refusal(self, message: str) -> LoginRefused:
        return LoginRefused(f"{self._settings.protocol.upper()}_LOGIN", message)


def _raise_if_busy(response: httpx2.Response) -> None:
    if response.status_code in (408, 429) or response.status_code >= 500:
        raise ConnectionError(f"{response.url} gives no token for now (HTTP {response.status_code})")
