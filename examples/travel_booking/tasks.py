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
    def poll(self) -> list[Input]:
        rows = json.loads(Path(__file__).with_name("bookings.json").read_text("utf-8"))
        return [Input(row["booking"], row) for row in rows]


class PartnerTask(BotTask):
    def __init__(self, trip: TaskInput, http: Http, url: PartnersUrl, logger: Logger) -> None:
        self.trip, self.http, self.url, self.logger = trip, http, url, logger

    def post(self, path: str, **fields: Any) -> Any:
        return self.http.post(f"{self.url}/{path}", json={"booking": self.trip["booking"], **fields}).json()

    def cancel(self, reservation: str) -> None:
        self.http.delete(f"{self.url}/reservations/{reservation}")
        self.logger.info("Cancelled {}", reservation)


class RateTask(PartnerTask):
    source: str

    def run(self) -> dict[str, Decimal]:
        asked = {"booking": self.trip["booking"], "currency": self.trip["currency"]}
        return {"rate": Decimal(self.http.get(f"{self.url}/{self.source}", params=asked).json()["rate"])}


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
    recovery = (Compensate(on="DECLINED"), Handle(TellCustomer, on="DECLINED"), ASK)

    def run(self) -> dict[str, Decimal]:
        dollars = round(self.trip["price"] * self.trip["rate"], 2)
        if not self.post("payments", card=self.trip["card"], amount=str(dollars))["approved"]:
            raise BusinessError("DECLINED", "the card was declined")
        self.logger.info("Booked {} for ${}", self.trip["booking"], dollars)
        return {"charged": dollars}
