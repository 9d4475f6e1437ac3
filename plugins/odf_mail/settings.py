"""Which servers to use, and how to reach them safely."""

from enum import StrEnum
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import ClassVar, Self

from pydantic import AnyHttpUrl, BaseModel, Field, FilePath, PositiveFloat, PositiveInt, model_validator


class _Choice(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).strip().upper())


class Security(_Choice):
    TLS = "tls"
    STARTTLS = "starttls"
    NONE = "none"


class Method(_Choice):
    """All but the first are OAuth 2. The last is for any other provider."""

    PASSWORD = "password"
    MICROSOFT = "microsoft"
    GOOGLE = "google"
    OAUTH = "oauth"


class ServerSettings(BaseModel):
    protocol: ClassVar[str]
    mail_ca_file: FilePath | None = None
    """A private certificate authority to trust, beside the system's."""
    mail_timeout: PositiveFloat = 60
    """Seconds to wait for each answer of a mail server."""
    mail_client_id: str = ""
    """For OAuth, the application's id."""
    mail_tenant: str = Field("", pattern=r"^[\w.-]*$")
    """For Microsoft, the directory's id or domain."""
    mail_token_url: AnyHttpUrl | None = None
    """In place of the provider's usual token endpoint."""
    mail_scope: str = ""
    """In place of the provider's usual scope."""

    @property
    def host(self) -> str:
        return str(getattr(self, f"{self.protocol}_host"))

    @property
    def user(self) -> str:
        return str(getattr(self, f"{self.protocol}_user"))

    @property
    def method(self) -> Method:
        return Method(getattr(self, f"{self.protocol}_login"))

    @property
    def token_url(self) -> str:
        if self.mail_token_url:
            return str(self.mail_token_url)
        if self.method is Method.GOOGLE:
            return "https://oauth2.googleapis.com/token"
        return f"https://login.microsoftonline.com/{self.mail_tenant}/oauth2/v2.0/token"

    def _check_server(self, security: Security) -> None:
        name, host = self.protocol, self.host
        if "/" in host or host.count(":") == 1:
            raise ValueError(f"{name}Host is a bare host name; give the port as {name}Port")
        if host and self.user and security is Security.NONE and not _is_this_machine(host):
            raise ValueError(f"{name}Security=none would send the password unencrypted; use tls or starttls")
        if host and self.method is not Method.PASSWORD:
            self._check_oauth(f"{name}Login={self.method}")

    def _check_oauth(self, choice: str) -> None:
        if not (find_spec("authlib") and find_spec("httpx2")):
            raise ValueError(f"{choice} needs Authlib: pip install 'odf-framework[mail]'")
        needs = {
            f"{self.protocol}User": self.user,
            "mailClientId": self.mail_client_id or self.method is Method.GOOGLE,
            "mailTenant": self.mail_tenant or self.mail_token_url or self.method is not Method.MICROSOFT,
            "mailTokenUrl": self.mail_token_url or self.method is not Method.OAUTH,
        }
        if missing := [key for key, given in needs.items() if not given]:
            raise ValueError(f"{choice} needs {' and '.join(missing)}")
        if (url := self.mail_token_url) and url.scheme != "https" and not _is_this_machine(url.host or ""):
            raise ValueError("mailTokenUrl would send the secret unencrypted; use https://")


class ImapSettings(ServerSettings):
    protocol = "imap"
    imap_host: str = ""
    """The server that holds the mailbox. The password is the secret `imap_password`."""
    imap_port: int | None = Field(None, gt=0, lt=65536)
    """993 for `tls`, else 143."""
    imap_security: Security | None = None
    """`tls`, `starttls` (the default on port 143), or `none` for a server on this machine."""
    imap_user: str = ""
    """The name to log in with."""
    imap_login: Method = Method.PASSWORD
    """`password`, or OAuth as `microsoft`, `google` or `oauth`."""
    imap_folder: str = "INBOX"
    """The folder to watch."""
    imap_move_to: str = ""
    """A folder to move each taken mail to. Without one it is only marked as read."""
    imap_max_bytes: PositiveInt = 50_000_000
    """A larger mail is not downloaded, and fails its own transaction."""

    @property
    def security(self) -> Security:
        return self.imap_security or (Security.STARTTLS if self.imap_port == 143 else Security.TLS)

    @property
    def port(self) -> int:
        return self.imap_port or (993 if self.security is Security.TLS else 143)

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.imap_host:
            if not find_spec("imapclient"):
                raise ValueError("imapHost needs imapclient: pip install 'odf-framework[mail]'")
            if not self.imap_user:
                raise ValueError("imapHost is set, so set imapUser too")
            if self.imap_move_to.casefold() == self.imap_folder.casefold():
                raise ValueError("imapMoveTo must differ from imapFolder")
            self._check_server(self.security)
        return self


class SmtpSettings(ServerSettings):
    protocol = "smtp"
    mail_from: str
    """The sender of every mail."""
    smtp_host: str = ""
    """The server that sends mail."""
    smtp_port: int | None = Field(None, gt=0, lt=65536)
    """587 for `starttls`, 465 for `tls`, 25 for `none`."""
    smtp_security: Security | None = None
    """`starttls`, `tls` (the default on port 465), or `none`."""
    smtp_user: str = ""
    """The name to log in with, if the server wants one. The password is the secret `smtp_password`."""
    smtp_login: Method = Method.PASSWORD
    """`password`, or OAuth as `microsoft`, `google` or `oauth`."""
    mail_outbox: Path | None = None
    """Without an `smtpHost`, each mail is written to this folder as an .eml file instead of being sent."""

    @property
    def security(self) -> Security:
        return self.smtp_security or (Security.TLS if self.smtp_port == 465 else Security.STARTTLS)

    @property
    def port(self) -> int:
        return self.smtp_port or {Security.STARTTLS: 587, Security.TLS: 465, Security.NONE: 25}[self.security]

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        from odf_mail.message import parse_address

        if not (self.smtp_host or self.mail_outbox):
            raise ValueError("set smtpHost to send mail, or mailOutbox to write it to a folder")
        if not parse_address(self.mail_from):
            raise ValueError(f"mailFrom must be one mail address, not {self.mail_from!r}")
        self._check_server(self.security)
        return self


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
