"""The event loop that a process's `async` steps share.

Each attempt runs in a greenlet, through the same code as on a thread. Where that would wait for a coroutine, the
greenlet is put aside until the coroutine has ended. What is not `async`, such as a constructor, runs between the
loop's turns, so it may still call `asyncio.run`.
"""

import asyncio
import gc
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from greenlet import greenlet

from odf.engine.attempt.attempt import CURRENT, Attempt, Slot
from odf.engine.attempt.coroutines import new_loop
from odf.engine.attempt.forks import Forks, end_child
from odf.engine.machine import Job, Loop
from odf.engine.worker.batch import BUDGET

if TYPE_CHECKING:
    from odf.engine.engine import Engine

MAX_STARTS = 16
"""Jobs that begin in one turn of the loop. After a slow turn it is one, so that none starts long after its check."""
OBJECTS = 25
"""About how many a waiting step holds."""
_THRESHOLD = gc.get_threshold()[0]
BLOCKED = 0.5
"""Seconds for which one step may keep the loop before it is named."""


class EventLoop(Loop):
    def __init__(self, engine: "Engine", process: str, concurrency: int) -> None:
        self._engine, self._closed, self._ended = engine, False, False
        self.loop = new_loop(concurrency)
        self._jobs, self._woken = deque[Job](), deque["_Berth"]()
        self._berths, self._idle = list[_Berth](), list[_Berth]()
        self.current: _Berth | None = None
        """Whose code has the thread, outside the loop's turns."""
        self.tasks: dict[asyncio.Task[Any] | None, _Berth] = {}
        self._asked = 0.0
        """When it was sent a call that it has yet to make."""
        self._seen: tuple[Attempt | None, float] = (None, 0.0)
        self._named: set[str] = set()
        self._join = engine.machine.start(self._live, f"odf-{process}-async")

    def start(self, jobs: Sequence[Job]) -> None:
        self._jobs.extend(jobs)
        self.loop.call_soon_threadsafe(self.loop.stop)

    def close(self, wait: bool) -> None:
        if not self._closed:
            self._closed = True
            self.loop.call_soon_threadsafe(self._end)
        if wait:
            self._join()

    def find_blocker(self) -> None:
        now, berth = self._engine.machine.elapsed(), self.current or self.tasks.get(asyncio.current_task(self.loop))
        attempt = berth.attempt if berth else None
        if attempt and not self._asked:
            self._seen, self._asked = (attempt, now), now
            self.loop.call_soon_threadsafe(setattr, self, "_asked", 0.0)
        elif attempt is not self._seen[0]:
            self._seen = (attempt, now)
        elif attempt and now - self._seen[1] > BLOCKED and (step := attempt.node.id) not in self._named:
            self._named.add(step)
            self._engine.log.warning(
                "The async step '{}' of '{}' blocks its event loop, so the process's other async steps wait."
                " Use asyncio.to_thread for a call that blocks, asyncio.Lock for a lock, or a plain def",
                step, attempt.token.process,
            )  # fmt: skip

    def wake(self, task: "asyncio.Task[Any]") -> None:
        self._woken.append(self.tasks.pop(task))
        self.loop.stop()

    def rest(self, berth: "_Berth") -> None:
        self._idle.append(berth)

    def _end(self) -> None:
        self._ended = True
        self.loop.stop()

    def _live(self) -> None:
        asyncio.set_event_loop(self.loop)
        with asyncio.Runner(loop_factory=lambda: self.loop):
            starts, elapsed = 1, self._engine.machine.elapsed
            while not self._ended:
                if is_hurried := bool(self._jobs):
                    self.loop.stop()  # after one turn
                began = elapsed()
                with suppress(SystemExit, KeyboardInterrupt):  # of a step, whose task has it too
                    self.loop.run_forever()
                starts = min(2 * starts, MAX_STARTS) if is_hurried and elapsed() < began + BUDGET else 1
                while self._woken:
                    self._woken.popleft().go_on()
                for _ in range(min(len(self._jobs), starts)):
                    if not self._idle:
                        self._berths.append(berth := _Berth(self))
                        self._idle.append(berth)
                        self._spare_collector()
                    self._idle.pop().go_on(self._jobs.popleft())
            for berth in self._berths:
                berth.close(self._engine)
            count = len(self._berths)
            self._berths.clear()
            self._idle.clear()
        if gc.get_threshold()[0] == OBJECTS * count:
            gc.set_threshold(_THRESHOLD)

    def _spare_collector(self) -> None:
        """Python looks for cycles after each 700 new objects. Those of waiting steps would take a third of its time."""
        if 0 < gc.get_threshold()[0] < OBJECTS * len(self._berths):
            gc.set_threshold(OBJECTS * len(self._berths))


class _Berth(Slot):
    """A greenlet that runs one job after another."""

    def __init__(self, loop: EventLoop) -> None:
        super().__init__()
        self._loop, self._greenlet = loop, greenlet(self._live)
        self._context = self._greenlet.gr_context = Context()
        self._home: Any = self._greenlet.parent

    @property
    def attempt(self) -> Attempt | None:
        return self._context.get(CURRENT)

    def close(self, engine: "Engine") -> None:
        super().close(engine)
        self._greenlet.throw()

    def go_on(self, job: Job | None = None) -> None:
        self._loop.current = self
        self._greenlet.switch(job)
        self._loop.current = None

    def run(self, awaitable: Any) -> Any:
        loop = self._loop
        task = asyncio.Task(_in_this_process(awaitable), loop=loop.loop, context=copy_context())
        loop.tasks[task] = self
        task.add_done_callback(loop.wake)
        self._home.switch()
        return task.result()

    def pause(self, engine: "Engine", seconds: float) -> None:
        self.run(asyncio.sleep(seconds))

    def _live(self, job: Job) -> None:
        while True:
            job(self)
            del job
            self._loop.rest(self)
            job = self._home.switch()


async def _in_this_process(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """The child of a step that forks must not go on to run the loop's other steps."""
    depth = Forks.depth
    try:
        result = await coroutine
    except BaseException as error:
        if Forks.depth != depth:
            end_child(error)
        raise
    if Forks.depth != depth:
        end_child()
    return result
