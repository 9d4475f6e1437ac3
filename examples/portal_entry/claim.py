"""One row of the sheet."""

from decimal import Decimal

from pydantic import BaseModel, Field


class Claim(BaseModel):
    claim: str = Field(min_length=1)
    purpose: str
    cost_centre: str
    amount: Decimal = Field(gt=0, decimal_places=2)
