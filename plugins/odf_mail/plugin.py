"""Mails alerts (`alertMail`) and the weekly summary (`reportMail`), and offers its sign-ins to `odf check`."""

from collections.abc import Callable
from functools import partial

from pydantic import BaseModel

from odf.core import hookimpl
from odf.engine import Engine

SUMMARY = "summary mail"


class MailAlertSettings(BaseModel):
    alert_mail: list[str] = []
    """The addresses that get each alert."""


class MailSummarySettings(BaseModel):
    """Who gets the weekly summary, and when."""

    report_mail: list[str] = []
    """The addresses that get it."""
    report_mail_at: str = "0 7 * * MON"
    """When, as in crontab. It covers the seven days before that day."""
    report_time_zone: str = "UTC"
    """The zone of that time, and of the summary's days."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    if recipients := engine.container.get(MailAlertSettings).alert_mail:
        from odf_mail.alerts import mail_alerts

        mail_alerts(engine, recipients)
    engine.alarms[SUMMARY] = lambda changes, cell: None  # a worker without the setting lets it lapse
    if (summary := engine.container.get(MailSummarySettings)).report_mail:
        from odf_mail.summary import mail_summaries

        mail_summaries(engine, summary)


class _Hosts(BaseModel):
    imap_host: str = ""
    smtp_host: str = ""


@hookimpl
def odf_sign_ins(engine: Engine) -> dict[str, Callable[[], str]]:
    from odf_mail.sign_ins import try_imap, try_smtp

    hosts = engine.container.get(_Hosts)
    tries = [("IMAP", hosts.imap_host, try_imap), ("SMTP", hosts.smtp_host, try_smtp)]
    return {name: partial(sign_in, engine) for name, host, sign_in in tries if host}
