"""Asks an OpenID provider who someone is: the authorization code flow with PKCE, by Authlib."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth
from fastapi import HTTPException, Request

from odf.app import Odf
from odf.core import Logger
from odf.secrets import Secrets
from odf_console.sso_settings import CALLBACK, SsoSettings

_TIMEOUT = 15


@dataclass(frozen=True)
class Person:
    """What the provider says. `name` is only what they would be called if they are new."""

    sub: str
    name: str
    email: str
    groups: list[str]


class Provider:
    def __init__(self, odf: Odf, url: str) -> None:
        settings = self.settings = odf.get(SsoSettings)
        self._url, self._log, self._secrets = url, odf.get(Logger), odf.get(Secrets)
        scope = " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()]))
        self._client = OAuth().register(
            "sso", client_id=settings.oidc_client_id,
            server_metadata_url=f"{settings.issuer}/.well-known/openid-configuration",
            client_kwargs={"scope": scope, "code_challenge_method": "S256", "timeout": _TIMEOUT},
        )  # fmt: skip

    async def start(self, request: Request, then: str) -> str:
        """The address at the provider to send the browser to. `then` is the page to come back to."""
        back = self._url + CALLBACK
        with self._explaining():
            asked = await self._client.create_authorization_url(back)
            await self._client.save_authorize_data(request, redirect_uri=back, then=then, **asked)
        return str(asked["url"])

    async def destination(self, request: Request) -> str:
        started = await self._client.framework.get_state_data(request.session, request.query_params.get("state"))
        return str((started or {}).get("then", "/"))

    async def finish(self, request: Request) -> Person:
        groups_claim = self.settings.oidc_groups_claim
        self._client.client_secret = self._secrets.get("oidc_client_secret", None)
        with self._explaining():
            token = await self._client.authorize_access_token(request)
            claims: dict[str, Any] = dict(token["userinfo"])  # those of the ID token, which has been checked
            if groups_claim not in claims and "userinfo_endpoint" in self._client.server_metadata:
                claims = dict(await self._client.userinfo(token=token)) | claims
        groups = claims.get(groups_claim) or []
        name = claims.get(self.settings.oidc_name_claim) or claims.get("email") or claims["sub"]
        return Person(
            sub=str(claims["sub"]), name=str(name),
            email=str(claims.get("email") or "") if claims.get("email_verified", True) in (True, "true") else "",
            groups=list(map(str, groups if isinstance(groups, list) else [groups])),
        )  # fmt: skip

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except MismatchingStateError:
            raise HTTPException(
                400, f"this sign-in was used already, or was not begun at {self._url}; start again"
            ) from None
        except AuthlibBaseError as error:
            self._log.warning("Single sign-on was refused: {!r}", str(error))
            said = (
                "was refused or cancelled there"
                if error.error == "access_denied"
                else "failed; the console's log says why"
            )
            raise HTTPException(401, f"signing in at the provider {said}") from None
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            self._log.error("The OpenID provider {} can't be used: {!r}", self.settings.issuer, error)
            raise HTTPException(
                502, "the sign-in provider can't be used just now; the console's log says why"
            ) from None
