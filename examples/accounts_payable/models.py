"""What a record holds, what people are asked, and the use case's settings."""

from datetime import date
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, Field


class Settings(BaseModel):
    approval_limit: Decimal
    summary_to: str
    erp_url: str | None = None
    scans: Path = Path(__file__).with_name("scans")


class Line(BaseModel):
    item: str
    quantity: int
    price: Decimal = Field(ge=0, decimal_places=2)


class Invoice(BaseModel):
    number: str
    vendor: str
    order: str
    pay_by: date
    lines: list[Line]

    @property
    def total(self) -> Decimal:
        return sum((line.quantity * line.price for line in self.lines), Decimal(0))


class Outcome(StrEnum):
    MATCH = "match"
    PRICE_DIFFERS = "price differs"
    CREDIT = "credit note"
    NO_ORDER = "no order"


class Matched(BaseModel):
    outcome: Outcome


class Review(BaseModel):
    """Left as they are, the lines stay those of the sheet."""

    lines: list[Line] = Field(default=[], min_length=1, description="Correct what differs from the scan.")
    accept_price: bool = Field(title="Accept the price")


class Approval(BaseModel):
    approved: bool
    comment: str = ""


class Posted(BaseModel):
    posting: str
