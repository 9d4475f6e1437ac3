"""Five recovery patterns, each a BPMN file beside this one. `odf -u bpmn_patterns demo` runs them all."""

from collections.abc import Callable
from typing import Any

import click

from odf.core import hookimpl

from . import services
from .demo import demo


@hookimpl
def odf_commands() -> dict[str, Callable[[dict[str, Any]], Any]]:
    return {
        "CallPartner": services.call_partner,
        "PrimaryRate": services.primary_rate,
        "BackupRate": services.backup_rate,
        "SendPayment": services.send_payment,
        "ReserveFlight": services.reserve_flight,
        "ReserveHotel": services.reserve_hotel,
        "ChargeCard": services.charge_card,
        "CancelReservation": services.cancel_reservation,
        "PostInvoice": services.post_invoice,
        "SendAlert": services.send_alert,
        "SendEmail": services.send_email,
    }


@hookimpl
def odf_cli(cli: click.Group) -> None:
    cli.add_command(demo)
