"""What `odf check --sign-in` tries."""

from contextlib import closing

from odf.engine import Engine
from odf_mail.login import Login
from odf_mail.settings import ImapSettings, SmtpSettings


def try_imap(engine: Engine) -> str:
    settings = engine.container.get(ImapSettings)
    from odf_mail.imap import Connection

    with closing(Connection(settings, Login(engine, settings))) as connection:
        unread = connection.use(settings.imap_folder, lambda folder: len(folder.unread_or_from(None)))
    return f"signed in to {settings.server} as {settings.user}; {settings.imap_folder} has {unread:,} unread"


def try_smtp(engine: Engine) -> str:
    from odf_mail.message import parse_addresses
    from odf_mail.smtp import Smtp

    settings = engine.container.get(SmtpSettings)
    [sender] = parse_addresses(settings.mail_from)
    Smtp(settings, Login(engine, settings)).try_sender(sender.addr_spec)
    reached = f"signed in to {settings.server} as {settings.user}" if settings.user else f"reached {settings.server}"
    return f"{reached}; no mail was sent"
