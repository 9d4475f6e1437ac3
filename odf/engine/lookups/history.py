"""What the history says of one record."""

from typing import Any

from odf.core import values
from odf.store import Link


def last_line(link: Link) -> int:
    """The id of the newest line, which marks the present moment."""
    return link.value("SELECT max(id) FROM {history}") or 0


def first_input(link: Link, record: int) -> Any:
    """The variables that the record started with."""
    sql = "SELECT detail FROM {history} WHERE record_id = ? AND kind = 'record.started'"
    return values.decode(link.value(sql, record))


def first_two_steps(link: Link, record: int, line: int) -> list[str]:
    """The first two steps that the record had completed by this line."""
    sql = "SELECT step FROM {history} WHERE record_id = ? AND id <= ? AND kind = 'step.completed' ORDER BY id LIMIT 2"
    return link.column(sql, record, line)
