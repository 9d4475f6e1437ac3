"""`odf demo`: each pattern's cases, on a clock that skips the waits and a database that is thrown away."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from loguru import logger

from odf.app import Odf
from odf.cli.invocation import Invocation, table
from odf.core import Clock
from odf.testing import VirtualClock

Outcomes = Iterator[tuple[str, str]]


@click.command()
@click.pass_obj
def demo(invocation: Invocation) -> None:
    """Run the five patterns, and show how each case ends."""
    logger.remove()  # the table tells the story
    with TemporaryDirectory() as data, Odf.load(Path(__file__).parent, clock=VirtualClock(), dataDir=data) as odf:
        rows = [(name, case, outcome) for name, cases in PATTERNS.items() for case, outcome in cases(odf)]
    columns = ("pattern", "case", "outcome")
    invocation.say([dict(zip(columns, row, strict=True)) for row in rows], table([*map(str.upper, columns)], rows))


def _run(odf: Odf, process: str, answer: dict[str, str] | None = None, **variables: Any) -> dict[str, Any]:
    """The record's variables at its end."""
    [record] = odf.submit(process, [variables])
    odf.run_until_idle(wait=3600)
    if answer:
        odf.complete(odf.tasks()[0].id, answer, by="operator")
        odf.run_until_idle()
    story = odf.show(record)
    return story.record.variables | {"end": [event.step for event in story.history if event.step][-1]}


def _retries(odf: Odf) -> Outcomes:
    for case, timeouts in (("two timeouts", 2), ("always times out", 99)):
        ended = _run(odf, "retry_with_backoff", timeouts=timeouts)
        result = "raised the alert" if ended.get("alerted") else f"was {ended['reply']['status']}"
        yield case, f"waited {', '.join(map(str, ended['waits']))} s, then {result}"


def _fallbacks(odf: Odf) -> Outcomes:
    both, now = ["primary", "backup"], odf.get(Clock).now()
    cases: dict[str, dict[str, Any]] = {
        "all up": {},
        "primary down": {"down": ["primary"]},
        "both down, 2 h cache": {"down": both, "cached": {"rate": 1.08, "at": now - timedelta(hours=2)}},
        "both down, 3 d cache": {"down": both, "cached": {"rate": 1.07, "at": now - timedelta(days=3)}},
        "both down, no cache": {"down": both},
    }
    for case, variables in cases.items():
        ended = _run(odf, "fallback_cascade", **variables)
        quote = ended.get("quote", {})
        served = f"{quote.get('rate')} from {quote.get('source')} {quote.get('freshness', '')}".strip()
        yield case, "no rate; raised the alert" if ended.get("alerted") else served


def _breaker(odf: Odf) -> Outcomes:
    ended = _run(odf, "circuit_breaker", payments=5, outage=10)
    for change in ended["circuit"]["changes"]:
        yield "ten calls fail", change


def _bookings(odf: Odf) -> Outcomes:
    cases: dict[str, dict[str, Any]] = {
        "all up": {},
        "hotel down": {"down": ["hotel"]},
        "card expired": {"card": "expired"},
    }
    for case, variables in cases.items():
        ended = _run(odf, "compensation", email="customer@example.com", **variables)
        yield case, f"cancelled {', then '.join(ended['cancelled'])}" if "cancelled" in ended else ended["end"].lower()


def _reviews(odf: Odf) -> Outcomes:
    for answer in ({"decision": "RETRY", "account": "4400"}, {"decision": "SKIP"}, {"decision": "CANCEL"}):
        ended = _run(odf, "manual_review", answer, invoice="INV-7")
        yield f"operator says {answer['decision']}", ended["end"].lower()


PATTERNS: dict[str, Callable[[Odf], Outcomes]] = {
    "retry_with_backoff": _retries,
    "fallback_cascade": _fallbacks,
    "circuit_breaker": _breaker,
    "compensation": _bookings,
    "manual_review": _reviews,
}
