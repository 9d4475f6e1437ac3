"""Law 4: a key names one effect, and an effect keeps its key."""

import pytest
from bots import Bot, join, rows, split
from bpmn_models import boundary, each, element, flows, on, process, script, service, timer, when
from laws.outside import (
    DAY,
    DECLINED,
    DOWN,
    LOST,
    OK,
    SendsBack,
    ends,
    errors,
    only,
    undone_by,
)

from odf.core import Call, ManualTask, MultipleResults, Process, Step, UsageError, While
from odf.engine import current_attempt
from odf.recovery import Compensate, Escalate, Handle, Retry


def test_equal_records_rows_children_and_places_each_have_a_key_of_their_own(begin, outside):
    pay, same = outside.task("Pay"), [{}, {}]
    begin(outside.task("Rows", MultipleResults(same)), split(same), pay, Step(pay, name="Again"), join([]), rows=same)
    assert len(set(outside.keys("Pay"))) == len(outside.of("Pay")) == 16


def test_an_input_has_new_keys_each_time_that_it_is_given_again_after_an_abort(start, outside):
    odf = start(Process("p", [outside.task("Book", undo=[OK]), ManualTask("Look")]))
    for _ in range(3):
        odf.submit("p", [{"id": "A"}], key="id")
        odf.run_until_idle()
        odf.abort(process="p")
        odf.run_until_idle()
    assert outside.keys("Book", "undo Book") == "abcdef"


def test_a_step_keeps_its_key_through_a_redeploy_that_adds_steps_before_it(begin, outside):
    pay = outside.task("Pay", LOST, OK)
    begin(pay).close()
    odf = begin(outside.task("Added"), pay, rows=[])
    odf.retry(all=True)
    odf.run_until_idle()
    assert (outside.log, outside.keys("Pay")) == (["Pay", "Pay"], "aa")


def test_a_step_keeps_its_key_when_its_worker_dies(staged, outside):
    odf = staged.begin(outside.task("Pay", staged.after(40), OK))
    staged.replace_workers(odf)
    staged.run(5)
    assert (outside.keys("Pay"), ends(odf), odf.errors(include_closed=True)) == ("aa", ["COMPLETED"], [])


def test_a_step_that_was_lost_and_then_removed_for_a_while_is_still_in_doubt(staged, outside):
    pay, ship = outside.task("Pay", staged.after(40), OK), outside.task("Ship")
    staged.begin(pay, ship)
    staged.replace_workers(staged.start(Process("p", [ship])))
    staged.run(60)
    odf = staged.start(Process("p", [pay, ship]))
    staged.replace_workers(odf)
    with pytest.raises(UsageError, match="odf settle"):
        odf.retry(staged.ids[0], set={"account": 2})
    odf.retry(staged.ids[0])
    staged.run(60)
    assert (outside.keys("Pay"), ends(odf)) == ("aa", ["COMPLETED"])


@pytest.mark.parametrize(("before", "keys"), [(OK, "aaa"), (DECLINED, "aab")])
def test_corrected_data_keeps_the_key_of_what_was_done_in_an_earlier_call(begin, outside, before, keys):
    called = Process("called", [outside.task("Mail", before, DECLINED, OK, recovery=[Compensate()])])
    ship = outside.task("Ship", *[DOWN] * (before is OK), OK, recovery=[Compensate()])
    odf = begin(outside.task("Reserve", undo=[OK]), Call("called"), ship, beside=[called])
    for corrected in (None, {"account": 2}):
        odf.retry(all=True, set=corrected)
        odf.run_until_idle(DAY)
    assert (outside.keys("Mail"), errors(odf)) == (keys, [])


def test_corrected_data_makes_a_new_effect_although_another_row_has_done_the_step(begin, outside):
    mail = outside.task("Mail", only(2, DECLINED), only(2, DECLINED), OK)
    check = outside.task("Check", DOWN, OK, base=SendsBack)
    odf = begin(check, outside.task("Rows", MultipleResults(rows(1, 2))), mail)
    odf.retry(all=True, set={"account": 2})
    odf.run_until_idle(DAY)
    assert (outside.keys("Mail"), errors(odf)) == ("abc", [])


def test_a_child_that_is_given_up_after_paying_leaves_the_next_turn_its_own_key(begin, outside):
    pay = outside.task("Pay", {"receipt": object()}, OK, recovery=[Handle()])
    count = outside.task("Count", lambda bot: {"turns": bot.data["turns"] + 1})
    begin(While(lambda data: data["turns"] < 2, [split([{}]), pay, join([]), count]), rows=[{"turns": 0}])
    assert outside.keys("Pay") == "ab"


def test_a_rerun_that_starts_its_loop_over_keeps_each_turns_key(begin, outside):
    check = outside.task("Check", OK, OK, DOWN, OK, base=SendsBack)
    pay = outside.task("Pay", lambda bot: {"turns": bot.data["turns"] + 1}, undo=[OK])
    odf = begin(While(lambda data: data["turns"] < 2, [pay, check]), rows=[{"turns": 0}])
    odf.rerun(odf.records()[0].id)
    odf.run_until_idle(DAY)
    assert ([call.data["turns"] for call in outside.of("Pay")], outside.keys("Pay")) == ([0, 1, 0, 0, 1], "abaab")


def test_corrected_data_makes_a_new_effect_whose_retries_share_its_key(begin, outside):
    odf = begin(outside.task("Pay", DECLINED, DOWN, OK, recovery=[Retry()]))
    odf.retry(all=True, set={"account": 2})
    odf.run_until_idle(DAY)
    assert outside.keys("Pay") == "abb"


def test_a_correction_keeps_its_key_through_a_start_over(begin, outside):
    odf = begin(outside.task("Pay", DECLINED, OK), outside.task("Ship", DOWN, OK))
    odf.retry(all=True, set={"account": 2})
    odf.run_until_idle()
    odf.retry(all=True, at="Pay")
    odf.run_until_idle()
    assert outside.keys("Pay") == "abb"


def test_each_undoing_has_a_key_of_its_own_which_its_retries_keep(begin, outside):
    begin(outside.task("Book", undo=[DOWN, OK]), outside.task("Ship", DOWN, recovery=[Compensate(), Retry(1)]))
    assert outside.keys("Book", "undo Book") == "abbcd"


def test_a_flow_that_leads_back_to_a_failed_step_keeps_its_key_until_it_succeeds(rig, outside):
    rig.commands["Pay"] = outside.task("Pay", LOST, DOWN, {"more": True}, LOST, {"more": False})
    parts = service("Pay", "Pay"), boundary("failed", "Pay", on("error")), when("again", "Pay", "more")
    gateway = element("exclusiveGateway", "again", default="again-end")
    record = rig.load(process(*parts, gateway, flows("start Pay again end", "failed Pay"))).run()
    assert (outside.keys("Pay"), record.state) == ("aaabb", "completed")


@pytest.mark.parametrize("kind", ["subProcess", "callActivity"])
def test_a_flow_that_leads_back_into_a_failed_activity_keeps_the_failed_steps_key(rig, outside, kind):
    rig.commands["Pay"] = outside.task("Pay", LOST, LOST, OK)
    inside = service("Pay", "Pay"), flows("start2 Pay end2")
    activity = element(kind, "try", *inside) if kind == "subProcess" else element(kind, "try", calledElement="q")
    called = [process(*inside, id="q")] * (kind == "callActivity")
    rig.load(process(activity, boundary("failed", "try", on("error")), flows("start try end", "failed try")), *called)
    assert (rig.run().state, outside.keys("Pay")) == ("completed", "aaa")


def test_a_flow_that_leads_back_to_a_failed_script_keeps_its_commands_keys(rig):
    keys = []

    def pay(arguments):
        keys.append(current_attempt().idempotency_key)
        if len(keys) == 2:
            raise LOST

    rig.commands["pay"] = pay
    pays = script("pays", "doCmd('pay', 1); doCmd('pay', 2)")
    rig.load(process(pays, boundary("failed", "pays", on("error")), flows("start pays end", "failed pays"))).run()
    assert [keys.index(key) for key in keys] == [0, 1, 0, 1]


PAY = service("Pay", "Pay")
WAIT = element("userTask", "wait")
THRICE = {
    "three flows": [PAY, *(element("task", id) for id in "abc"), flows("start a Pay", "start b Pay", "start c Pay")],
    "a timer's cycle": [
        PAY,
        WAIT,
        boundary("tick", "wait", timer("R3/PT1M", "timeCycle"), False),
        flows("start wait", "tick Pay"),
    ],
    "three calls": [*(element("callActivity", id, calledElement="pay") for id in "abc"), flows("start a b c")],
    "a call in a loop": [
        element("callActivity", "a", '<standardLoopCharacteristics loopMaximum="3"/>', calledElement="pay"),
        flows("start a"),
    ],
    "a call for each": [element("callActivity", "a", each("items"), calledElement="pay"), flows("start a")],
    "each in a loop": [
        element(
            "subProcess",
            "a",
            '<standardLoopCharacteristics loopMaximum="3"/>',
            service("Pay", "Pay", each("one")),
            flows("start2 Pay"),
        ),
        flows("start a"),
    ],
}


@pytest.mark.parametrize("way", THRICE)
def test_each_pass_of_a_step_is_an_effect_of_its_own(rig, outside, way):
    rig.commands["Pay"] = pay = outside.task("Pay", repeatable=False)
    rig.processes.append(Process("pay", [pay]))
    rig.load(process(*THRICE[way])).run({"items": [1, 1, 1], "one": [1]}, wait=DAY)
    assert (outside.keys("Pay"), errors(rig.odf)) == ("abc", [])


def test_children_that_are_split_in_a_loop_are_new_effects_in_each_turn(rig, outside):
    rig.processes.append(
        Process("pay", [split(rows(1), independent=True), outside.task("Pay", repeatable=False), join([])])
    )
    rig.load(process(*THRICE["a call in a loop"])).run()
    assert outside.keys("Pay") == "abc"


def test_a_compensation_handler_has_one_key_for_each_instance_that_it_undoes(rig, outside):
    rig.commands |= {"Book": outside.task("Book"), "Cancel": outside.task("Cancel", DOWN, OK, recovery=[Retry()])}
    parts = service("Book", "Book", each("items")), undone_by("Book", "Cancel")
    undo = element("intermediateThrowEvent", "undo", on("compensate"))
    rig.load(process(*parts, undo, flows("start Book undo end"))).run({"items": [1, 1]}, wait=DAY)
    assert outside.keys("Book", "Cancel") == "abccd"


@pytest.mark.parametrize(
    ("rungs", "base"),
    [([Retry()], Bot), ([Compensate(), Retry()], Bot), ([], SendsBack)],
    ids=["Retry", "Compensate", "send back"],
)
@pytest.mark.parametrize("fan_out", ["rows", "children"])
def test_each_row_has_its_own_retries(begin, outside, rungs, base, fan_out):
    steps = outside.task("Book", undo=[OK]), outside.task("Ship", DOWN, recovery=[*rungs, Escalate()], base=base)
    if fan_out == "rows":
        begin(outside.task("Rows", MultipleResults(rows(1, 2))), *steps)
    else:
        begin(split(rows(1, 2)), *steps, join([]))
    assert (outside.log.count("Ship 1"), outside.log.count("Ship 2"), set(outside.keys("Ship"))) == (6, 6, {"a", "b"})
