"""Reads many rows quickly, and from one moment."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from odf.store import Database, Link

MAX_ROWS = 100_000


class TooMuch(Exception):
    """Ask for fewer transactions at once."""


def require_few(link: Link, source: str, txns: list[int], every: int = 1) -> None:
    """Keeps memory flat where transactions have very many rows, children or steps. One alone is always read.

    With `every`, it goes by one in so many.
    """
    if len(txns) > 1 and link.value(f"SELECT count(*) FROM {source}", txns[::every]) * every > MAX_ROWS:
        raise TooMuch


def micros(column: str) -> str:
    return f"CAST({column} * 1e6 AS BIGINT)"


def columns(link: Link, wanted: list[str], source: str, *parameters: Any) -> list[list[Any]]:
    """A list for each wanted expression. Each comes as one JSON text, since a fetch gives up the GIL at every row."""
    inner = ", ".join(f"{one} AS c{place}" for place, one in enumerate(wanted))
    outer = ", ".join(f"CAST({{gather}}(c{place}) AS TEXT)" for place in range(len(wanted)))
    [texts] = link.all(f"SELECT {outer} FROM (SELECT {inner} FROM {source}) found", *parameters)
    return [orjson.loads(text or "[]") for text in texts]


def rows(link: Link, wanted: list[str], source: str, *parameters: Any) -> Iterator[tuple[Any, ...]]:
    return zip(*columns(link, wanted, source, *parameters), strict=True)


@contextmanager
def snapshot(database: Database) -> Iterator[Link]:
    """A link that holds no lock, and on which every statement sees the same commits."""
    with database.read() as link:
        link.run("{snapshot}")
        try:
            yield link
        finally:
            with suppress(link.raw.Error):
                link.raw.rollback()
