import asyncio
import threading
from collections.abc import Iterator

import pytest
from injector import singleton

from odf.core import BotTask, BusinessError, OdfModule, Process, TaskInput, UsageError, resource


class Browser:
    def __init__(self):
        self.thread = threading.get_ident()


class Desktop(OdfModule):
    def __init__(self):
        self.log = []

    @resource
    def browser(self) -> Iterator[Browser]:
        browser = Browser()
        self.log.append("open")
        yield browser
        self.log.append("close" if browser.thread == threading.get_ident() else "closed on another thread")


class Click(BotTask):
    together = None

    def __init__(self, browser: Browser, record: TaskInput):
        self.browser, self.record = browser, record

    def run(self):
        assert self.browser.thread == threading.get_ident()
        if self.together:
            self.together.wait(60)
        if error := {"business": BusinessError("NO"), "system": OSError()}.get(self.record.get("fails")):
            raise error


def test_a_resource_lives_between_records_and_is_rebuilt_after_a_system_error_only(start):
    desktop = Desktop()
    odf = start(Process("p", [Click, Click]), modules=[desktop], errorHandlingModule="persisting")
    for fails, log in [(None, ["open"]), ("business", []), ("system", ["close"]), (None, ["open"]), (None, [])]:
        odf.submit("p", [{"fails": fails}])
        odf.run_until_idle()
        assert desktop.log == log
        desktop.log.clear()
    odf.close()
    assert desktop.log == ["close"]


def test_each_slot_has_its_own(start):
    desktop = Desktop()
    task = type("Click", (Click,), {"together": threading.Barrier(3)})
    with start(Process("p", [task], concurrency=3), modules=[desktop]) as odf:
        odf.submit("p", [{}] * 3)
        odf.run_until_idle()
    assert desktop.log == ["open"] * 3 + ["close"] * 3


def test_a_singleton_may_not_keep_a_resource(start):
    @singleton
    class Page:
        def __init__(self, browser: Browser):
            pass

    class Read(BotTask):
        def __init__(self, page: Page):
            pass

        def run(self):
            pass

    with pytest.raises(
        UsageError, match="task Read: Page is kept between steps, so it can't hold the resource Browser"
    ):
        start(Process("p", [Read]), modules=[Desktop()])


def test_async_steps_and_undos_share_their_slots_event_loop(start):
    loops = []

    class Fetch(BotTask):
        def __init__(self, record: TaskInput):
            self.record = record

        async def run(self):
            await asyncio.sleep(0)
            loops.append(asyncio.get_running_loop())
            return {"x": 1 / self.record.get("x", 0.0001) - 10_000}

        async def compensate(self, result):
            loops.append(asyncio.get_running_loop())

    odf = start(Process("p", [Fetch, Fetch, Fetch]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert [error.code for error in odf.errors()] == ["ZeroDivisionError"]
    odf.abort(all=True)
    odf.run_until_idle()
    assert (len(loops), len(set(loops))) == (3, 1)
