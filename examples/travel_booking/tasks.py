"""One booking, step by step. No task holds error-handling code: each declares its `recovery`.

The waits are short so that the example ends in seconds. The defaults suit real services.
"""

import json
from decimal import Decimal
from pathlib import Path
from typing import Any, NewType

from odf_http import Http

from odf.core import BotTask, BusinessError, ErrorEntity, Logger, TaskInput
from odf.recovery import CachedResult, CircuitBreaker, Compensate, Escalate, Fallback, Handle, Retry
from odf.transaction import Input, InputMonitorTask

PartnersUrl = NewType("PartnersUrl", str)
RETRY = Retry(retries=3, delay=0.1)
ASK = Escalate(teams=["Operations"])


class BookingRequests(InputMonitorTask):
    read_only = True

    def poll(self) -> list[Input]:
        rows = json.loads(Path(__file__).with_name("bookings.json").read_text("utf-8"))
        return [Input(row["booking"], row) for row in rows]


class PartnerTask(BotTask):
    def __init__(self, trip: TaskInput, http: Http, url: PartnersUrl, logger: Logger) -> None:
        self.trip, self.http, self.url, self.logger = trip, http, url, logger

    def get(self, path: str, **fields: Any) -> Any:
        return self.http.get(f"{self.url}/{path}", params={"booking": self.trip["booking"], **fields}).json()

    def post(self, path: str, **fields: Any) -> Any:
        key = {"Idempotency-Key": self.trip.idempotency_key}  # the step's own, by which `reconcile` finds the call
        body = {"booking": self.trip["booking"], **fields}
        return self.http.post(f"{self.url}/{path}", json=body, headers=key).json()

    def cancel(self, reservation: str) -> None:
        self.http.delete(f"{self.url}/reservations/{reservation}")
        self.logger.info("Cancelled {}", reservation)


class RateTask(PartnerTask):
    read_only = True
    source: str

    def run(self) -> dict[str, Decimal]:
        return {"rate": Decimal(self.get(self.source, currency=self.trip["currency"])["rate"])}


class FetchBackupRate(RateTask):
    source = "backup-rates"


class CachedRate(CachedResult):
    key = "currency"


class FetchRate(RateTask):
    source = "rates"
    recovery = (Retry(retries=1, delay=0.1), Fallback(FetchBackupRate, CachedRate), ASK)


class ReserveFlight(PartnerTask):
    recovery = (RETRY, ASK)

    def run(self) -> dict[str, str]:
        return {"flight": self.post("flights")["reservation"]}

    def compensate(self, result: dict[str, str]) -> None:
        self.cancel(result["flight"])


class ReserveHotel(PartnerTask):
    recovery = (RETRY, CircuitBreaker("hotels", failures=3, reset=1, successes=2, max_wait=30), Compensate(), ASK)

    def run(self) -> dict[str, str]:
        return {"hotel": self.post("hotels")["reservation"]}

    def compensate(self, result: dict[str, str]) -> None:
        self.cancel(result["hotel"])


class TellCustomer(PartnerTask):
    recovery = (RETRY,)

    def __init__(self, trip: TaskInput, http: Http, url: PartnersUrl, logger: Logger, error: ErrorEntity) -> None:
        super().__init__(trip, http, url, logger)
        self.error = error

    def run(self) -> None:
        self.post("messages", text=f"We could not book your trip: {self.error.message}")
        self.logger.info("Told the customer: {}", self.error.message)


class ChargeCard(PartnerTask):
    repeatable = False
    reconcile_after = 2
    recovery = (Compensate(on="DECLINED"), Handle(TellCustomer, on="DECLINED"), ASK)

    @property
    def dollars(self) -> Decimal:
        return round(Decimal(self.trip["price"] * self.trip["rate"]), 2)

    def run(self) -> dict[str, Decimal]:
        if not self.post("payments", card=self.trip["card"], amount=str(self.dollars))["approved"]:
            raise BusinessError("DECLINED", "the card was declined")
        self.logger.info("Booked {} for ${}", self.trip["booking"], self.dollars)
        return {"charged": self.dollars}

    def reconcile(self) -> dict[str, Decimal] | None:
        """Asked when the reply was lost. If this call fails too, the question goes to a person."""
        if not self.get("payment-status", key=self.trip.idempotency_key)["approved"]:
            return None
        self.logger.info("The reply was lost, but the bank has the payment for {}", self.trip["booking"])
        return {"charged": self.dollars}
