"""What a manual task asks, of whom, and by when."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from odf.core import TaskError, UsageError
from odf.engine import Moment, unknown

PRIORITIES = ("LOW", "NORMAL", "HIGH", "URGENT")
"""The priorities of a manual task, from the lowest up."""
MAX_NAME = 200
MAX_TEAMS = 1000


def fold(name: str) -> str:
    """What two spellings of one person's or team's name have in common."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def check_teams(teams: Any, option: str = "teams") -> None:
    if not _is_list(teams) or not all(_is_name(team) and "," not in team for team in teams):
        raise UsageError(f"{option} is a list of names without commas, not {teams!r:.200}")
    if len(",".join(teams).encode()) > MAX_TEAMS:
        raise UsageError(f"the names in {option} take more than {MAX_TEAMS:,} bytes")


def check_person(name: Any, option: str) -> None:
    if not _is_name(name):
        raise UsageError(f"{option} is a person's name, not {name!r:.200}")


def _is_list(names: Any) -> bool:
    return isinstance(names, list | tuple | set | frozenset)


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and 0 < len(name.strip()) <= MAX_NAME and "\n" not in name and "\0" not in name


@dataclass(frozen=True)
class Request:
    """What a manual task is opened with: its text, people, priority and times. `remind_after` is in seconds."""

    name: str
    description: str = ""
    teams: Sequence[str] = ()
    priority: str = "NORMAL"
    due: Moment | None = None
    assignee: str | None = None
    not_by: Sequence[str] = ()
    show: Sequence[str] = ()
    remind_after: float | None = None
    hand_over_to: Sequence[str] = ()

    def __post_init__(self) -> None:
        if str(self.priority).upper() not in PRIORITIES:
            raise unknown("priority", str(self.priority), list(PRIORITIES))
        if not isinstance(self.description, str):
            raise UsageError(f"description is text, not {self.description!r:.200}")
        check_teams(self.teams)
        check_teams(self.hand_over_to, "hand_over_to")
        if self.assignee is not None:
            check_person(self.assignee, "assignee")
        for option, names in (("not_by", self.not_by), ("show", self.show)):
            if not _is_list(names) or not all(map(_is_name, names)):
                raise UsageError(f"{option} is a list of names, not {names!r:.200}")

    def worked_out(self, computed: Mapping[str, Any]) -> Self:
        """With what functions of the record have given. A value that doesn't fit is that record's error."""
        given = dict(computed)
        given |= {name: [one] for name in ("teams", "show") if isinstance(one := given.get(name), str)}
        given |= {"assignee": None} if given.get("assignee") == "" else {}
        try:
            return replace(self, **given)
        except UsageError as error:
            raise TaskError("INVALID_MANUAL_TASK", f"'{self.name}': {error}", retryable=False) from None
