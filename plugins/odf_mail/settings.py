"""Which servers to use, and how to reach them safely."""

from enum import StrEnum
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, FilePath, PositiveFloat, PositiveInt, model_validator


class Security(StrEnum):
    TLS = "tls"
    STARTTLS = "starttls"
    NONE = "none"

    @classmethod
    def _missing_(cls, value: object) -> "Security | None":
        return cls.__members__.get(str(value).upper())


class ServerSettings(BaseModel):
    mail_ca_file: FilePath | None = None
    """A private certificate authority to trust, beside the system's."""
    mail_timeout: PositiveFloat = 60
    """Seconds to wait for each answer of a mail server."""


class ImapSettings(ServerSettings):
    imap_host: str = ""
    """The server that holds the mailbox. The password is the secret `imap_password`."""
    imap_port: int | None = Field(None, gt=0, lt=65536)
    """993 for `tls`, else 143."""
    imap_security: Security | None = None
    """`tls`, `starttls` (the default on port 143), or `none` for a server on this machine."""
    imap_user: str = ""
    """The name to log in with."""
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

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.imap_host:
            if not find_spec("imapclient"):
                raise ValueError("imapHost needs imapclient: pip install 'odf-framework[mail]'")
            if not self.imap_user:
                raise ValueError("imapHost is set, so set imapUser too")
            if self.imap_move_to.casefold() == self.imap_folder.casefold():
                raise ValueError("imapMoveTo must differ from imapFolder")
            _check_server("imap", self.imap_host, self.security, self.imap_user)
        return self


class SmtpSettings(ServerSettings):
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
    mail_outbox: Path | None = None
    """Without an `smtpHost`, each mail is written to this folder as an .eml file instead of being sent."""

    @property
    def security(self) -> Security:
        return self.smtp_security or (Security.TLS if self.smtp_port == 465 else Security.STARTTLS)

    @property
    def port(self) -> int:
        return self.smtp_port or {Security.STARTTLS: 587, Security.TLS: 465, Security.NONE: 25}[self.security]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        from odf_mail.message import parse_address

        if not (self.smtp_host or self.mail_outbox):
            raise ValueError("set smtpHost to send mail, or mailOutbox to write it to a folder")
        if not parse_address(self.mail_from):
            raise ValueError(f"mailFrom must be one mail address, not {self.mail_from!r}")
        _check_server("smtp", self.smtp_host, self.security, self.smtp_user)
        return self


def _check_server(protocol: str, host: str, security: Security, user: str) -> None:
    if "/" in host or host.count(":") == 1:
        raise ValueError(f"{protocol}Host is a bare host name; give the port as {protocol}Port")
    if host and user and security is Security.NONE and not _is_this_machine(host):
        raise ValueError(f"{protocol}Security=none would send the password unencrypted; use tls or starttls")


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
