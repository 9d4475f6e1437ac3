from datetime import timedelta
from decimal import Decimal

import pytest
from bots import join, split, throw

from odf.core import BusinessError, SingleResult, Step, StepTimeout, UsageError
from odf.recovery import CachedResult, Compensate, Escalate, Fallback, Retry


class CachedRates(CachedResult):
    key = "currency"


def test_each_fallback_is_tried_in_turn_with_its_own_recovery_and_key(begin, outside):
    second = outside.task("Second", OSError(), recovery=(Retry(1),))
    third = outside.task("Third", lambda record: {"rate": 3, "attempt": record.attempt})
    odf = begin(outside.task("First", OSError(), recovery=(Retry(2), Fallback(second, third))), outside.task("Next"))
    odf.run_until_idle(600)

    assert outside.names == ["First"] * 3 + ["Second"] * 2 + ["Third", "Next"]
    assert len({call[3] for call in outside.calls}) == 4
    assert odf.records()[0].variables == {"rate": 3, "attempt": 1, "_sys_served_by": "Third"}


def test_when_all_fail_the_next_rung_applies_and_a_retry_starts_at_the_first(begin, outside):
    backup = outside.task("Backup", OSError("backup down"))
    odf = begin(outside.task("First", OSError(), recovery=(Fallback(backup), Escalate())))
    odf.run_until_idle()
    assert [(error.step, error.message) for error in odf.errors()] == [("First", "backup down")]
    assert outside.alerts == ["recovery_exhausted"]

    outside.does["First"] = {"rate": 1}
    odf.complete(odf.tasks()[0].id, {"decision": "RETRY"})
    odf.run_until_idle()
    assert (outside.names, odf.records()[0].variables) == (["First", "Backup", "First"], {"rate": 1})


@pytest.mark.parametrize("module", ["persisting", "multi-process"])
def test_a_failure_of_nested_fallbacks_reaches_the_module_at_the_original_step(begin, outside, module):
    inner = outside.task("Inner", OSError())
    backup = outside.task("Backup", OSError(), recovery=(Fallback(inner),))
    odf = begin(
        outside.task("First", OSError(), recovery=(Fallback(backup, outside.task("Last", KeyError())),)), module=module
    )
    odf.run_until_idle()
    assert outside.names == ["First", "Backup", "Inner", "Last"]
    assert [(error.step, error.code) for error in odf.errors()] == [("First", "KeyError")]


@pytest.mark.parametrize(
    ("error", "on", "served"),
    [
        (BusinessError("NO"), None, False),
        (BusinessError("NO"), "NO", True),
        (StepTimeout("t"), None, False),
        (StepTimeout("t"), "TIMEOUT", True),
    ],
)
def test_business_errors_and_unknown_outcomes_fall_back_only_if_named(begin, outside, error, on, served):
    begin(outside.task("First", error, recovery=(Fallback(outside.task("Backup"), on=on),))).run_until_idle()
    assert ("Backup" in outside.names) is served


def test_the_fallback_that_served_is_the_one_undone(begin, outside):
    backup = outside.task("Backup", {"id": 2}, undo=True)
    first = outside.task("First", OSError(), undo=True, recovery=(Fallback(backup),))
    begin(first, outside.task("Pay", OSError(), recovery=(Compensate(),))).run_until_idle()
    assert outside.names == ["First", "Backup", "Pay", "undo Backup"]


def test_the_cache_serves_the_last_good_result_by_key_as_recent_then_stale(begin, outside, clock):
    task = outside.task("Rates", {"rate": Decimal("1.10")}, recovery=(Fallback(CachedRates),))
    begin(task, rows=[{"currency": "EUR", "n": 0}]).run_until_idle()
    outside.does["Rates"] = OSError()

    clock.advance(timedelta(hours=23))
    begin(task, rows=[{"currency": "EUR", "n": 1}, {"currency": "NOK"}]).run_until_idle()
    clock.advance(timedelta(hours=1))
    odf = begin(task, rows=[{"currency": "EUR", "n": 2}])
    odf.run_until_idle()

    _, recent, _, stale = (record.variables for record in odf.records())
    assert recent == {
        "currency": "EUR",
        "n": 1,
        "rate": Decimal("1.10"),
        "_sys_served_by": "CachedRates",
        "_sys_freshness": "RECENT",
    }
    assert stale["_sys_freshness"] == "STALE"
    assert [(error.code, error.input) for error in odf.errors()] == [("NO_DATA_AVAILABLE", {"currency": "NOK"})]


def test_without_a_key_the_cache_serves_only_the_same_input(begin, outside):
    task = outside.task("Price", lambda record: {"price": record["sku"]}, recovery=(Fallback(CachedResult),))
    begin(task, rows=[{"sku": 1}]).run_until_idle()
    outside.does["Price"] = OSError()
    odf = begin(task, rows=[{"sku": 1}, {"sku": 2}])
    odf.run_until_idle()
    assert [record.state for record in odf.records()] == ["completed", "completed", "failed"]


@pytest.mark.parametrize("output", [dict, SingleResult])
def test_the_cache_never_hands_one_record_s_data_to_another(begin, outside, output):
    task = outside.task("Rates", lambda record: output({**record, "rate": 2}), recovery=(Fallback(CachedRates),))
    begin(task, rows=[{"currency": "EUR", "payee": "first"}]).run_until_idle()
    outside.does["Rates"] = OSError()
    odf = begin(task, rows=[{"currency": "EUR", "payee": "second"}])
    odf.run_until_idle()
    assert [(one.variables["payee"], one.variables["rate"]) for one in odf.records()] == [("first", 2), ("second", 2)]


def test_the_cache_serves_no_record_that_lacks_its_key(begin, outside):
    task = outside.task("Rates", {"rate": 2}, recovery=(Fallback(CachedRates),))
    begin(task, rows=[{"Currency": "EUR"}]).run_until_idle()
    outside.does["Rates"] = OSError()
    odf = begin(task, rows=[{"Currency": "JPY"}])
    odf.run_until_idle()
    assert "the record has no 'currency', the key of CachedRates" in odf.errors()[0].message


def test_a_fallback_added_by_a_redeploy_serves_records_that_were_in_flight(begin, outside):
    first = outside.task("First", OSError())
    begin(first).run_until_idle()
    odf = begin(Step(first, recovery=(Fallback(outside.task("Backup")),)), rows=[])
    odf.retry(all=True)
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 1}


def test_a_fallback_that_a_redeploy_puts_in_place_of_a_retry_is_tried(begin, outside):
    begin(outside.task("Call", OSError(), recovery=(Retry(),))).run_until_idle(10)
    odf = begin(outside.task("Call", OSError(), recovery=(Fallback(outside.task("Backup")),)), rows=())
    odf.run_until_idle(60)
    assert odf.records()[0].variables == {"_sys_served_by": "Backup"}


def test_no_fallback_turns_a_failed_split_into_an_empty_one(begin, outside):
    recovery = (Fallback(outside.task("Backup")),)
    with pytest.raises(UsageError, match="task Split: a Fallback can't make a split's children"):
        begin(split([], recovery=recovery), join([]))

    odf = begin(split(lambda record: throw(OSError())), join([]), recovery=recovery)
    odf.run_until_idle()
    assert (outside.names, [error.step for error in odf.errors()]) == ([], ["Split"])
