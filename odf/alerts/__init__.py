"""Delivers alerts durably. An extension brings the channel, such as mail or a webhook."""

from odf.alerts.alert import Alert, AlertTask
from odf.alerts.delivery import deliver_alerts

__all__ = ["Alert", "AlertTask", "deliver_alerts"]
