"""An alert as a JSON post."""

from html import escape

from pydantic import AnyHttpUrl, SecretStr, ValidationError

from odf.alerts import Alert, AlertTask, deliver_alerts
from odf.core import TaskError, UsageError
from odf.engine import Engine
from odf.secrets import Secrets
from odf_http.client import Http
from odf_http.errors import HttpError
from odf_http.plugin import WebhookSettings
from odf_http.sent import HEADER


def post_alerts(engine: Engine, address: SecretStr) -> None:
    try:
        AnyHttpUrl(address.get_secret_value())
    except ValidationError:
        raise UsageError("alertWebhook must be an address that starts with https:// or http://") from None
    deliver_alerts(engine, "webhook", PostAlert)


class PostAlert(AlertTask):
    def __init__(self, settings: WebhookSettings, secrets: Secrets, http: Http) -> None:
        assert settings.alert_webhook
        self._address, self._secrets, self._http = settings.alert_webhook.get_secret_value(), secrets, http

    def send(self, alert: Alert) -> None:
        headers = {HEADER: alert.id}
        if token := self._secrets.get("alert_webhook_token", default=None):
            headers["Authorization"] = f"Bearer {token}"
        text = escape(f"[{alert.usecase}] {alert.message}", quote=False)  # chat services read <...> as mentions
        try:
            self._http.post(self._address, json={"text": text, **alert.model_dump(mode="json")}, headers=headers)
        except HttpError as error:  # told without the address, whose path is often the credential
            reason = f"the alert webhook failed: {error.reason}"
            raise TaskError(error.code, reason, retryable=error.retryable, retry_after=error.retry_after) from None
