from datetime import timedelta
from itertools import pairwise

import pytest

from odf.core import BusinessError, OdfFrameworkException, Step, TaskError
from odf.recovery import Retry, Rung, TryAgain


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


def test_the_default_waits_double_from_two_seconds_with_jitter_and_end_in_the_module(begin, outside):
    odf = begin(outside.task("Call", OSError("down"), recovery=(Retry(),)))
    odf.run_until_idle(3600)

    waits = gaps(outside.of("Call", "time"))
    assert [int(wait) for wait in waits] == [2, 4, 8, 16, 32]
    assert all(0 <= wait % 1 <= 0.5 for wait in waits)
    assert len({round(wait % 1, 5) for wait in waits}) > 1
    assert len(set(outside.of("Call", "key"))) == 1
    assert [(error.code, error.attempts) for error in odf.errors()] == [("OSError", 6)]
    assert outside.alerts == ["recovery_exhausted"]


def test_a_retry_that_succeeds_leaves_no_error_and_no_alert(begin, outside):
    odf = begin(outside.task("Call", lambda record: {"n": 1 / (record.attempt > 2)}, recovery=(Retry(),)))
    odf.run_until_idle()
    assert [(wait.waits_for, wait.count) for wait in odf.waits()] == [("retry", 1)]
    odf.run_until_idle(3600)

    assert [record.state for record in odf.records()] == ["completed"]
    assert (odf.errors(), outside.alerts) == ([], [])


def test_the_count_and_the_wait_survive_a_restart_after_every_attempt(begin, outside):
    task = outside.task("Call", OSError(), recovery=(Retry(3, timedelta(seconds=10), max_delay=25),))
    odf = begin(task)
    for _ in range(12):
        odf.run_until_idle(9)
        odf.close()
        odf = begin(task, rows=[])
        if waits := odf.waits():
            outside.clock.skip_to(waits[0].due.timestamp() - 1)

    assert [int(wait) for wait in gaps(outside.of("Call", "time"))] == [10, 20, 25]
    assert odf.errors()[0].attempts == 4


def test_retry_after_is_waited_in_full(begin, outside):
    begin(outside.task("Call", TaskError("BUSY", retry_after=90), recovery=(Retry(1, max_delay=5),))).run_until_idle(
        600
    )
    assert [int(wait) for wait in gaps(outside.of("Call", "time"))] == [90]


@pytest.mark.parametrize(
    ("error", "on", "calls"),
    [
        (BusinessError("BAD"), None, 1),
        (BusinessError("BAD"), "BAD", 3),
        (TaskError("GONE", retryable=False), None, 1),
        (ConnectionResetError(), OSError, 3),
        (ValueError(), (OSError, "TIMEOUT"), 1),
        (ValueError(), "ValueError", 3),
    ],
)
def test_on_chooses_by_class_or_code_and_business_errors_must_be_named(begin, outside, error, on, calls):
    begin(outside.task("Call", error, recovery=(Retry(2, on=on),))).run_until_idle(600)
    assert len(outside.calls) == calls


def test_an_output_that_cannot_be_stored_is_not_retried(begin, outside):
    odf = begin(outside.task("Call", {"x": object()}, recovery=(Retry(),)))
    odf.run_until_idle(600)
    assert (len(outside.calls), len(odf.errors())) == (1, 1)


@pytest.mark.parametrize(
    ("own", "step", "calls", "source"), [(None, None, 6, "process"), (2, None, 3, "task"), (2, 1, 2, "step")]
)
def test_the_nearest_declaration_wins_and_the_history_says_which(begin, outside, own, step, calls, source):
    task = outside.task("Call", OSError(), recovery=own and (Retry(own),))
    odf = begin(Step(task, recovery=step and (Retry(step),)), recovery=(Retry(5),))
    odf.run_until_idle(3600)

    tried = [event.detail for event in odf.show(odf.errors()[0]).history if event.kind == "recovery.tried"]
    assert len(outside.calls) == calls
    assert [one["source"] for one in tried] == [source] * (calls - 1)


def test_an_override_sees_every_attempt_and_comes_before_recovery(begin, outside):
    seen = []

    def handle_exception(self, logic, error):
        seen.append(self.record.attempt)
        return {"gave_up": True} if len(seen) == 3 else logic.handle_exception(error, self)

    odf = begin(outside.task("Call", OSError(), recovery=(Retry(),), handle_exception=handle_exception))
    odf.run_until_idle(3600)
    assert (seen, odf.records()[0].variables) == ([1, 2, 3], {"gave_up": True})


def test_an_operators_retry_gets_the_retries_anew_and_corrected_data_a_new_key(begin, outside):
    odf = begin(outside.task("Call", OSError(), recovery=(Retry(1),)))
    odf.run_until_idle(600)
    odf.retry(all=True)
    odf.run_until_idle(600)
    odf.retry(all=True, set={"host": "b"})
    odf.run_until_idle(600)

    keys = outside.of("Call", "key")
    assert outside.of("Call", "data") == [{}] * 4 + [{"host": "b"}] * 2
    assert (len(set(keys[:4])), len(set(keys))) == (1, 2)


def test_fail_fast_stops_only_when_recovery_is_used_up(begin, outside):
    odf = begin(outside.task("Call", OSError("down"), recovery=(Retry(2),)), module="fail-fast")
    odf.run_until_idle(3)
    with pytest.raises(OdfFrameworkException, match="down"):
        odf.run_until_idle(600)
    assert (len(outside.calls), outside.alerts) == (3, ["recovery_exhausted", "process_stopped"])


def test_a_user_can_write_a_rung(begin, outside):
    class TwiceThenZero(Rung):
        def decide(self, failure, used):
            return TryAgain(60) if used < 2 else {"rate": 0, "because": failure.code}

    odf = begin(outside.task("Call", OSError(), recovery=(TwiceThenZero(),)))
    odf.run_until_idle(600)
    assert gaps(outside.of("Call", "time")) == [60, 60]
    assert odf.records()[0].variables == {"rate": 0, "because": "OSError"}


@pytest.mark.slow
def test_a_thousand_failures_of_one_cause_are_one_group_and_one_alert_and_one_command_clears_them(begin, outside):
    def call(record):
        if (n := record["n"]) == 7:
            raise KeyError("currency")
        raise OSError(f"order {n} for 'user{n % 9 * 'x'}' timed out after {n / 7} s (id 3fa{n})")

    odf = begin(outside.task("Call", call, recovery=(Retry(1, on=OSError),)), rows=[{"n": n} for n in range(1001)])
    odf.run_until_idle(600)
    outage, other = odf.error_groups()
    assert (outage.count, other.count, outside.alerts) == (1000, 1, ["recovery_exhausted"])

    outside.does["Call"] = None
    assert odf.retry(group=outage.group[:6]) == 1000
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 1000, "FAILED": 1}
