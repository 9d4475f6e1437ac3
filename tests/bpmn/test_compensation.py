"""Compensation events, transactions, and operators' aborts."""

import pytest
from bpmn_models import MODULES, boundary, compensation, each, element, flows, notes, on, process, script, service

from odf.core import BotTask

UNDO = element("intermediateThrowEvent", "undo", on("compensate"))


def undoable(*ids):
    return "".join(notes(id) + notes(f"un{id}", isForCompensation="true") + compensation(id, f"un{id}") for id in ids)


def test_steps_are_compensated_newest_first_and_once(either):
    sub = element("subProcess", "sub", undoable("b", "c"), flows("b c"))
    again = element("endEvent", "again", on("compensate"))
    either.load(process(undoable("a", "d", "never"), sub, UNDO, again, flows("start a sub d undo again")))
    assert either.run().state == "completed"
    assert either.log == ["a", "b", "c", "d", "und", "unc", "unb", "una"]


def test_one_activity_can_be_compensated_alone(rig):
    only = element("intermediateThrowEvent", "undo", on("compensate", activityRef="a"))
    rig.load(process(undoable("a", "ab"), only, flows("a ab undo"))).run()
    assert rig.log == ["a", "ab", "una"]


def test_a_sub_process_that_is_still_running_is_not_compensated(rig):
    sub = element("subProcess", "sub", undoable("b"), element("userTask", "inner"), flows("b inner"))
    paths = flows("fork sub", "fork a ask undo")
    rig.load(process(element("parallelGateway", "fork"), sub, undoable("a"), element("userTask", "ask"), UNDO, paths))
    rig.run()
    rig.answer("ask")
    assert sorted(rig.log) == ["a", "b", "una"]


def test_each_instance_is_compensated_with_its_own_result(either):
    either.commands["book"] = lambda context: f"R{context['item']}"
    book = service("book", "book", each("seats", sequential=True), ResultVariable="held")
    cancel = script("cancel", "doCmd('note', [item, held])", isForCompensation="true")
    either.load(process(book, cancel, compensation("book", "cancel"), UNDO, flows("book undo"))).run({"seats": [1, 2]})
    assert either.log == [[2, "R2"], [1, "R1"]]


def test_a_cancelled_transaction_compensates_itself_and_nothing_outside(either):
    inside = undoable("b"), element("endEvent", "quit", on("cancel")), flows("b quit")
    cancelled = boundary("cancelled", "tx", on("cancel"))
    paths = flows("a tx normal", "cancelled handled")
    either.load(
        process(undoable("a"), element("transaction", "tx", *inside), cancelled, notes("normal", "handled"), paths)
    )
    assert (either.run().state, either.log) == ("completed", ["a", "b", "unb", "handled"])


def test_an_error_event_sub_process_compensates_bot_tasks_and_called_processes(either):
    class Reserve(BotTask):
        def run(self):
            return {"seat": 7}

        def compensate(self, result):
            either.log.append(result)

    either.commands["Reserve"] = Reserve
    rescue = element("startEvent", "caught", on("error")), UNDO, flows("caught undo")
    steps = service("bot", "Reserve"), element("callActivity", "call", calledElement="other"), script("fail", "null.x")
    handler = element("subProcess", "rescue", *rescue, triggeredByEvent="true")
    either.load(process(*steps, handler, flows("bot call fail")), process(undoable("a"), id="other"))
    assert (either.run().state, either.log) == ("completed", ["a", "una", {"seat": 7}])


@pytest.mark.parametrize("module", MODULES)
def test_an_operators_abort_runs_the_handlers(either, module):
    sub = element("subProcess", "sub", undoable("b"), script("fail", "null.x"), flows("b fail"))
    either.load(process(undoable("a"), sub, flows("a sub")), errorHandlingModule=module).run()
    either.odf.abort(all=True)
    either.odf.resume()
    assert (either.work().state, either.log) == ("aborted", ["a", "b", "unb", "una"])
    assert either.odf.status().transactions == {"ABORTED": 1}


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("by_abort", [False, True])
def test_a_handler_that_fails_is_an_open_error_until_it_is_retried(rig, module, by_abort):
    cancel = script("cancel", "doCmd('note', reason)", isForCompensation="true")
    steps = undoable("a"), notes("b"), cancel, compensation("b", "cancel"), element("userTask", "ask"), UNDO
    sub = element("subProcess", "sub", *steps, flows("a b ask undo"))
    rig.load(process(sub, boundary("any", "sub", on("error"))), errorHandlingModule=module).run()
    rig.odf.abort(rig.id) if by_abort else rig.answer("ask")
    assert (rig.work().state, rig.log) == ("failed", ["a", "b"])
    rig.odf.retry(all=True, set={"reason": "fixed"})
    rig.odf.resume()
    assert (rig.work().state, rig.log) == ("aborted" if by_abort else "completed", ["a", "b", "fixed", "una"])


def test_a_skipped_step_is_not_compensated(rig):
    steps = script("a", "null.x"), notes("una", isForCompensation="true"), compensation("a", "una")
    rig.load(process(*steps, UNDO, flows("a undo"))).run()
    rig.odf.skip(all=True)
    assert (rig.work().state, rig.log) == ("completed", [])
