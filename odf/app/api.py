"""`Odf`: the one operations API. The CLI, the console and tests all call it."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from odf.app.batches import Batches
from odf.app.changing import Changing, Outlook
from odf.app.copies import Copies
from odf.app.facet import listed, operator
from odf.app.housekeeping import Housekeeping
from odf.app.messaging import Messaging
from odf.app.operating import Operating
from odf.app.rerunning import Rerunning
from odf.app.scheduling import Scheduling
from odf.app.sign_ins import SignIn, try_sign_ins
from odf.app.wiring import Recipe, assemble
from odf.core import Clock, Duration, Process, UsageError, UseCase
from odf.core.clock import seconds
from odf.core.tasks import ProcessStopped
from odf.engine import Engine, Shift, Submission, Terms, Worker, intake
from odf.output import Capture

T = TypeVar("T")


class Odf(Operating, Changing, Rerunning, Batches, Messaging, Housekeeping, Copies, Scheduling):
    """A loaded use case and its database. It is safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        try:
            engine.open()
        except BaseException:
            engine.close()
            raise
        self._worker = Worker(engine)

    @classmethod
    def load(
        cls, usecase: str | Path = ".", /, *, clock: Clock | None = None, bindings: Mapping[Any, Any] | None = None,
        **settings: Any,
    ) -> Self:  # fmt: skip
        """Open a use case: a folder, a properties file or an installed name. Keywords are settings, as with `-D`."""
        return cls(assemble(Recipe(usecase, settings, bindings or {}), clock))

    @classmethod
    def of(
        cls, *processes: Process, clock: Clock | None = None, bindings: Mapping[Any, Any] | None = None, **settings: Any
    ) -> Self:
        """Open a use case that is just these processes, with no folder."""
        return cls(assemble(Recipe(None, settings, bindings or {}, processes), clock))

    @staticmethod
    def check(usecase: str | Path = ".", /, **settings: Any) -> dict[str, list[str]]:
        """Check settings, wiring and models, without a database. Returns each process's warnings, or raises."""
        engine = assemble(Recipe(usecase, settings))
        engine.close()
        return {name: graph.warnings for name, graph in engine.catalog.graphs.items()}

    @staticmethod
    def check_against_data(usecase: str | Path = ".", /, **settings: Any) -> dict[str, Outlook]:
        """`check_live` before a deploy: the database doesn't even come to know of this code."""
        with closing(assemble(Recipe(usecase, settings))) as engine:
            return Changing(engine).check_live() if engine.look() else {}

    @staticmethod
    def check_sign_ins(usecase: str | Path = ".", /, **settings: Any) -> dict[str, SignIn]:
        """Sign in to each server that the settings name, without a database and changing nothing there."""
        with closing(assemble(Recipe(usecase, settings))) as engine:
            return try_sign_ins(engine)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self._worker.close()
        finally:
            self._engine.close()

    @property
    def usecase(self) -> UseCase:
        return self.get(UseCase)

    def get(self, kind: type[T]) -> T:
        """What a task would be given for `kind`."""
        return self._engine.container.get(kind)

    def submit(
        self, process: str, rows: Iterable[Mapping[str, Any] | BaseModel], *, key: str | Sequence[str] | None = None,
        batch: str | None = None, reference: str | None = None, order_by: str | None = None, priority: int = 0,
        not_before: datetime | Duration | None = None, source: str | None = None, by: str | None = None,
    ) -> Submission:  # fmt: skip
        """Start a record and a transaction for each row, all or none.

        `key`, `reference` and `order_by` name columns. A key that was seen before, within `batch` if one is named, is
        not taken again, unless it was aborted and nothing of it stands. Without a name, the batch is called after its
        `source`. Rows with one `order_by` value run one after another. A higher `priority` goes first.
        """
        if type(priority) is not int or abs(priority) > 1_000_000:
            raise UsageError(f"priority is a whole number from -1000000 to 1000000, not {priority!r}")
        terms = Terms(listed(key or ()), batch, reference, order_by, priority, self._time(not_before), source)
        return intake.submit(self._engine, self._engine.catalog.get(process), rows, terms, operator(by))

    def run_until_idle(
        self, wait: Duration = 0, *, rolling: bool = False, queues: Sequence[str] = ("default",),
        slots: int | None = None, stop: threading.Event | None = None, limit: float = math.inf, poll: bool = True,
    ) -> None:  # fmt: skip
        """Work until nothing is ready, or due within `wait` seconds of this call (with `rolling`, of the present).

        Raises `OdfFrameworkException` at the end if a process is stopped. Setting `stop`, or the passing of `limit`
        real seconds, lets running steps finish and returns.
        """
        self._work(Shift(seconds(wait), rolling, limit, listed(queues), slots, stop, poll))
        for name, halt in self._halts().items():
            if halt.state == "stopped":
                raise ProcessStopped(f"{halt.reason} (process '{name}' is stopped until `odf resume`)")

    def serve(
        self, *, queues: Sequence[str] = ("default",), slots: int | None = None, stop: threading.Event | None = None,
        one_of: int = 1,
    ) -> None:  # fmt: skip
        """Work until `stop` is set, then let running steps finish.

        As `one_of` several workers that are started together, it takes only its share of each process's concurrency.
        """
        self._work(Shift(queues=listed(queues), slots=slots, stop=stop, shares=max(one_of, 1)))

    def _work(self, shift: Shift) -> None:
        self.get(Capture).start()
        self._worker.work(shift)

    def _time(self, when: datetime | Duration | None) -> float | None:
        if when is None:
            return None
        return when.timestamp() if isinstance(when, datetime) else self._engine.clock.time() + seconds(when)
