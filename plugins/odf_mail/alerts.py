"""An alert as a mail."""

from odf.alerts import Alert, AlertTask, deliver_alerts
from odf.core import BusinessError, UsageError
from odf.engine import Engine
from odf_mail.mailer import Mailer
from odf_mail.message import parse_addresses
from odf_mail.plugin import MailAlertSettings


def mail_alerts(engine: Engine, recipients: list[str]) -> None:
    try:
        parse_addresses(recipients)
    except BusinessError as error:
        raise UsageError(f"alertMail: {error}") from None
    deliver_alerts(engine, "mail", MailAlert)


class MailAlert(AlertTask):
    def __init__(self, settings: MailAlertSettings, mailer: Mailer) -> None:
        self._recipients, self._mailer = settings.alert_mail, mailer

    def send(self, alert: Alert) -> None:
        facts = {"alert": alert.kind, "time": f"{alert.time:%Y-%m-%d %H:%M:%S} UTC", "process": alert.process}
        facts |= {"step": alert.step, **alert.detail}
        lines = [alert.message, "", *(f"{name}: {value}" for name, value in facts.items() if value is not None)]
        if alert.record:
            lines += ["", f"To see the record: odf show {alert.record}"]
        self._mailer.send(self._recipients, f"[{alert.usecase}] {alert.message[:120]}", "\n".join(lines))
