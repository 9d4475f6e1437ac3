"""Actions on many errors. They run beside the requests, so that a page never waits long for one."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from odf.app import Acted, Odf
from odf.core import Logger, OdfFrameworkException

Action = Literal["retry", "skip", "abort", "happened", "not_happened"]
ANSWERS = ("happened", "not_happened")
_PATIENCE = 0.1
_SHOWN_FOR = 60


class _Stopping(Exception):
    pass


@dataclass
class Job:
    action: Action | Literal["rerun", "migrate"]
    total: int
    by: str
    done: int = 0
    acted: Acted = field(default_factory=Acted)
    remarks: list[str] = field(default_factory=list)
    problem: str | None = None
    ended: float | None = None
    reported: bool = field(default=False, repr=False)

    def run(self, odf: Odf, *ids: str, **options: Any) -> None:
        if self.action in ANSWERS:
            self.acted = odf.settle(*ids, happened=self.action == "happened", **options, by=self.by)
        elif self.action in ("rerun", "migrate"):
            done = getattr(odf, self.action)(**options, by=self.by)
            self.acted, self.remarks = Acted(done.count), done.remarks()
        else:
            self.acted = getattr(odf, self.action)(*ids, **options, by=self.by)
        self.done = int(self.acted)


class Jobs:
    def __init__(self, odf: Odf) -> None:
        self._odf, self._stopping = odf, False
        self._jobs: dict[threading.Thread, Job] = {}

    def start(self, job: Job, **which: Any) -> Job:
        """Returns when the job has ended, or after a moment if it is long."""
        thread = threading.Thread(target=self._run, args=(job, which), name="odf-console-job")
        thread.start()
        self._jobs[thread] = job
        thread.join(_PATIENCE)
        job.reported = job.ended is not None
        return job

    def recent(self) -> list[Job]:
        """Jobs that run, and long ones that have just ended."""
        for thread, job in self._jobs.copy().items():
            if job.ended and (job.reported or time.monotonic() - job.ended > _SHOWN_FOR):
                self._jobs.pop(thread, None)
        return list(self._jobs.copy().values())

    def stop(self) -> None:
        """Errors that were not reached stay open."""
        self._stopping = True
        for thread in self._jobs.copy():
            thread.join()

    def _run(self, job: Job, which: dict[str, Any]) -> None:
        def progress(done: int) -> None:
            job.done = done
            if self._stopping:
                raise _Stopping

        try:
            job.run(self._odf, **which, progress=progress)
        except _Stopping:
            self._odf.get(Logger).warning("The console stopped a {} at {} of {}", job.action, job.done, job.total)
        except Exception as error:
            job.problem = str(error)
            if not isinstance(error, OdfFrameworkException):
                raise
        finally:
            job.ended = time.monotonic()
