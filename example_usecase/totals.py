"""Reads a line such as `Total: 12.50`, however it is spelled. What could mean two amounts is refused, not guessed."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from odf.core import BusinessError

_SYMBOLS = {"€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP", "₹": "INR", "US$": "USD", "RS": "Rs", "RS.": "Rs"}
_CURRENCY = (
    r"US\$|[$€£¥₹]|Rs\.?|EUROS?|AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR"
    r"|JPY|MXN|NGN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
)
_TAX = r"(?:[0-9]+ ?% )?(?:VAT|tax|GST|btw|MwSt\.?|USt\.?)"
_GROSS = rf"\(?(?:in[ck]l?(?:\.|uding|usive|usief)? ?{_TAX}|TTC|brutto|gross)\)?"
_WORDINGS = (  # none of them is for a net amount, as "Subtotal" and "Total HT" are
    r"(?:(?:grand|invoice|order|gross) )?total(?: (?:invoice )?(?:amount|price))?(?: (?:due|payable|to pay))?",
    r"total for this (?:order|invoice)|(?:amount|balance) (?:due|payable|to pay)|invoice amount|please pay",
    r"(?:gesamt|rechnungs|end|brutto|zahl)(?:betrag|summe)|gesamt(?:preis)?|zu zahlen(?:der betrag)?|summe(?= brutto)",
    r"montant(?: total|(?= TTC))|(?:net|total|montant)(?: TTC)? [àa] payer",
    r"totaal(?:bedrag)?|(?:totaal )?te betalen|factuurbedrag",
    r"(?:importe|importo|valor) totale?|total (?:a pagar|factura)|totale(?: (?:fattura|documento|da pagare))?",
)
_LINE = re.compile(
    rf"^[ >*|]*(?:{'|'.join(_WORDINGS)})(?: {_GROSS})?(?: \(?(?P<unit>{_CURRENCY})\)?(?= ?:))?"
    rf"(?:[ .*\ufffd]*[:=][*\s]*|[ .|]+(?=-?(?:{_CURRENCY})? ?-?[0-9]))(?P<value>.*)",
    re.IGNORECASE | re.MULTILINE,
)
_HEADING = re.compile(
    r"^(?:tax )?(?:invoice|rechnung|facture|factuur|factura|fattura)(?:s?nummer| no| nr| n°| number)?"
    r"[ .:#]*([\w/-]{0,20}[0-9][\w/-]{0,20})$",
    re.IGNORECASE | re.MULTILINE,
)
_WITH_CENTS = re.compile(r"(?<![\w.,])([0-9]{1,3}(?:[.,'][0-9]{3})+|[0-9]+)[.,]([0-9]{2})(?![.,]?[0-9]| ?%)")
_PRICE = re.compile(
    rf"{_WITH_CENTS.pattern}|(?<![a-z])(?:{_CURRENCY}) ?[0-9]|[0-9] ?(?:{_CURRENCY})(?![a-z])"
    rf"|\b(?:total|to pay).{{0,40}}[0-9]",
    re.IGNORECASE,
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
    """The total of the document called `name`. It may be stated more than once, but only as one amount.

    Only a document that names no price, such as a cover letter, may have none.
    """
    text = _plain(text)
    if not (lines := list(_LINE.finditer(text))):
        if price := _PRICE.search(text) or _HEADING.search(text):
            raise BusinessError("NO_TOTAL", f"{name} says '{price[0]}', but has no line such as 'Total: 12.50'")
        return None
    totals = [_read(line, name) for line in lines]
    if len(amounts := sorted({total.amount for total in totals})) > 1:
        raise BusinessError("AMBIGUOUS_TOTAL", f"{name} has different totals: {amounts[0]} and {amounts[-1]}")
    _refuse_partial(amounts[0], text, lines[-1].end(), name)
    return Total(amounts[0], _one_currency(total.currency for total in totals))


def _refuse_partial(total: Decimal, text: str, end: int, name: str) -> None:
    """The total that was found may be only one invoice's, or be followed by tax and a sum in other words."""
    if len(numbers := sorted(set(_HEADING.findall(text)))) > 1:
        raise BusinessError("AMBIGUOUS_TOTAL", f"{name} holds several invoices, such as {numbers[0]} and {numbers[1]}")
    for later in _WITH_CENTS.finditer(text, end):
        if Decimal(f"{re.sub('[^0-9]', '', later[1])}.{later[2]}") > total:
            raise BusinessError("AMBIGUOUS_TOTAL", f"{name} has the total {total}, and below it {later[0]}")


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
    if "INR" in names:
        names.discard("Rs")
    if len(names) > 1:
        raise BusinessError("AMBIGUOUS_TOTAL", f"the totals are in different currencies: {', '.join(sorted(names))}")
    return names.pop() if names else None
