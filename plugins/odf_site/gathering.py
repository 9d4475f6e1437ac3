"""One answer from many use cases. Each is asked as the person who asks, so it shows only what they may see there."""

import asyncio
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar
from urllib.parse import urlencode

from fastapi.concurrency import run_in_threadpool
from odf_console.addresses import USE_CASES
from odf_console.book import Account
from odf_console.roles import Role
from odf_console.searches import Ranking
from odf_console.visit import Visit
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from pydantic import BaseModel, Field, TypeAdapter

from odf.app import ManualTaskInfo, Record, Status
from odf.manual import PRIORITIES
from odf_site.console import site_console
from odf_site.member import Member

T = TypeVar("T")
MAX_OFFSET = 450
"""Each use case must give all of its tasks up to the page's end."""
_RECORDS = TypeAdapter(list[Record])


@dataclass(frozen=True)
class Part(Generic[T]):
    """One use case's answer, or `None`. `account` is who asks, with their role there."""

    member: Member
    account: Account
    answer: T | None

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def root(self) -> str:
        return f"{USE_CASES}/{self.name}"


class Needs(BaseModel):
    """`needs` is HTML, from the use case's own overview."""

    status: Status
    needs: str


class Inbox(BaseModel):
    count: int
    tasks: list[ManualTaskInfo]


class InboxSearch(Ranking):
    limit: Annotated[int, Field(ge=1, le=100)] = 50
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0
    team: Annotated[
        str | None, Field(pattern=r"^\*$", description="* for all, and not only what the caller can answer.")
    ] = None
    priority: Annotated[str | None, Field(pattern=f"^({'|'.join(PRIORITIES)})$")] = None
    overdue: bool = False
    reference: str | None = None

    def query(self, **more: object) -> str:
        return urlencode(self.model_dump(exclude={"limit", "offset"}, exclude_defaults=True) | more)


async def needs(visit: Visit) -> list[Part[Needs]]:
    """The site's admins also find the folders that are new."""
    if visit.account.may("admin"):
        await run_in_threadpool(site_console(visit.request).site.look)
    return await _ask(visit, "/api/site/needs", Needs.model_validate_json, _readers)


async def inboxes(visit: Visit, search: InboxSearch, only_as_clerk: bool = False) -> list[Part[Inbox]]:
    target = f"/api/site/tasks?{search.query(limit=search.offset + search.limit)}"
    return await _ask(visit, target, Inbox.model_validate_json, lambda role: role == "clerk" or not only_as_clerk)


def merged(parts: list[Part[Inbox]], search: InboxSearch) -> list[tuple[Part[Inbox], ManualTaskInfo]]:
    """A page of all their tasks, in an inbox's order: by priority, then due, then age."""

    def urgency(pair: tuple[object, ManualTaskInfo]) -> tuple[float, ...]:
        task = pair[1]
        return (
            -PRIORITIES.index(task.priority),
            task.due.timestamp() if task.due else math.inf,
            task.created.timestamp(),
        )

    found = [(part, task) for part in parts if part.answer for task in part.answer.tasks]
    return sorted(found, key=urgency)[search.offset : search.offset + search.limit]


async def records(visit: Visit, text: str) -> list[Part[list[Record]]]:
    return await _ask(visit, f"/api/site/records?{urlencode({'q': text})}", _RECORDS.validate_json, _readers)


async def metrics(visit: Visit) -> Collector:
    parts = await _ask(visit, "/metrics", lambda text: list(text_string_to_metric_families(text.decode())), _readers)
    return _Labelled(parts)


@dataclass
class _Labelled(Collector):
    parts: list[Part[list[Metric]]]

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("odf_usecase_up", "1 while a use case runs and answers", labels=["usecase"])
        restarts = CounterMetricFamily("odf_usecase_restarts", "Processes that ended unasked", labels=["usecase"])
        families: dict[str, Metric] = {}
        for part in self.parts:
            up.add_metric([part.name], part.answer is not None and part.member.state in ("running", "checking"))
            restarts.add_metric([part.name], part.member.restarts)
            for one in part.answer or ():
                family = families.setdefault(one.name, Metric(one.name, one.documentation, one.type))
                family.samples += [
                    sample._replace(labels=sample.labels | {"usecase": part.name}) for sample in one.samples
                ]
        yield from (up, restarts, *families.values())


def _readers(role: Role) -> bool:
    return role != "clerk"


async def _ask(visit: Visit, target: str, read: Callable[[bytes], T], fits: Callable[[Role], bool]) -> list[Part[T]]:
    """All at once, of the use cases in which the person's role `fits`."""
    console = site_console(visit.request)

    async def ask(member: Member, account: Account) -> Part[T]:
        return Part(member, account, await console.relay.ask(member, account, target, read))

    roles = [(member, visit.account.within(name)) for name, member in console.site.members.items()]
    return await asyncio.gather(*(ask(member, account) for member, account in roles if account and fits(account.role)))
