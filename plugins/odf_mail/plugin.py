"""Sends alerts by mail, if `alertMail` is set."""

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
