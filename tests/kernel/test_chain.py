"""Odf > runner > task > ErrorHandlingLogic."""

import sys
from datetime import timedelta
from decimal import Decimal

import pytest
from bots import MODULES, Trail, places, rows, statuses, task, throw
from injector import provider

from odf.core import (
    BusinessError,
    ErrorHandlingLogic,
    ErrorType,
    OdfException,
    OdfFrameworkException,
    OdfModule,
    Process,
    SingleResult,
    TaskError,
    TaskRunner,
    hookimpl,
)


def failing(error, **members):
    return task("Fails", lambda self: throw(error), **members)


def fail_once(start, step, **settings):
    odf = start(Process("p", [step]), **{"errorHandlingModule": "persisting", **settings})
    odf.submit("p", rows(1))
    odf.run_until_idle()
    return odf


class Answering(ErrorHandlingLogic):
    def handle_exception(self, error, task):
        return {"by": "logic", "error": str(error), "task": type(task).__name__}


class AnsweringModule(OdfModule):
    @provider
    def logic(self) -> ErrorHandlingLogic:
        return Answering()


@pytest.mark.parametrize(("answers", "asked"), [("runner", 1), ("task", 2), ("logic", 2)])
def test_each_link_may_answer_or_pass_on_and_the_answer_is_the_output(start, answers, asked):
    links = []

    class Runner(TaskRunner):
        def handle_exception(self, task, logic, error):
            links.append("runner")
            return {"by": "runner"} if answers == "runner" else super().handle_exception(task, logic, error)

    def handle(self, logic, error):
        links.append("task")
        return {"by": "task"} if answers == "task" else logic.handle_exception(error, self)

    step = failing(OSError("down"), runner=Runner, handle_exception=handle)
    odf = fail_once(start, step, errorHandlingModule=AnsweringModule)
    [record] = odf.records()
    assert links == ["runner", "task"][:asked]
    assert (record.state, record.variables["by"], odf.errors()) == ("completed", answers, [])


class Named:
    @hookimpl
    def odf_error_handling_modules(self):
        return {"answering": AnsweringModule}


@pytest.mark.parametrize("name", ["answering", "mine.AnsweringModule"])
def test_your_own_module_is_chosen_by_plugin_name_or_dotted_path(start, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "mine", sys.modules[__name__])
    odf = fail_once(start, failing(OSError("down")), errorHandlingModule=name, plugins=[Named()])
    assert odf.records()[0].variables == {"n": 1, "by": "logic", "error": "down", "task": "Fails"}


def test_the_failed_attempts_writes_are_dropped_and_the_handlers_are_kept(start):
    def run(self):
        self.current.get().status = "HALF_DONE"
        raise OSError

    def handle(self, logic, error):
        self.current.get().reference = f"saw {self.current.status}"
        return SingleResult()

    [transaction] = fail_once(start, task("A", run, handle_exception=handle)).transactions()
    assert (transaction.status, transaction.reference) == ("COMPLETED", "saw IN_PROGRESS")


def test_a_task_can_pass_on_another_error_in_place_of_the_first(start):
    step = failing(
        KeyError("sku"), handle_exception=lambda self, logic, _: logic.handle_exception(BusinessError("X"), self)
    )
    [error] = fail_once(start, step).errors()
    assert (error.type, error.code) == (ErrorType.BUSINESS, "X")
    assert "KeyError" in error.trace


@pytest.mark.parametrize("delay", [60, timedelta(minutes=1)])
def test_retry_required_bypasses_the_chain_frees_the_worker_and_uses_no_attempt(start, clock, delay):
    began, seen = clock.time(), []

    def run(self):
        seen.append((self.data["n"], self.data.attempt, clock.time() - began))
        if self.data["n"] == 1 and clock.time() < began + 120:
            self.current.get().reference = "dropped"
            self.cancel_and_retry_after(delay)

    odf = start(Process("p", [task("A", run, handle_exception=lambda *_: seen.append("handled"))]))
    odf.submit("p", rows(1, 2))
    odf.run_until_idle()
    assert places(odf) == [("waiting", "A"), ("completed", None)]
    odf.run_until_idle(wait=120)
    assert seen == [(1, 1, 0), (2, 1, 0), (1, 1, 60), (1, 1, 120)]
    assert [(record.state, record.reference) for record in odf.records()] == [("completed", None)] * 2


@pytest.mark.parametrize(
    ("step", "kind", "code"),
    [
        (failing(BusinessError("INVALID_DATA", "no")), "BUSINESS", "INVALID_DATA"),
        (failing(TaskError("GATEWAY", "no")), "SYSTEM", "GATEWAY"),
        (failing(ZeroDivisionError()), "SYSTEM", "ZeroDivisionError"),
        (failing(OdfFrameworkException("no")), "SYSTEM", "OdfFrameworkException"),
        (task("Exits", lambda self: sys.exit(3)), "SYSTEM", "SystemExit"),
        (task("Unbuildable", __init__=lambda self: throw(OSError())), "SYSTEM", "OSError"),
        (task("Undecided", should_run=lambda self: throw(OSError())), "SYSTEM", "OSError"),
    ],
)
def test_whatever_is_raised_takes_the_chain_with_a_type_and_a_code(start, step, kind, code):
    odf = fail_once(start, step)
    assert [(error.type, error.code) for error in odf.errors()] == [(kind, code)]
    assert statuses(odf) == [("FAILED", "HAS_ERROR")]


def test_the_frameworks_exceptions_share_a_base():
    assert issubclass(OdfFrameworkException, OdfException)
    assert issubclass(BusinessError, TaskError)


@pytest.mark.parametrize("module", MODULES)
def test_a_handler_that_raises_stops_the_process_and_both_errors_are_kept(start, module):
    step = Trail("A 1").step("A", handle_exception=lambda *_: throw(KeyError("second")))
    odf = start(Process("p", [step]), errorHandlingModule=module)
    odf.submit("p", rows(1, 2))
    with pytest.raises(OdfFrameworkException, match=r"Exception was thrown inside ODF task 'bots\.A'"):
        odf.run_until_idle()
    [error] = odf.errors()
    assert "broken" in error.message and "second" in error.message
    assert "ValueError" in error.trace and "KeyError" in error.trace
    assert places(odf) == [("failed", "A"), ("ready", "A")]


def test_an_error_is_read_and_retried_where_its_class_is_gone(start):
    class Picky(Exception):
        def __init__(self, *, account, amount):
            super().__init__(f"{account} is short of {amount}")

    fail_once(start, failing(Picky(account="A-1", amount=5))).close()
    odf = start(Process("p", [task("Fails")]))
    [error] = odf.errors()
    assert (error.type, error.code, error.message) == ("SYSTEM", "Picky", "A-1 is short of 5")
    assert "Picky: A-1 is short of 5" in error.trace
    assert odf.show(error.id).errors == [error]
    odf.retry(error.id)
    odf.run_until_idle()
    assert statuses(odf) == [("COMPLETED", None)]


def test_a_business_errors_odd_values_become_text(start, tmp_path):
    with (tmp_path / "scan.txt").open("w") as file:
        odf = fail_once(start, failing(BusinessError("LIMIT", "over", tags={1}, amount=Decimal("1.50"), file=file)))
    [error] = odf.errors()
    assert (error.type, error.code) == ("BUSINESS", "LIMIT")
    assert error.details == {"tags": "{1}", "amount": "1.50", "file": str(file)}


class Mute(Exception):
    def __str__(self):
        raise RuntimeError


class Bare(BusinessError):
    def __init__(self):
        self.details, self.retry_after, self.odd = None, "soon", Mute()


def its_own_cause():
    error = OSError("round")
    error.__cause__ = error
    return error


AWKWARD = {
    "unprintable": Mute(),
    "uninitialised": Bare(),
    "huge": ValueError("é" * 5_000_000),
    "not text": ValueError("\0 \ud800 {braces} %s <red>"),
    "odd code": TaskError(None, b"\xff"),
    "circular": its_own_cause(),
    "group": ExceptionGroup("many", [Mute(), KeyError(1)]),
    "many details": TaskError("X", **{f"k{n}": "v" * 10_000 for n in range(500)}),
}


@pytest.mark.parametrize("module", ["fail-fast", "persisting"])
@pytest.mark.parametrize("name", AWKWARD)
def test_any_failure_is_recorded_in_under_a_megabyte(start, name, module):
    odf = start(Process("p", [failing(AWKWARD[name])]), errorHandlingModule=module)
    odf.submit("p", [{}])
    if module == "fail-fast":
        with pytest.raises(OdfFrameworkException):
            odf.run_until_idle()
    else:
        odf.run_until_idle()
    [error] = odf.errors()
    assert type(AWKWARD[name]).__name__ in error.trace and "its handler raised" not in error.message
    assert len(odf.show(error.id).model_dump_json().encode()) < 1_000_000


def test_local_variables_reach_neither_the_log_nor_the_error(start, logged):
    def run(self):
        password = "".join(["hun", "ter2"])
        return {"n": len(password) / 0}

    odf = fail_once(start, task("A", run))
    assert "hunter2" not in "".join(logged) + odf.show(odf.errors()[0].id).model_dump_json()
    assert "ZeroDivisionError" in "".join(logged)


def test_each_failure_has_its_own_trace_however_alike_they_are(start):
    def run(self):
        if self.data["n"] < 3:
            raise ValueError(f"low {self.data['n']}")
        raise ValueError("high")

    odf = start(Process("p", [task("Check", run)]), errorHandlingModule="persisting")
    odf.submit("p", [{"n": n} for n in (1, 2, 3)])
    odf.run_until_idle()
    traces = {error.message: error.trace for error in odf.errors()}
    assert all(trace.startswith("Traceback") and trace.endswith(f"{said}\n") for said, trace in traces.items())
    assert [said for said, trace in traces.items() if 'raise ValueError("high")' in trace] == ["high"]
    assert len(traces) == 3
