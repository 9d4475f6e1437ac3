"""Mail in by IMAP, mail out by SMTP, and alerts by mail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from odf_mail.mailbox import Mailbox
    from odf_mail.mailer import Mailer
    from odf_mail.monitor import MailMonitorTask

__all__ = ["MailMonitorTask", "Mailbox", "Mailer"]
_HOMES = {"MailMonitorTask": "monitor", "Mailbox": "mailbox", "Mailer": "mailer"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
