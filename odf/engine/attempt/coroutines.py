"""A step's coroutines: the threads that they hand blocking calls to, and a timeout that cancels them in place."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from odf.core import StepTimeout

T = TypeVar("T")
THREADS = 8
"""For each slot, how many calls of `asyncio.to_thread` can run at once. They start only when needed."""
_CALLS: ContextVar[list[Future[Any]]] = ContextVar("odf_calls")


class _Threads(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        call = super().submit(fn, *args, **kwargs)
        _CALLS.get([]).append(call)
        return call


def new_loop(slots: int = 1) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Threads(THREADS * slots, "odf-to-thread"))
    return loop


def new_runner() -> asyncio.Runner:
    """For the calling thread."""
    asyncio.set_event_loop(loop := new_loop())
    return asyncio.Runner(loop_factory=lambda: loop)


async def within(coroutine: Coroutine[Any, Any, T], seconds: float, step: str) -> T:
    """Cancel it after that long. What goes on nevertheless is waited for, as its threads are, and a result counts."""
    limit, calls = asyncio.timeout(seconds), list[Future[Any]]()
    _CALLS.set(calls)
    try:
        async with limit:
            return await coroutine
    except BaseException as error:
        if not limit.expired():
            raise
        await asyncio.gather(*map(asyncio.wrap_future, calls), return_exceptions=True)
        raise StepTimeout(f"step '{step}' was cancelled after {seconds:g} s") from error
