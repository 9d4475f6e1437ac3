"""Reads a line such as `Total: 12.50`, however it is spelled. What could mean two amounts is refused, not guessed."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from odf.core import BusinessError

_SYMBOLS = {"€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP", "₹": "INR", "US$": "USD"}
_CURRENCY = r"US\$|[$€£¥₹]|EUROS?|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|MXN|NGN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
_GROSS = r"\(?incl(?:\.|uding)? ?(?:VAT|tax)\)?"
_LINE = re.compile(
    rf"""^[ >*|]*(?:(?:grand|invoice)\ )?total(?:\ amount)?(?:\ (?:due|payable))?
    (?:\ (?:{_GROSS.replace(" ", "[ ]")}|\(?(?P<unit>{_CURRENCY})\)?(?=\ ?:)))?
    (?:[ .*\ufffd]*[:=][*\s]*|[ .|]+(?=-?(?:{_CURRENCY})?\ ?-?[0-9]))(?P<value>.*)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_MONEY = re.compile(
    rf"(?P<before>{_CURRENCY})? ?(?P<number>[0-9](?:[0-9.,' ]{{0,30}}[0-9])?)(?:[.,]-)? ?(?P<after>{_CURRENCY})?"
    rf"(?: {_GROSS})?[.*| ]*",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"(?P<whole>[0-9]{1,20}|[1-9][0-9]{0,2}(?P<group>[.,' ])(?:[0-9]{2,3}(?P=group)){0,5}[0-9]{3})"
    r"(?:(?!(?P=group))[.,](?P<cents>[0-9]{1,2}))?"
)
_EITHER_WAY = re.compile(r"[0-9]{1,3}[.,][0-9]{3}")


class Total(NamedTuple):
    amount: Decimal
    currency: str | None


def find_total(text: str, name: str) -> Total | None:
    """The total of the document called `name`. It may be stated more than once, but only as one amount."""
    totals = [_read(line, name) for line in _LINE.finditer(_plain(text))]
    if len(amounts := sorted({total.amount for total in totals})) > 1:
        raise BusinessError("AMBIGUOUS_TOTAL", f"{name} has different totals: {amounts[0]} and {amounts[-1]}")
    return Total(amounts[0], _one_currency(total.currency for total in totals)) if totals else None


def add_up(totals: Iterable[Total | None]) -> Total:
    found = [total for total in totals if total]
    if not found:
        raise BusinessError("NO_TOTAL", "no TXT or PDF attachment has a line such as 'Total: 12.50'")
    return Total(sum((one.amount for one in found), Decimal()), _one_currency(one.currency for one in found))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{ZERO WIDTH NO-BREAK SPACE}", "")
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{MINUS SIGN}", "-")
    # A tab or a wide gap parts two columns, so it must not pass for the space in 1 250.00.
    lines = (re.sub(r"(?<=[0-9])(?:\t|\s\s+)(?=[0-9])", " | ", line) for line in text.splitlines())
    return "\n".join(" ".join(line.split()) for line in lines)


def _read(line: re.Match[str], name: str) -> Total:
    money, place = _MONEY.fullmatch(line["value"]), f"{name} says '{' '.join(line[0][:80].split())}'"
    if money and _EITHER_WAY.fullmatch(money["number"]):
        raise BusinessError("AMBIGUOUS_TOTAL", f"{place}, which may be thousands or decimals; it needs its cents")
    number = money and _NUMBER.fullmatch(money["number"])
    if not money or not number:
        raise BusinessError("INVALID_TOTAL", f"{place}, which is not an amount to pay, such as 12.50")
    amount = Decimal(f"{re.sub('[^0-9]', '', number['whole'])}.{number['cents'] or '':0<2}")
    return Total(amount, _one_currency([line["unit"], money["before"], money["after"]]))


def _one_currency(written: Iterable[str | None]) -> str | None:
    names = {_SYMBOLS.get(name.upper(), name.upper()) for name in written if name}
    if names & {"AUD", "CAD", "MXN", "NZD", "SGD", "USD"}:
        names.discard("$")
    if len(names) > 1:
        raise BusinessError("AMBIGUOUS_TOTAL", f"the totals are in different currencies: {', '.join(sorted(names))}")
    return names.pop() if names else None
