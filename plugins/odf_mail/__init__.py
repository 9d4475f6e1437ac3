"""Mail in by IMAP, mail out by SMTP, and alerts by mail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from odf_mail.mailbox import Mailbox
    from odf_mail.mailer import Mailer
    from odf_mail.monitor import MailMonitorTask
    from odf_mail.parsing import Attachment, Mail, parse_mail

__all__ = ["Attachment", "Mail", "MailMonitorTask", "Mailbox", "Mailer", "parse_mail"]
_HOMES = {"MailMonitorTask": "monitor", "Mailbox": "mailbox", "Mailer": "mailer"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'parsing')}"), name)
