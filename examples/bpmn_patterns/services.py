"""Stand-ins for outside systems. Each record says which of them fail for it."""

from typing import Any

from loguru import logger

from odf.core import BusinessError, TaskError

Values = dict[str, Any]


def call_partner(context: Values) -> Values:
    if len(context.get("waits", ())) < context.get("timeouts", 0):
        raise TaskError("GATEWAY_TIMEOUT", "the partner did not answer")
    return {"status": "accepted"}


def primary_rate(context: Values) -> Values:
    _reach("primary", context)
    return {"rate": 1.0842, "source": "primary"}


def backup_rate(context: Values) -> Values:
    _reach("backup", context)
    return {"rate": 1.084, "source": "backup"}


def send_payment(context: Values) -> Values:
    if context["circuit"]["calls"] <= context.get("outage", 0):
        raise ConnectionError("the payment gateway is down")
    return {"receipt": f"PAY-{context['paid'] + 1}"}


def reserve_flight(context: Values) -> Values:
    return {"reservation": "FL-204"}


def reserve_hotel(context: Values) -> Values:
    _reach("hotel", context)
    return {"reservation": "HT-77"}


def charge_card(context: Values) -> Values:
    if context.get("card") == "expired":
        raise BusinessError("DECLINED", "the card has expired")
    return {"charge": "CH-31"}


def cancel_reservation(arguments: Values) -> None:
    logger.info("Cancelled {}", arguments["reservation"])


def post_invoice(context: Values) -> Values:
    if not context.get("account"):
        raise BusinessError("MISSING_DATA", "it has no account")
    return {"account": context["account"]}


def send_alert(arguments: Values) -> None:
    logger.info("{} alert: {}", arguments["severity"], arguments["message"])


def send_email(arguments: Values) -> None:
    logger.info("Mail to {}: {}", arguments.get("to"), arguments["text"])


def _reach(system: str, context: Values) -> None:
    if system in context.get("down", ()):
        raise ConnectionError(f"the {system} system is down")
