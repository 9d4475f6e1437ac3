import threading

import pytest
from bots import join, rows, split, throw
from loguru import logger

from odf.core import BotTask, BusinessError, ErrorEntity, MultipleResults, SingleResult, UsageError
from odf.recovery import Compensate, Escalate, Fallback, Handle, Retry
from odf.transaction import JoinTask, LogAndForgetBehavior, SplitTask


def trip(outside, *recovery, hotel_undo=True):
    return (
        outside.task("Flight", {"id": "F"}, undo=True),
        outside.task("Hotel", SingleResult({"id": "H"}), undo=hotel_undo),
        outside.task("Pay", BusinessError("DECLINED"), undo=True, recovery=recovery),
    )


def test_finished_steps_are_undone_newest_first_with_their_own_results(begin, outside):
    odf = begin(*trip(outside, Compensate()))
    odf.run_until_idle()
    assert [call[:2] for call in outside.calls[3:]] == [("undo Hotel", {"id": "H"}), ("undo Flight", {"id": "F"})]
    assert len({call[3] for call in outside.calls}) == 5
    assert [(error.step, error.code, error.type, error.attempts) for error in odf.errors()] == [
        ("Pay", "DECLINED", "BUSINESS", 1)
    ]


def test_after_an_undo_skip_is_refused_and_retry_starts_at_the_first_undone_step_with_new_keys(begin, outside):
    odf = begin(outside.task("Check"), *trip(outside, Compensate()), rows=[{"card": "old"}])
    odf.run_until_idle()
    with pytest.raises(UsageError, match="undone"):
        odf.skip(odf.errors()[0].id)

    outside.does["Pay"] = None
    odf.retry(all=True, set={"card": "new"})
    odf.run_until_idle()
    assert outside.names[6:] == ["Flight", "Hotel", "Pay"]
    assert outside.of("Flight", "data") == [{"card": "old"}, {"card": "new"}]
    assert len(set(outside.of("Hotel", "key"))) == 2
    assert odf.status().transactions == {"COMPLETED": 1}


def test_a_retry_after_compensate_starts_over_and_is_still_counted(begin, outside):
    odf = begin(*trip(outside, Compensate(), Retry(2, on="DECLINED")))
    odf.run_until_idle(3600)
    assert outside.names == ["Flight", "Hotel", "Pay", "undo Hotel", "undo Flight"] * 3
    assert len(odf.errors()) == 1


def test_an_undo_that_fails_says_so_at_once(begin, outside):
    odf, lines = begin(*trip(outside, Compensate(), hotel_undo=lambda record: throw(OSError("hotel down")))), []
    sink = logger.add(lambda line: lines.append(line.record["message"]), level="WARNING")
    odf.run_until_idle(0)
    logger.remove(sink)
    assert lines == ["Undoing 'Hotel' failed with OSError: hotel down"]


def test_a_failed_undo_is_retried_then_is_an_open_error_and_undoing_resumes_after_it(begin, outside):
    broken = [OSError("hotel down")]

    def cancel(record):
        if broken:
            raise broken[0]

    odf = begin(*trip(outside, Compensate(), Handle(), hotel_undo=cancel))
    odf.run_until_idle(3600)
    [error] = odf.errors()
    assert outside.names[3:] == ["undo Hotel"] * 6
    assert (error.task.endswith("Hotel.compensate"), odf.records()[0].state, outside.alerts) == (
        True,
        "failed",
        ["undo_failed"],
    )

    broken.clear()
    odf.retry(error.id)
    odf.run_until_idle()
    assert outside.names[9:] == ["undo Hotel", "undo Flight"]
    assert len(set(outside.of("undo Hotel", "key"))) == 1
    assert odf.status().transactions == {"ABORTED": 1}


def test_handle_runs_its_steps_with_the_error_and_then_aborts(begin, outside):
    class Tell(BotTask):
        def __init__(self, error: ErrorEntity):
            self.error = error

        def run(self):
            outside.calls.append((f"tell {self.error.code} at {self.error.step}",))

    odf = begin(
        *trip(outside, Compensate(on="DECLINED"), Handle(Tell, on="DECLINED"), Escalate()), outside.task("Never")
    )
    odf.run_until_idle()
    assert outside.names[3:] == ["undo Hotel", "undo Flight", "tell DECLINED at Pay"]
    assert ([record.state for record in odf.records()], odf.errors(), odf.tasks()) == (["aborted"], [], [])
    assert [error.resolution for error in odf.errors(include_closed=True)] == ["handled"]


@pytest.mark.parametrize("how", ["operator", "cancel", "handle", "forget"])
def test_every_kind_of_abort_undoes_first(begin, outside, how):
    flight, hotel, pay = trip(outside, *{"cancel": [Escalate()], "handle": [Handle()]}.get(how, []))
    if how == "forget":
        pay.handle_exception = lambda self, logic, error: odf.get(LogAndForgetBehavior).abort_transaction()
    odf = begin(flight, hotel, pay)
    odf.run_until_idle()
    for task in odf.tasks():
        odf.complete(task.id, {"decision": "CANCEL"})
    odf.abort(all=True)
    odf.run_until_idle()
    assert outside.names[3:] == ["undo Hotel", "undo Flight"]
    assert ([record.state for record in odf.records()], odf.status().transactions) == (["aborted"], {"ABORTED": 1})


def test_a_parent_undoes_its_childrens_steps_and_starts_again_at_the_split(begin, outside):
    class Split(SplitTask):
        def split(self):
            return [{"n": 1}, {"n": 2}]

    class Join(JoinTask):
        def join(self, children):
            return {"joined": len(children)}

    odf = begin(
        Split, outside.task("Seat", dict, undo=True), Join, outside.task("Pay", OSError(), recovery=(Compensate(),))
    )
    odf.run_until_idle()
    assert outside.of("undo Seat", "data") == [{"n": 2}, {"n": 1}]
    outside.does["Pay"] = None
    odf.retry(all=True)
    odf.run_until_idle()
    assert outside.names[5:] == ["Seat", "Seat", "Pay"]
    assert odf.records()[0].variables == {"joined": 2}


def test_two_records_undo_at_once_and_each_goes_on_after_its_own_undo_only(begin, outside):
    quick_done = threading.Event()

    def cancel(record):
        assert not record["slow"] or quick_done.wait(60)

    def tell(record):
        outside.calls.append((f"told {record['slow']}",))
        quick_done.set()

    pay = outside.task("Pay", OSError(), recovery=(Compensate(), Handle(outside.task("Tell", tell))))
    odf = begin(outside.task("Hotel", undo=cancel), pay, rows=[{"slow": True}, {"slow": False}], concurrency=2)
    odf.run_until_idle()
    assert [name for name in outside.names if name.startswith("told")] == ["told False", "told True"]
    assert odf.status().transactions == {"ABORTED": 2}


@pytest.mark.parametrize("undoer", ["step", "first fallback"])
def test_no_fallback_carries_on_a_record_whose_steps_were_undone(begin, outside, undoer):
    first, other = outside.task("First", OSError(), recovery=(Compensate(),)), outside.task("Other")
    recovery = (Compensate(), Fallback(other)) if undoer == "step" else (Fallback(first, other),)
    odf = begin(outside.task("Hotel", undo=True), outside.task("Pay", OSError(), recovery=recovery))
    odf.run_until_idle()
    assert (outside.names[-1], [error.step for error in odf.errors()]) == ("undo Hotel", ["Pay"])


@pytest.mark.parametrize("ending", [SingleResult(), MultipleResults([])])
def test_a_handler_that_ends_the_record_still_aborts_it(begin, outside, ending):
    odf = begin(*trip(outside, Handle(outside.task("Tell", ending), outside.task("Never"))))
    odf.run_until_idle()
    assert outside.names[3:] == ["Tell", "undo Hotel", "undo Flight"]
    assert (odf.status().transactions, odf.records()[0].state) == ({"ABORTED": 1}, "aborted")


@pytest.mark.parametrize("independent", [False, True])
def test_a_join_sees_the_error_of_a_child_that_was_handled(begin, outside, independent):
    pay = outside.task("Pay", lambda row: throw(OSError("no")) if row["n"] == 2 else None, recovery=(Handle(),))
    odf = begin(split(rows(1, 2, 3), independent=independent), pay, join(seen := []))
    odf.run_until_idle()
    assert [[error.message for error in child.errors] for child in seen[0]] == [[], ["no"], []]
