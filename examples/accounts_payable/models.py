"""What a record holds, what people are asked, and the use case's settings."""

from datetime import date
from decimal import Decimal
from enum import StrEnum

from pydantic import BaseModel, Field


class Settings(BaseModel):
    approval_limit: Decimal
    summary_to: str
    erp_url: str | None = None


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
    accept_price: bool


class Approval(BaseModel):
    approved: bool


class Posted(BaseModel):
    posting: str
