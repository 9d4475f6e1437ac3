"""Errors: who catches them, and what operators can do with those that nothing catches."""

import threading

import pytest
from bpmn_models import MODULES, boundary, each, element, flows, notes, on, process, script, service, timer, when

from odf.core import BotTask, BusinessError, ErrorHandlingLogic, InDoubt, Process, Step, TaskInput, UsageError
from odf.recovery import Escalate, Fallback, Retry

LIMIT = element("error", "limit", errorCode="LIMIT")


@pytest.mark.parametrize("sequential", [False, True])
def test_a_failing_line_cancels_the_others_and_its_handler_runs_once(either, sequential):
    line = element(
        "subProcess",
        "lines",
        each("lines", sequential=sequential),
        script("check", "if (item === 2) throw new BpmnError('LIMIT', 'too much')"),
        element("intermediateCatchEvent", "later", timer("PT1M")),
        script("book", "doCmd('note', item)"),
        flows("check later book"),
    )
    model = process(
        line, boundary("over", "lines", on("error", "limit")), notes("handle"), flows("start lines", "over handle")
    )
    record = either.load(LIMIT, model).run({"lines": [1, 2, 3]}, wait=600)
    assert either.log == ([1, "handle"] if sequential else ["handle"])
    assert (record.state, record.variables["_lastError"]) == (
        "completed",
        {"errorCode": "LIMIT", "errorMessage": "too much"},
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("code", "handler"), [("LIMIT", "special"), ("OTHER", "general")])
def test_a_code_wins_over_a_catch_all_in_either_order(rig, order, code, handler):
    events = [boundary("any", "work", on("error")), boundary("coded", "work", on("error", "limit"))][::order]
    paths = flows("start work", "any general", "coded special")
    rig.load(LIMIT, process(script("work", "throw new BpmnError(code)"), *events, notes("general", "special"), paths))
    assert rig.run({"code": code}).state == "completed"
    assert rig.log == [handler]


def test_an_inner_catch_all_wins_over_an_outer_code(rig):
    work = script("work", "throw new BpmnError('LIMIT')")
    inside = element(
        "subProcess", "sub", work, boundary("any", "work", on("error")), notes("inner"), flows("any inner")
    )
    outer = boundary("coded", "sub", on("error", "limit"))
    rig.load(LIMIT, process(inside, outer, notes("outer", "after"), flows("start sub after", "coded outer"))).run()
    assert rig.log == ["inner", "after"]


def three_calls_down(*top):
    calls = [
        process(
            element("callActivity", f"to_{b}", calledElement=b),
            notes(f"after_{b}"),
            flows(f"to_{b} after_{b}"),
            *more,
            id=a,
        )
        for a, b, more in (("p", "one", top), ("one", "two", ()), ("two", "three", ()))
    ]
    return LIMIT, *calls, process(script("deep", "if (!context.fixed) throw new BpmnError('LIMIT', 'no')"), id="three")


def test_an_error_three_calls_down_is_caught_at_the_top(either):
    handler = boundary("over", "to_one", on("error", "limit")), notes("handle"), flows("over handle")
    assert either.load(*three_calls_down(*handler)).run().state == "completed"
    assert (either.log, either.odf.errors()) == (["handle"], [])
    assert either.odf.status().transactions == {"COMPLETED": 1}


@pytest.mark.parametrize("module", MODULES)
def test_uncaught_three_calls_down_it_is_one_error_with_the_path(rig, module):
    assert rig.load(*three_calls_down(), errorHandlingModule=module).run().state == "waiting"
    [error] = rig.odf.errors()
    assert error.message == "no (called from p/to_one > one/to_two > two/to_three)"
    assert (error.code, error.process, error.step, rig.log) == ("LIMIT", "three", "deep", [])
    rig.odf.retry(error.id, set={"fixed": True})
    rig.odf.resume()
    assert rig.work().state == "completed"
    assert rig.log == ["after_three", "after_two", "after_one"]


def test_a_deadline_withdraws_the_manual_task_and_a_late_answer_is_refused(either):
    inside = (
        element("parallelGateway", "fork"),
        notes("done"),
        element("userTask", "ask"),
        flows("fork done", "fork ask"),
    )
    deadline = boundary("deadline", "scope", timer("PT1H"))
    paths = flows("start scope normal", "deadline late")
    either.load(process(element("subProcess", "scope", *inside), deadline, notes("normal", "late"), paths)).run()
    [task] = either.odf.tasks()
    assert either.work(wait=7200).state == "completed"
    assert (either.log, either.tasks) == (["done", "late"], [])
    with pytest.raises(UsageError, match="already withdrawn"):
        either.odf.complete(task.id, {})


def test_a_record_at_a_user_task_with_a_deadline_waits_for_a_person(rig):
    deadline, paths = boundary("deadline", "ask", timer("PT1H")), flows("start ask", "deadline late")
    record = rig.load(process(element("userTask", "ask"), deadline, notes("late"), paths)).run()
    assert (record.step, record.positions[0].waits_for) == ("ask", "person")


def test_a_deadline_refuses_the_result_of_a_step_that_is_still_running(rig):
    timed_out = threading.Event()

    def slow(context):
        rig.clock.advance(11)
        assert timed_out.wait(60)
        return "late"

    rig.commands |= {"slow": slow, "release": lambda _: timed_out.set()}
    paths = flows("start work normal", "deadline release")
    model = service("work", "slow", ResultVariable="got"), boundary("deadline", "work", timer("PT10S"))
    rig.load(process(*model, service("release", "release"), notes("normal"), paths), concurrency=2).run()
    record = rig.open(concurrency=2).work()
    assert (record.state, rig.log, "got" in record.variables) == ("completed", [], False)


FAILING = "if (!context.fixed) throw new BpmnError('BAD')"
PLACES = {
    "alone": [script("work", FAILING), flows("start work after")],
    "in a branch": [
        script("work", FAILING),
        element("parallelGateway", "fork"),
        element("parallelGateway", "join"),
        flows("start fork work join after", "fork join"),
    ],
    "under a deadline": [script("work", FAILING), boundary("late", "work", timer("P1D")), flows("start work after")],
    "in an instance": [script("work", FAILING, each("lines")), flows("start work after")],
    "in a sub-process": [element("subProcess", "sub", script("work", FAILING)), flows("start sub after")],
    "at a gateway": [
        element("exclusiveGateway", "work", default="work-after"),
        when("work", "after", "true").replace("work-after", "other").replace("true", "fixed"),
        flows("start work after"),
    ],
    "at a timer": [element("intermediateCatchEvent", "work", timer("PT${+!fixed}S")), flows("start work after")],
}


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("place", PLACES)
def test_operators_retry_skip_and_abort_a_failed_step(rig, module, place):
    rig.load(process(*PLACES[place], notes("after")), errorHandlingModule=module)
    for action, terms, state in [
        ("retry", {"set": {"fixed": True}}, "completed"),
        ("skip", {}, "completed"),
        ("abort", {}, "aborted"),
    ]:
        rig.log.clear()
        assert rig.run({"lines": [1]}).state == "failed"
        [error] = rig.odf.errors()
        if (action, place) == ("skip", "at a gateway"):
            with pytest.raises(UsageError, match="chooses the way"):
                rig.odf.skip(error.id)
            action, terms = "retry", {"set": {"fixed": True}}
        getattr(rig.odf, action)(error.id, **terms)
        rig.odf.resume()
        assert (rig.work().state, rig.log, rig.odf.errors()) == (state, ["after"] * (state == "completed"), [])


def test_a_gateway_with_no_way_on_fails_and_cannot_be_skipped(rig):
    rig.load(process(element("exclusiveGateway", "g"), notes("big"), flows("start g"), when("g", "big", "${n > 5}")))
    rig.run({"n": 1})
    [error] = rig.odf.errors()
    assert error.code == "NO_MATCHING_FLOW"
    with pytest.raises(UsageError, match="chooses the way"):
        rig.odf.skip(error.id)
    rig.odf.retry(error.id, set={"n": 6})
    assert (rig.work().state, rig.log) == ("completed", ["big"])


@pytest.mark.parametrize("module", MODULES)
def test_an_uncaught_error_end_event_is_an_open_error(rig, module):
    rig.load(
        LIMIT, process(element("endEvent", "bad", on("error", "limit")), flows("start bad")), errorHandlingModule=module
    )
    assert rig.run().state == "failed"
    [error] = rig.odf.errors()
    assert (error.code, error.type, error.step) == ("LIMIT", "BUSINESS", "bad")
    rig.odf.retry(error.id)
    rig.odf.resume()
    assert rig.work().state == "failed"


def test_the_module_sees_the_original_exception_when_no_event_could_catch_it(rig):
    raised = KeyError("sku")

    class Forgive(ErrorHandlingLogic):
        def handle_exception(self, error, task):
            rig.log.append(error)
            return {"forgiven": True}

    def fail(context):
        raise raised

    rig.commands["fail"] = fail
    model = process(service("work", "fail"), boundary("over", "work", on("error", "limit")), flows("start work"))
    assert rig.load(LIMIT, model, errorHandlingModule=Forgive).run().variables == {"forgiven": True}
    assert rig.log == [raised]


def test_an_error_in_an_error_event_sub_process_goes_outward(rig):
    handler = (
        element("startEvent", "caught", on("error")),
        script("again", "throw new BpmnError('LIMIT')"),
        flows("caught again"),
    )
    inside = script("work", "null.x"), element("subProcess", "rescue", *handler, triggeredByEvent="true")
    outer = boundary("over", "sub", on("error", "limit"))
    rig.load(
        LIMIT, process(element("subProcess", "sub", *inside), outer, notes("outer"), flows("start sub", "over outer"))
    )
    assert (rig.run().state, rig.log) == ("completed", ["outer"])


def test_a_non_interrupting_error_path_can_end_or_meet_a_join(rig):
    work = script("work", "throw new BpmnError('X')"), boundary("side", "work", on("error"), interrupts=False)
    rig.load(process(*work, notes("normal", "path"), flows("start work normal", "side path")))
    assert (rig.run().state, rig.log) == ("completed", ["path"])

    gateways = element("parallelGateway", "fork"), element("parallelGateway", "join")
    rig.load(process(*work, *gateways, notes("after"), flows("start fork work", "fork join after", "side join")))
    assert (rig.run().state, rig.log) == ("completed", ["path", "after"])


class Flaky(BotTask):
    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        if self.record.attempt <= self.record["failures"]:
            raise ConnectionError("down")
        return {"source": "flaky", "attempt": self.record.attempt}


class Backup(Flaky):
    def run(self):
        if self.record.get("no_backup"):
            raise ConnectionError("down too")
        return {"source": "backup"}


def with_task(rig, task, *more, **values):
    rig.commands["Fetch"] = task
    caught = boundary("any", "fetch", on("error")), notes("after", "caught"), flows("start fetch after", "any caught")
    return rig.load(process(service("fetch", "Fetch", **values), *caught, *more))


def test_a_bot_task_tries_its_recovery_before_the_catch_events(either):
    with_task(either, Step(Flaky, recovery=[Retry(retries=2), Fallback(Backup)]), ResultVariable="got")
    assert either.run({"failures": 2}, wait=60).variables["got"] == {"source": "flaky", "attempt": 3}
    assert either.run({"failures": 9}, wait=60).variables["got"] == {"source": "backup"}
    assert either.run({"failures": 9, "no_backup": True}, wait=60).variables["_lastError"]["errorMessage"] == "down too"
    assert either.log == ["after", "after", "caught"]


def test_a_bot_tasks_output_is_merged_and_it_can_escalate(rig):
    with_task(rig, Step(Flaky, recovery=[Escalate()])).run({"failures": 1})
    record = rig.answer("fetch", {"decision": "RETRY"})
    assert (record.state, record.variables["source"], rig.log) == ("completed", "flaky", ["after"])


def test_a_step_in_doubt_is_not_taken_by_a_catch_all(rig):
    class Unsure(BotTask):
        def run(self):
            raise InDoubt("no answer")

    assert with_task(rig, Unsure).run().state == "failed"
    assert rig.log == []


def test_a_called_python_process_gives_its_variables_and_its_errors(rig):
    class Price(Flaky):
        def run(self):
            if self.record["quantity"] > 9:
                raise BusinessError("LIMIT")
            return {"total": self.record["quantity"] * 3}

    rig.processes.append(Process("pricing", [Price]))
    call = element("callActivity", "call", calledElement="pricing"), boundary("over", "call", on("error", "limit"))
    rig.load(LIMIT, process(*call, notes("after", "caught"), flows("start call after", "over caught")))
    assert rig.run({"quantity": 2}).variables == {"quantity": 2, "total": 6}
    assert rig.run({"quantity": 10}).state == "completed"
    assert rig.log == ["after", "caught"]


def test_a_process_that_calls_itself_for_ever_is_stopped(rig):
    rig.load(process(element("callActivity", "again", calledElement="p"))).run()
    assert [error.code for error in rig.odf.errors()] == ["CALL_DEPTH"]


@pytest.mark.parametrize("kind", ["error", "escalation"])
def test_what_is_declared_without_a_code_reaches_its_own_event_first(rig, kind):
    declared = [element(kind, name, name=name.title()) for name in ("late", "lost")]
    inside = element("subProcess", "ship", element("endEvent", "fail", on(kind, "lost")))
    events = [boundary(f"on_{name}", "ship", on(kind, name)) for name in ("late", "lost")]
    rig.load(*declared, process(inside, *events, notes("wait", "resend"), flows("on_late wait", "on_lost resend")))
    assert (rig.run().state, rig.log) == ("completed", ["resend"])
