"""Delivers alerts durably. An extension brings the channel, such as mail or a webhook."""

from odf.alerts.alert import Alert, AlertTask
from odf.alerts.delivery import add_delivery, deliver_alerts, start_delivery

__all__ = ["Alert", "AlertTask", "add_delivery", "deliver_alerts", "start_delivery"]
