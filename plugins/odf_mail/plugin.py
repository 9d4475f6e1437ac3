"""Sends alerts by mail if `alertMail` is set, and offers its sign-ins to `odf check`."""

from collections.abc import Callable
from functools import partial

from pydantic import BaseModel

from odf.core import hookimpl
from odf.engine import Engine


class MailAlertSettings(BaseModel):
    alert_mail: list[str] = []
    """The addresses that get each alert."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    if recipients := engine.container.get(MailAlertSettings).alert_mail:
        from odf_mail.alerts import mail_alerts

        mail_alerts(engine, recipients)


class _Hosts(BaseModel):
    imap_host: str = ""
    smtp_host: str = ""


@hookimpl
def odf_sign_ins(engine: Engine) -> dict[str, Callable[[], str]]:
    from odf_mail.sign_ins import try_imap, try_smtp

    hosts = engine.container.get(_Hosts)
    tries = [("IMAP", hosts.imap_host, try_imap), ("SMTP", hosts.smtp_host, try_smtp)]
    return {name: partial(sign_in, engine) for name, host, sign_in in tries if host}
