"""The console's lists. A page, the API and a CSV export all take the same query."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from odf.app import Batch, ErrorGroup, Record, RecordState
from odf.app.models import Timing
from odf.core import ErrorEntity, Event
from odf.core.transaction import Transaction
from odf_console.visit import Visit

MAX_PAGE = 1000
Count = Annotated[int, Field(ge=0, lt=2**62)]


class Search(BaseModel):
    model_config = ConfigDict(extra="forbid")
    cursor: ClassVar[str] = "after"
    """The field that says where a page starts."""

    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 50

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, query: dict[str, Any]) -> dict[str, Any]:
        stripped = {name: value.strip() if isinstance(value, str) else value for name, value in query.items()}
        return {name: value for name, value in stripped.items() if value != ""}

    def find(self, visit: Visit, limit: int) -> list[Any]:
        raise NotImplementedError

    def page(self, visit: Visit) -> tuple[list[Any], dict[str, Any] | None]:
        """The items, and what to change in the query for the next page if there is one."""
        items = self.find(visit, self.limit + 1)
        if len(items) <= self.limit:
            return items, None
        return items[:-1], {self.cursor: self.behind(items[-2])}

    def behind(self, last: Any) -> Any:
        return last.id

    def everything(self, visit: Visit) -> Iterator[Any]:
        following: dict[str, Any] | None = {self.cursor: None, "offset": 0}
        while following:
            items, following = self.model_copy(update={**following, "limit": MAX_PAGE}).page(visit)
            yield from items

    def filters(self, **changes: Any) -> dict[str, Any]:
        """Its own, beside the selection."""
        return (
            self.model_dump(exclude={"limit", *(Filters.model_fields if isinstance(self, Filters) else ())}) | changes
        )


class Ranking(Search):
    """A list that is not in the order of its ids."""

    cursor = "offset"
    offset: Count = 0

    def behind(self, last: Any) -> int:
        return self.offset + self.limit


class Filters(BaseModel):
    """The one selection, as a query or as JSON."""

    process: str | None = None
    step: str | None = None
    state: RecordState | None = None
    waits_for: str | None = Field(default=None, description="As in /api/waits, such as `person` or `timer`")
    status: str | None = None
    reference: str | None = None
    timing: Timing | None = None
    code: str | None = None
    group: str | None = None
    batch: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    where: list[Annotated[str, Field(pattern="^([^=]+=.*)?$")]] = Field(
        default=[], description="Variables, as KEY=VALUE"
    )

    def selection(self, visit: Visit) -> dict[str, Any]:
        """As `Odf` takes it."""
        times = {"since": self.since, "until": self.until}
        zoned = {name: time.replace(tzinfo=time.tzinfo or visit.zone) for name, time in times.items() if time}
        where = dict(pair.strip().split("=", 1) for pair in self.where if pair)
        chosen = self.model_dump(include=set(Filters.model_fields)) | zoned | {"where": where}
        return {name: value for name, value in chosen.items() if value}


class RecordSearch(Search, Filters):
    after: str | None = None

    def find(self, visit: Visit, limit: int) -> list[Record]:
        return visit.odf.records(**self.selection(visit), after=self.after, limit=limit, newest_first=True)


class TransactionSearch(Search, Filters):
    stranded: bool = False
    after: str | None = None

    def find(self, visit: Visit, limit: int) -> list[Transaction]:
        return visit.odf.transactions(**self.filters(), **self.selection(visit), limit=limit, newest_first=True)

    def behind(self, last: Transaction) -> str:
        return last.uuid


class ErrorSearch(Search, Filters):
    in_doubt: bool = Field(default=False, description="Only those that ask whether a step happened")
    include_closed: bool = False
    after: str | None = None

    def find(self, visit: Visit, limit: int) -> list[ErrorEntity]:
        return visit.odf.errors(**self.filters(), **self.selection(visit), limit=limit, newest_first=True)


class GroupSearch(Ranking, Filters):
    in_doubt: bool = False

    def find(self, visit: Visit, limit: int) -> list[ErrorGroup]:
        return visit.odf.error_groups(**self.filters(), **self.selection(visit), limit=limit)


class BatchSearch(Search):
    process: str | None = None
    after: str | None = None

    def find(self, visit: Visit, limit: int) -> list[Batch]:
        return visit.odf.batches(**self.filters(), limit=limit)


class EventSearch(Search):
    cursor = "before"
    audit: ClassVar[bool] = False
    kind: str | None = Field(default=None, description="A kind or its start, such as `alert.`")
    process: str | None = None
    by: str | None = Field(default=None, description="A name, in any letter case")
    record: str | None = Field(default=None, description="A reference or an id")
    since: datetime | None = None
    until: datetime | None = None
    before: Count | None = None

    def find(self, visit: Visit, limit: int) -> list[Event]:
        times = {"since": self.since, "until": self.until}
        zoned = {name: time.replace(tzinfo=time.tzinfo or visit.zone) for name, time in times.items() if time}
        return visit.odf.events(**self.filters(**zoned), audit=self.audit, limit=limit)


class AuditSearch(EventSearch):
    audit = True
