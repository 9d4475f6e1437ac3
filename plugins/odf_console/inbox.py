"""What the pages and the API do alike with manual tasks: list them, and act on them as the caller may."""

from collections.abc import Sequence
from typing import Any

from fastapi import HTTPException
from pydantic import Field

from odf.app import Answered, ManualTaskInfo, TaskFilters
from odf.core import UsageError
from odf.manual.request import fold
from odf_console import audience
from odf_console.book import Account
from odf_console.searches import Count, Filters, Search
from odf_console.visit import Visit

_OF_THE_TASK = ("process", "step", "reference")


class TaskSearch(Search, Filters):
    after: str | None = None
    offset: Count = 0
    team: str | None = Field(default=None, description="A team, or * for all. By default, what the caller can answer.")
    assignee: str | None = None
    priority: str | None = None
    overdue: bool = False

    def find(self, visit: Visit, limit: int) -> list[ManualTaskInfo]:
        after = self.after and task_for(visit, self.after).id
        return visit.odf.tasks(**self.chosen(visit), limit=limit, offset=self.offset, after=after)

    def page(self, visit: Visit) -> tuple[list[Any], dict[str, Any] | None]:
        tasks, following = super().page(visit)
        return tasks, following and following | {"offset": 0}

    def chosen(self, visit: Visit) -> TaskFilters:
        """A clerk can't filter by the record, since the result would tell what that holds."""
        account, selection = visit.account, self.selection(visit)
        if account.role == "clerk" and (closed := [name for name in selection if name not in _OF_THE_TASK]):
            raise HTTPException(403, f"a clerk can't filter by {closed[0]}")
        is_narrowed = self.team or self.assignee or self.reference
        own: dict[str, Any] = self.model_dump(include={"assignee", "priority", "overdue"}) | selection
        own |= {"team": None if self.team == "*" else self.team}
        return {**(audience.visible if is_narrowed else audience.to_do)(account), **own}  # type: ignore[typeddict-item]


def task_for(visit: Visit, id: str) -> ManualTaskInfo:
    return audience.find_task(visit.odf, visit.account, id)


def tasks_for(visit: Visit, ids: Sequence[str]) -> list[ManualTaskInfo]:
    served = _served(visit, ids)
    return [served.get(id) or task_for(visit, id) for id in ids]


def _served(visit: Visit, ids: Sequence[str]) -> dict[str, ManualTaskInfo]:
    """In one look. The others are left to `task_for`, which knows what to say of each."""
    return {id: task for id, task in visit.odf.tasks_by_id(ids).items() if audience.serves(visit.account, task)}


def task_to_act_on(visit: Visit, id: str, known: ManualTaskInfo | None = None) -> ManualTaskInfo:
    task = known or task_for(visit, id)
    if why := audience.obstacle(visit.account, task):
        raise HTTPException(403, why)
    return task


def answer_all(visit: Visit, ids: Sequence[str], answer: dict[str, Any], dry_run: bool = False) -> Answered:
    """Those that are not the caller's are refused like any other."""
    tasks, refused, served = [], {}, _served(visit, ids)
    for id in ids:
        try:
            tasks.append(task_to_act_on(visit, id, served.get(id)))
        except (UsageError, HTTPException) as error:
            refused[id] = getattr(error, "detail", str(error))
    answered = visit.odf.complete_all(tasks, answer, dry_run=dry_run, by=visit.by)
    return Answered(count=answered.count, refused=refused | answered.refused)


def takers(visit: Visit, task: ManualTaskInfo) -> tuple[list[str], list[Account]]:
    """The teams and the accounts that a task can be handed to. A clerk is told only of colleagues."""
    account, answering = visit.account, [one for one in visit.console.people() if one.answers]
    teams = {fold(team): team for one in answering for team in one.teams}
    near = [one for one in answering if account.role != "clerk" or one.is_in([*task.teams, *account.teams])]
    return sorted(teams.values(), key=fold), near


def hand_on(visit: Visit, id: str, teams: Sequence[str] | None, user: str | None) -> ManualTaskInfo:
    """Only to names that exist, since a misspelt one would hide the task from everybody."""
    task = task_to_act_on(visit, id)
    if not audience.may_hand_on(visit.account, task):
        raise HTTPException(403, f"this manual task is assigned to {task.assignee}; an operator can hand it on")
    if teams is not None and not teams and visit.account.role == "clerk":
        raise UsageError("name at least one team")
    known, people = takers(visit, task)
    if odd := [team for team in teams or () if fold(team) not in map(fold, known)]:
        raise UsageError(f"nobody who answers manual tasks is in the team '{odd[0][:80]}'")
    name = next((one.name for one in people if fold(one.name) == fold(user or "")), None)
    if user is not None and not name:
        raise UsageError(f"'{user[:80]}' is nobody whom you can hand a manual task to")
    visit.odf.assign(task.id, teams=teams, user=name, by=visit.by)
    return task
