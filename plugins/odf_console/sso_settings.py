"""The settings of single sign-on, and what they make of a person's groups."""

from collections.abc import Collection
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, model_validator

from odf.core import UsageError
from odf_console.roles import EVERY, Role, parse, spell

CALLBACK = "/sign-in/sso/callback"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class SsoSettings(BaseModel):
    oidc_issuer: str = ""
    """The OpenID provider's issuer. The client's secret is the secret `oidc_client_secret`."""
    oidc_client_id: str = ""
    oidc_scopes: str = "openid profile email"
    oidc_name_claim: str = "preferred_username"
    oidc_groups_claim: str = "groups"
    oidc_admins: list[str] = []
    oidc_operators: list[str] = []
    oidc_clerks: list[str] = []
    oidc_viewers: list[str] = []
    oidc_teams: dict[str, str | list[str]] = {}
    """For each group, the team or teams of its members."""
    oidc_roles: dict[str, str] = {}
    """On a site: for each group, its members' roles in single use cases, such as `orders=clerk`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        issuer, has_roles = urlsplit(self.oidc_issuer), any(self._roles().values())
        for group, text in self.oidc_roles.items():
            try:
                parse(text)
            except UsageError as error:
                raise ValueError(f"oidcRoles of '{group}': {error}") from None
        if not (self.oidc_issuer or self.oidc_client_id):
            return self
        if not issuer.hostname or issuer.scheme not in (
            "https",
            "http" if issuer.hostname in _THIS_MACHINE else "https",
        ):
            raise ValueError("oidcIssuer must be the provider's address, starting with https://")
        if not self.oidc_client_id:
            raise ValueError("single sign-on needs oidcClientId")
        if not has_roles and not self.oidc_roles:
            raise ValueError(
                "nobody could sign in: name groups in oidcAdmins, oidcOperators, oidcClerks or oidcViewers"
            )
        return self

    @property
    def issuer(self) -> str:
        return self.oidc_issuer.removesuffix("/.well-known/openid-configuration").rstrip("/")

    def subject(self, sub: str) -> str:
        """What names one person for good: a provider's `sub` does so only at that provider."""
        return f"{self.issuer} {sub}"

    def role_of(self, groups: Collection[str]) -> Role | None:
        return next((role for role, named in self._roles().items() if set(named) & set(groups)), None)

    def roles_of(self, groups: Collection[str]) -> str | None:
        """On a site. Of several roles in one use case, the first in the usual order counts."""
        given = [pair for group, text in self.oidc_roles.items() if group in groups for pair in parse(text).items()]
        given += [(EVERY, role)] if (role := self.role_of(groups)) else []
        roles = dict(sorted(given, key=lambda pair: -list(self._roles()).index(pair[1])))
        return "admin" if roles.get(EVERY) == "admin" else spell(roles) or None

    def teams_of(self, groups: Collection[str]) -> list[str]:
        given = [teams for group, teams in self.oidc_teams.items() if group in groups]
        return [team for teams in given for team in ([teams] if isinstance(teams, str) else teams)]

    def _roles(self) -> dict[Role, list[str]]:
        """The first that fits counts. A clerk who is also among the viewers must still be able to answer."""
        return {
            "admin": self.oidc_admins, "operator": self.oidc_operators, "clerk": self.oidc_clerks,
            "viewer": self.oidc_viewers,
        }  # fmt: skip
