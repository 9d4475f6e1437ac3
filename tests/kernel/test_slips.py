"""Slips that a new user makes in a task or a process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import pytest

from odf.core import BotTask, OdfModule, Process, UsageError, resource
from odf.recovery import Retry


class Work(BotTask):
    def run(self):
        return {"ran": True}


class Undoing(Work):
    def compensate(self): ...


class Handling(Work):
    def handle_exception(self, error): ...


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (Process("p", [Work()]), "write Work, without brackets"),
        (Process(1, [Work]), "its name, as text"),
        (Process("", [Work]), "its name, as text"),
        (Process("p", [Work], input=dict), "input is a pydantic model class"),
        (Process("p", [Undoing]), r"task Undoing: write `def compensate\(self, result\)`"),
        (Process("p", [Handling]), r"task Handling: write `def handle_exception\(self, logic, error\)`"),
    ],
)
def test_a_wrong_process_is_refused_at_start(start, process, message):
    with pytest.raises(UsageError, match=message):
        start(process)


def test_a_handler_that_forgets_to_return_the_decision_loses_no_failure(start):
    class Forgetful(BotTask):
        recovery = (Retry(2),)

        def run(self):
            raise ConnectionError

        def handle_exception(self, logic, error):
            logic.handle_exception(error, self)

    odf = start(Process("p", [Forgetful]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle(wait=60)
    assert [(error.code, error.attempts) for error in odf.errors()] == [("ConnectionError", 3)]


def test_should_run_may_be_async(start):
    class Unwanted(Work):
        async def should_run(self):
            return False

    odf = start(Process("p", [Unwanted]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert [(record.state, record.variables) for record in odf.records()] == [("completed", {})]


def test_a_resource_may_be_a_context_manager_already(start):
    class Browser: ...

    class Desktop: ...

    class Resources(OdfModule):
        @resource
        @contextmanager
        def browser(self) -> Iterator[Browser]:
            yield Browser()

        @resource
        def desktop(self) -> AbstractContextManager[Desktop]:
            return nullcontext(Desktop())

    class Use(BotTask):
        def __init__(self, browser: Browser, desktop: Desktop):
            self.given = [type(browser).__name__, type(desktop).__name__]

        def run(self):
            return {"given": self.given}

    odf = start(Process("p", [Use]), modules=[Resources])
    odf.submit("p", [{}])
    odf.run_until_idle()
    assert odf.records()[0].variables == {"given": ["Browser", "Desktop"]}
