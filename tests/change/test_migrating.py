import pytest
from bots import join, split
from bpmn_models import boundary, element, flows, notes, process, script, timer
from laws.outside import DAY, OK, ends, errors

from odf.core import ManualTask, Parallel, Process, Sleep, Step, UsageError, WaitFor, Within


def test_waiting_records_get_a_new_step_and_those_past_it_are_counted(begin, outside):
    pay = outside.task("Pay", undo=[OK])
    old = begin(ManualTask("Approve"), pay, WaitFor("paid", timeout=9 * DAY), rows=[{"n": 1}, {"n": 2}])
    old.complete(old.tasks()[0].id)
    old.run_until_idle()
    due = old.records()[0].positions[0].due
    odf = begin(ManualTask("Approve"), outside.task("Screen"), pay, WaitFor("paid", timeout=DAY), rows=[])
    outlook = odf.check_live()["p"]
    assert (outlook.unchanged, outlook.missing, outlook.missed) == (1, 1, {"Screen": 1})
    preview = odf.migrate("p", dry_run=True)
    assert odf.check_live()["p"] == outlook
    done = odf.migrate("p", by="release")
    assert (done.count, done.passed, done.left) == (preview.count, preview.passed, {}) == (2, {"Screen": 1}, {})
    assert (odf.migrate("p").count, odf.check_live()["p"].current, odf.records()[0].positions[0].due) == (0, 2, due)
    assert [event.by for event in odf.events(audit=True, kind="operator.migrate")] == ["release"] * 2
    odf.complete(odf.tasks()[0].id)
    odf.abort(odf.records()[0].id)
    odf.run_until_idle()
    assert sorted(outside.log) == ["Pay 1", "Pay 2", "Screen 2", "undo Pay 1"]


def test_a_held_record_goes_on_with_the_command_that_its_error_names(begin, outside):
    begin(Sleep(2 * DAY), outside.task("Post"), outside.task("Gone"))
    odf = begin(Sleep(2 * DAY), outside.task("Book"), ManualTask("Look"), rows=[])
    assert odf.check_live()["p"].held_at == {"Gone": 1, "Post": 1}
    odf.run_until_idle(DAY * 3)
    assert odf.migrate("p").left == {"'Post' is gone; name its successor with --map": 1}
    for mapping, message in [({"Post": "Bok"}, "did you mean 'Book'"), ({"Pst": "Book"}, "did you mean 'Post'")]:
        with pytest.raises(UsageError, match=message):
            odf.migrate("p", mapping)
    with pytest.raises(UsageError, match="different kinds"):
        odf.migrate("p", {"Post": "Look"})
    odf.migrate("p", {"Post": "Book"})
    odf.run_until_idle()
    assert (outside.log, errors(odf), len(odf.tasks())) == (["Book"], [], 1)


def test_branches_and_children_move_whole_or_stay(begin, outside):
    def steps(look, inside=list):
        return split([{"n": 1}]), Parallel(inside([look]), [WaitFor("paid"), outside.task("Book")]), join([])

    begin(*steps(ManualTask("Look")))
    odf = begin(*steps(ManualTask("Look"), lambda inner: [Within(DAY, inner)]), rows=[])
    assert (odf.migrate("p").left, odf.migrate("p").count) == ({"'Look' is inside other steps or events now": 1}, 0)
    odf = begin(*steps(ManualTask("Review"), lambda inner: [*inner, Step(outside.task("Note"))]), rows=[])
    assert odf.migrate("p", {"Look": "Review"}).count == 2
    odf.complete(odf.tasks(step="Review")[0].id)
    odf.send_message("paid")
    odf.run_until_idle()
    assert (sorted(outside.log), ends(odf)) == (["Book 1", "Note 1"], ["COMPLETED"] * 2)


def test_a_running_step_is_left_and_migrates_afterwards(staged, outside):
    slow = outside.task("Slow", staged.after(50))
    staged.begin(slow, ManualTask("Look"))
    odf = staged.start(Process("p", [slow, ManualTask("Look"), outside.task("Screen")]))
    assert list(odf.migrate("p", patience=0).left.values()) == [1]
    staged.run(60)
    assert (odf.migrate("p").count, outside.log) == (1, ["Slow"])


def test_a_corrected_bpmn_file_reaches_a_failed_record(rig):
    def model(field):
        net = script("net", f"context.net = context.order.{field}.toFixed(2)")
        return process(element("userTask", "approve"), net, flows("start approve net"))

    rig.load(model("totl")).run({"order": {"total": 5}})
    rig.answer("approve")
    rig.load(model("total")).odf.migrate("p")
    rig.odf.retry(all=True)
    assert (rig.work().variables["net"], rig.tasks) == ("5.00", [])


def test_a_bpmn_record_keeps_its_timer_and_is_left_if_its_activity_has_got_events(rig):
    ask, late = (
        element("userTask", "ask"),
        (boundary("late", "ask", timer("PT1H")), notes("chase"), flows("late chase")),
    )
    rig.load(process(ask, flows("start ask"))).run()
    rig.load(process(ask, *late, flows("start ask"))).run()
    rig.clock.advance(1800)
    done = rig.load(process(ask, *late, notes("new"), flows("start ask", "chase new"))).odf.migrate("p")
    assert (done.count, list(done.left.values())) == (1, [1])
    rig.work(1800)
    assert rig.log == ["chase", "new"]


def test_no_record_is_moved_past_an_approval_or_before_a_payment_that_were_reordered(begin, outside):
    pay, wait, approve = outside.task("Pay"), WaitFor("paid"), ManualTask("Approve")
    begin(pay, wait, approve)
    assert begin(pay, approve, wait, rows=[]).migrate("p").left == {
        "'Approve' is no longer ahead of 'Wait for paid' now": 1
    }
    assert begin(wait, pay, approve, rows=[]).migrate("p").left == {"'Pay' is ahead of 'Wait for paid' now": 1}
