"""Messages, and law 8: a branch decides on its own input."""

import pytest
from bots import join, split
from bpmn_models import boundary, element, flows, notes, on, process, script, when
from laws.outside import DAY, DOWN, OK, ends, errors, history

from odf.core import Call, ManualTask, Parallel, Process, UsageError, WaitFor, While
from odf.recovery import Compensate, Retry

PAID = element("message", "paid", name="paid")


@pytest.fixture
def order(start):
    def order(*steps, beside=()):
        odf = start(Process("p", steps), *beside, errorHandlingModule="persisting")
        odf.submit("p", [{"id": "A"}, {"id": "B"}], key="id")
        odf.run_until_idle()
        return odf

    return order


def amounts(outside, name="Book"):
    return [(call.data["id"], call.data["amount"]) for call in outside.of(name)]


def test_early_messages_are_kept_in_order_and_a_key_is_taken_once(order, outside):
    odf = order(ManualTask("Look"), While(lambda record: True, [WaitFor("paid"), outside.task("Book")]))
    sent = [odf.send_message("paid", {"amount": n}, reference="B", key=f"k{n}") for n in (10, 20, 10, 30, 20)]
    assert [len(reached) for reached in sent] == [1, 1, 0, 1, 0]
    for task in odf.tasks():
        odf.complete(task.id)
    odf.run_until_idle()
    assert amounts(outside) == [("B", 10), ("B", 20), ("B", 30)]
    assert odf.send_message("paid", {"amount": 10}, reference="B", key="k10") == []


def test_a_message_that_nobody_can_take_is_refused_and_does_not_use_up_its_key(order):
    odf = order(WaitFor("paid"))
    with pytest.raises(UsageError, match="did you mean 'paid'"):
        odf.send_message("payd", reference="A")
    with pytest.raises(UsageError, match="no record with the reference 'C'"):
        odf.send_message("paid", reference="C", key="1")
    [late] = odf.submit("p", [{"id": "C"}], key="id")
    assert odf.send_message("paid", reference="C", key="1") == [late]


def test_an_early_message_reaches_a_called_process_and_a_split_child(order, outside):
    book = outside.task("Book")
    steps = ManualTask("Look"), Call("other"), split([{"id": "child"}]), WaitFor("paid"), book, join([])
    odf = order(*steps, beside=[Process("other", [WaitFor("paid"), book])])
    for amount in (1, 2):
        odf.send_message("paid", {"amount": amount}, reference="A")
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert amounts(outside) == [("A", 1), ("child", 2)]


def test_a_message_that_is_never_read_raises_an_alert(order, outside):
    odf = order(ManualTask("Look"), WaitFor("paid"))
    for _ in range(2):
        odf.send_message("paid", reference="A")
    odf.complete(odf.tasks()[0].id)
    odf.run_until_idle()
    assert history(odf, "alert.") == ["alert.message_unread"]


def test_a_timeout_without_otherwise_fails_and_a_message_that_comes_then_is_kept(order, outside):
    odf = order(WaitFor("paid", timeout=60), outside.task("Book"))
    odf.run_until_idle(DAY)
    assert errors(odf) == ["Wait for paid TIME_LIMIT"] * 2
    odf.send_message("paid", {"amount": 5}, reference="A")
    odf.retry(all=True)
    odf.run_until_idle()
    assert amounts(outside) == [("A", 5)]


@pytest.mark.parametrize(("undoes_earlier", "ending"), [(False, "COMPLETED"), (True, "IN_PROGRESS")])
def test_a_message_stands_after_a_start_over_unless_what_it_answered_was_undone(order, outside, undoes_earlier, ending):
    ask = outside.task("Ask", undo=[OK] * undoes_earlier)
    ship = outside.task("Ship", DOWN, OK, recovery=[Compensate(), Retry()])
    odf = order(
        While(lambda record: "amount" not in record, [ask, WaitFor("paid"), outside.task("Pack", undo=[OK])]), ship
    )
    odf.send_message("paid", {"amount": 5}, reference="A")
    odf.run_until_idle(DAY)
    assert (ends(odf)[0], len(outside.of("undo Pack"))) == (ending, 1)


def test_two_branches_each_see_the_message_that_they_took(order, outside):
    odf = order(Parallel([WaitFor("paid"), outside.task("Book")], [WaitFor("paid"), outside.task("Note")]))
    for amount in (1, 2):
        odf.send_message("paid", {"amount": amount}, reference="A")
    odf.run_until_idle()
    assert (amounts(outside), amounts(outside, "Note")) == ([("A", 1)], [("A", 2)])


BOOK = script("book", "context.booked.push(amount)") + flows("got book")
HANDLERS = {
    "boundary": boundary("got", "open", on("message", "paid"), interrupts=False) + BOOK,
    "event sub-process": element(
        "subProcess", "payments", element("startEvent", "got", on("message", "paid"), isInterrupting="false"), BOOK,
        triggeredByEvent="true",
    ),
}  # fmt: skip


@pytest.mark.parametrize("handler", HANDLERS)
def test_each_of_a_burst_of_messages_is_seen_by_its_own_bpmn_branch(rig, handler):
    rig.load(PAID, process(element("userTask", "open"), flows("start open"), HANDLERS[handler]))
    rig.run({"id": "A", "booked": []}, key="id")
    for amount in (10, 20, 30, 20):
        rig.odf.send_message("paid", {"amount": amount}, reference="A", key=str(amount))
    assert sorted(rig.work().variables["booked"]) == [10, 20, 30]


def test_two_parallel_user_tasks_each_decide_their_own_branch(rig):
    def branch(name):
        gateway = element("exclusiveGateway", f"{name}_ok", default=f"{name}_ok-{name}_no")
        ways = when(f"{name}_ok", f"{name}_yes", "approved"), flows(f"fork {name} {name}_ok {name}_no")
        return element("userTask", name), gateway, *ways, notes(f"{name}_yes", f"{name}_no")

    rig.load(process(element("parallelGateway", "fork"), flows("start fork"), *branch("legal"), *branch("tax"))).run()
    for task in rig.odf.tasks():
        rig.odf.complete(task.id, {"approved": task.step == "tax"})
    rig.work()
    assert sorted(rig.log) == ["legal_no", "tax_yes"]
