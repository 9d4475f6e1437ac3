"""Tells people of their manual tasks by mail.

What they should hear of is noted in the commit in which it happens. An alarm hands all such notices to one record,
which writes each person one mail, so a flood of tasks makes a digest.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

from odf_mail import Mailer

from odf.alerts import add_delivery, start_delivery
from odf.core import BotTask, MultipleResults, TaskInput, UseCase
from odf.core.clock import moment
from odf.engine import Cell, Changes, Engine
from odf.manual import TaskListener, notices
from odf.manual.inbox import Occasion
from odf.manual.request import fold
from odf.manual.rows import barred_in, teams_in
from odf_console.book import Account, Book
from odf_console.plugin import ALARM, ConsoleSettings

GATHER = 10
"""Seconds that a first mail waits for the tasks that come with it."""
MAX_LISTED = 20
_MAX_NOTICES = 200_000
_WORDS = {"overdue": "overdue", "reminder": "still waiting", "assigned": "handed to you", "opened": "new"}
"""The most pressing first."""


def mail_tasks(engine: Engine, settings: ConsoleSettings) -> None:
    listener = _Notices(add_delivery(engine, "tasks", [WriteTaskMails, SendTaskMail]), settings.task_mail_every)
    engine.listeners.append(listener)
    engine.alarms[ALARM] = listener.ring


@dataclass
class _Notices(TaskListener):
    """Its cell `is_set` while notices wait, and knows when the `last` were handed over."""

    process: str
    every: float

    def concerns(self, changes: Changes, task: int, occasion: Occasion) -> None:
        notices.keep(changes, task, occasion)
        if not changes.peek(ALARM).get("is_set"):  # most commits need no lock on it
            cell, changes.timed = changes.cell(ALARM), True
            quiet_until = min(cell.value["last"], changes.now) + self.every if "last" in cell.value else 0
            cell.value["is_set"], cell.due = True, max(changes.now + GATHER, quiet_until)

    def ring(self, changes: Changes, cell: Cell) -> None:
        """It rings once more after each time, for a notice whose commit crossed this one."""
        taken = notices.take(changes, _MAX_NOTICES)
        cell.value = {}
        if taken:
            tasks = {occasion: [task for task, why in taken if why == occasion] for occasion in _WORDS}
            start_delivery(changes, self.process, tasks)
            cell.value, cell.due, changes.timed = {"last": changes.now}, changes.now + self.every, True


@dataclass(frozen=True)
class _News:
    id: int
    name: str
    reference: str | None
    due: float | None
    occasion: str


class WriteTaskMails(BotTask):
    """A task that has closed meanwhile is left out, and one that has moved is told to whoever has it now."""

    read_only = True

    def __init__(self, tasks: TaskInput, engine: Engine, settings: ConsoleSettings, usecase: UseCase) -> None:
        self._notices, self._engine, self._usecase = tasks, engine, usecase.name
        self._url = settings.console_url.rstrip("/")
        self._inbox = f"{self._url}/tasks"

    def run(self) -> MultipleResults:
        occasions = {task: occasion for occasion in reversed(_WORDS) for task in self._notices[occasion]}
        with self._engine.database.read() as link:
            tasks = notices.still_open(link, list(occasions))
        people = [
            one for one in Book.of(self._engine).people_at(self._url) if one.email and one.answers and not one.token
        ]
        addresses, news = cache(lambda *task: _addresses(people, *task)), defaultdict[str, list[_News]](list)
        for number, name, reference, due, *audience in tasks:
            one = _News(number, name, reference, due, occasions[number])
            for address in addresses(*audience):
                news[address].append(one)
        return MultipleResults([{"to": address, **self._mail(news[address])} for address in sorted(news)])

    def _mail(self, news: list[_News]) -> dict[str, str]:
        counts = Counter(one.occasion for one in news)
        summary = ", ".join(f"{counts[occasion]:,} {words}" for occasion, words in _WORDS.items() if counts[occasion])
        listed = sorted(news, key=lambda one: list(_WORDS).index(one.occasion))[:MAX_LISTED]
        lines = [f"{self._title(one)}\n{self._inbox}/{self._engine.ids.public(one.id)}" for one in listed]
        lines += [f"And {len(news) - MAX_LISTED:,} more."] if len(news) > MAX_LISTED else []
        subject = self._title(news[0]) if len(news) == 1 else f"Manual tasks: {summary}"
        text = "\n\n".join([*lines, f"All of your tasks: {self._inbox}"])
        return {"subject": f"[{self._usecase}] {subject}"[:200], "text": text}

    def _title(self, one: _News) -> str:
        title = f"{_WORDS[one.occasion].capitalize()}: {one.name}" + (f" for {one.reference}" if one.reference else "")
        due = "" if one.due is None else f" (due {moment(one.due):%Y-%m-%d %H:%M} UTC)"
        return " ".join(self._engine.mask(title).split()) + due


def _addresses(people: list[Account], teams: str, holder: str, barred: str) -> set[str]:
    """Those of its assignee, or else of its teams' members. A task for no team is told to operators and admins."""
    if holder:
        concerned = [one for one in people if fold(one.name) == holder]
    else:
        concerned = [one for one in people if (one.is_in(teams_in(teams)) if teams else one.may("operator"))]
    return {one.email for one in concerned if one.email and fold(one.name) not in barred_in(barred)}


class SendTaskMail(BotTask):
    def __init__(self, mail: TaskInput, mailer: Mailer) -> None:
        self._mail, self._mailer = mail, mailer

    def run(self) -> None:
        self._mailer.send(self._mail["to"], self._mail["subject"], self._mail["text"])
