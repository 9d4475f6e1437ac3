"""What the `odf_test` fixture gives."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from odf.app import Odf, Record
from odf.app.models import RecordState
from odf.core import BotTask, Duration, ErrorEntity, Process, Step, UsageError
from odf.core.tasks import ProcessStopped
from odf.engine import Engine
from odf.loading.wiring import Recipe, assemble
from odf.testing.clock import VirtualClock

PROCESS = "task under test"
Bindings = Mapping[Any, Any]


@dataclass(frozen=True)
class TaskResult:
    """How a task left its record. `records` has more than that one after a fan-out or a split."""

    variables: dict[str, Any]
    state: RecordState
    status: str | None
    error: ErrorEntity | None
    transaction: str
    records: list[Record]
    odf: Odf


class OdfTest:
    """The pytest fixture `odf_test`: runs a task or a use case on a database of its own and a virtual clock.

    Keywords that a method does not name are settings. Files under `scratch`, by default `folder`, are the test's own,
    and a monitor moves no others.
    """

    def __init__(self, folder: Path, usecase: str | Path | None = None, scratch: Path | None = None) -> None:
        self.folder, self.usecase, self.clock = folder, usecase, VirtualClock()
        self._scratch, self._opened = scratch or folder, ExitStack()

    def load(self, usecase: str | Path | None = None, /, *, bindings: Bindings | None = None, **settings: Any) -> Odf:
        """Open a use case. Loading it again in one test is a restart on the same data."""
        if not (usecase := usecase or self.usecase):
            raise UsageError("no folder above this test has a usecase.properties; name the use case, as in load(NAME)")
        return self._open(Recipe(usecase, _on(self.folder) | settings, bindings or {}))

    def run_task(
        self, task: type[BotTask] | Step, variables: Mapping[str, Any] | None = None, /, *,
        entities: Iterable[Any] = (), bindings: Bindings | None = None, wait: Duration = 3600,
        usecase: str | Path | None = None, **settings: Any,
    ) -> TaskResult:  # fmt: skip
        """Run one record through one task, with the use case's modules and settings, on an empty database.

        The record's transaction starts with `entities`. The clock jumps to retries that are due within `wait`.
        """
        settings = _on(Path(mkdtemp(dir=self.folder))) | settings
        odf = self._open(Recipe(usecase or self.usecase, settings, bindings or {}, [Process(PROCESS, [task])]))
        if others := odf.status().processes.keys() - {PROCESS}:
            odf.pause(*others)
        [transaction] = odf.submit(PROCESS, [variables or {}])
        for entity in entities:
            entity.transaction_uuid = vars(entity).get("transaction_uuid", transaction)
            odf.repository(type(entity)).create(entity)
        with suppress(ProcessStopped):
            odf.run_until_idle(wait, queues=_queues(odf))
        records = odf.records(PROCESS)
        record = next(one for one in records if one.id == transaction)
        error = next(iter(odf.errors(PROCESS, include_closed=True)), None)
        return TaskResult(record.variables, record.state, record.status, error, transaction, records, odf)

    def close(self) -> None:
        """Close every use case that it has opened. The fixture does this after the test."""
        self._opened.close()

    def _open(self, recipe: Recipe) -> Odf:
        return self._opened.enter_context(Odf(assemble(replace(recipe, test_folder=self._scratch), self.clock)))


def _on(folder: Path) -> dict[str, Any]:
    return {"dataDir": folder, "databaseUrl": "sqlite:///odf.db"}


def _queues(odf: Odf) -> list[str]:
    return sorted({node.queue for node in odf.get(Engine).catalog.get(PROCESS).nodes.values()})
