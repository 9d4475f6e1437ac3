"""Every way in which one cell's text can be read as a number or a date."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

CURRENCY = (
    r"(?:US|[ACRS]|HK|NZ|CA|AU)?\$|[€£¥₹₩₺₽₪₦]|kr\.?|zł|Kč|Fr\.|Rs\.?|AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF"
    r"|ILS|INR|JPY|KRW|MXN|NGN|NOK|NZD|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|USD|ZAR"
)
_AMOUNT = re.compile(
    rf"(?P<lead>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-+(]?) ?(?P<digits>[.,]?\d(?:[\d.,' ]{{0,40}}\d)?)"
    rf"(?P<whole>[.,]--?)? ?(?P<trail>[-+)]?) ?(?P<after>{CURRENCY})? ?(?P<last>[-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\u202f\u2009", "--'  ") | {0xFEE0 + one: one for one in range(33, 65)}
"""Typographic marks, and the full-width digits and marks of East Asian keyboards."""
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ])(?:\d{3}\2)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(?P<cents>\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ])(?:\d{3}\2)*\d{3})(?:,(?P<cents>\d+))?"),
}
"""By decimal mark. India groups in twos above a thousand."""

_MONTH_NAMES = (
    "january januar jänner janvier januari enero gennaio janeiro",
    "february februar février februari febrero febbraio fevereiro",
    "march märz mrz mars maart mrt marzo março",
    "april avril abril aprile",
    "may mai mei mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août augustus agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # juin or juillet
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:,? |T)(?P<hour>\d\d?)(?P<rest>(?::\d\d){1,2}(?:\.\d+)?) ?(?P<half>[ap]m)? ?(?P<zone>Z|[-+]\d\d:?\d\d)?)?"
)
_DATES = [
    re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<first>\d\d?)(?P<mark>[-./]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4})",
        r"(?P<year>\d{4})[-./年] ?(?P<month>\d\d?)[-./月] ?(?P<day>\d\d?)[.日]?",
        r"(?P<year>(?:19|2[01]|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?[-/ ]?(?:de |of )?"
        r"(?P<month>[^\W\d]{3,10})\.?,?[-/ ]?(?:de )?(?P<year>\d{4})",
        r"(?P<month>[^\W\d]{3,10})\.?[-/ ](?P<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<year>\d{4})",
        r"(?P<year>\d{4})[-/ ](?P<month>[^\W\d]{3,10})[-/ ](?P<day>\d\d?)",
    )
]
DAY_FIRST, MONTH_FIRST = "%d{0}%m{0}%Y", "%m{0}%d{0}%Y"


def as_number(text: str) -> tuple[dict[str, str], str | None] | None:
    """The plain number for each decimal mark that fits, and the currency. `None` if the text is not like an amount."""
    found = _AMOUNT.fullmatch(text if text.isascii() else text.translate(_TYPOGRAPHY))
    if not found or (sign := _SIGNS.get("".join(found.group("lead", "inner", "trail", "last")))) is None:
        return None
    if found["before"] and found["after"]:
        return None
    digits = found["digits"] + (f"{found['whole'][0]}00" if found["whole"] else "")  # 41,- is 41 and no cents
    readings = {}
    for mark, form in _DIGITS.items():
        if parts := form.fullmatch(digits):
            whole = re.sub(r"\D", "", parts[1]) or "0"
            readings[mark] = f"{sign}{whole}.{parts['cents']}" if parts["cents"] else sign + whole
    return readings, found["before"] or found["after"]


@lru_cache(4096)
def as_date(text: str) -> dict[str, str]:
    """The ISO date for each format that fits. Where the order of day and month is plain to see, the format is `""`."""
    parts = next((found.groupdict() for form in _DATES if (found := form.fullmatch(text))), None)
    if not parts or (time := _time(parts)) is None:
        return {}
    if mark := parts.get("mark"):
        first, second = int(parts["first"]), int(parts["second"])
        orders = {DAY_FIRST.format(mark): (second, first), MONTH_FIRST.format(mark): (first, second)}
    else:
        month = parts["month"].lower()
        orders = {"": (int(month) if month.isdecimal() else _MONTHS.get(month, 0), int(parts["day"]))}
    readings = {}
    for order, month_and_day in orders.items():
        with suppress(ValueError):
            readings[order] = date(int(parts["year"]), *month_and_day).isoformat() + time
    return readings


def _time(parts: dict[str, str]) -> str | None:
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    return f"T{hour:02}{parts['rest']}{(parts['zone'] or '').upper()}"
