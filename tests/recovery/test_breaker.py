import pytest

from odf.core import BusinessError, Process, StepTimeout, UsageError
from odf.recovery import CircuitBreaker, Fallback, Retry


def down_until(outside, seconds):
    back = outside.clock.time() + seconds

    def call(record):
        if outside.clock.time() < back:
            raise ConnectionError("down")

    return call


def rows(count):
    return [{"n": n} for n in range(count)]


def state(odf):
    return odf.status().breakers["bank"].state


@pytest.mark.slow
@pytest.mark.parametrize("recovery", [(Retry(), CircuitBreaker("bank")), (CircuitBreaker("bank"), Retry())])
def test_an_outage_of_an_hour_costs_ten_failures_and_the_probes_and_no_record(begin, outside, recovery):
    began = outside.clock.time()
    odf = begin(outside.task("Call", down_until(outside, 3600), recovery=recovery), rows=rows(10_000))
    odf.run_until_idle(3500)
    status = odf.status()
    assert (status.open_errors, status.breakers["bank"].waiting, state(odf)) == (0, 10_000, "OPEN")

    odf.run_until_idle(600)
    during = [time - began for time in outside.of("Call", "time") if time < began + 3600]
    assert during == [0] * 10 + list(range(300, 3600, 300))
    assert (odf.status().transactions, state(odf), outside.alerts) == (
        {"COMPLETED": 10_000},
        "CLOSED",
        ["breaker_opened"],
    )
    assert len(outside.calls) == 10_000 + 21


def test_it_closes_after_three_probes_and_survives_restarts(begin, outside, clock):
    task = outside.task("Call", OSError(), recovery=(CircuitBreaker("bank"),))
    begin(task, rows=rows(10)).run_until_idle()
    outside.does["Call"], states = None, []
    for wait in (299, 1, 0, 0, 0):
        clock.advance(wait)
        states.append(state(odf := begin(task, rows=rows(1 - bool(wait)))))
        odf.run_until_idle()
    assert [*states, state(odf)] == ["OPEN", "HALF_OPEN", "HALF_OPEN", "HALF_OPEN", "HALF_OPEN", "CLOSED"]


def test_only_system_failures_in_a_row_count(begin, outside):
    def call(record):
        if record["n"] != 2:
            raise BusinessError("NO") if record["n"] > 4 else OSError()

    odf = begin(outside.task("Call", call, recovery=(CircuitBreaker("bank", failures=3),)), rows=rows(12))
    odf.run_until_idle()
    assert (len(outside.calls), state(odf), odf.status().breakers["bank"].failures) == (12, "CLOSED", 2)


def test_while_open_records_take_the_fallback_and_a_probe_tries_the_service(begin, outside, clock):
    task = outside.task(
        "Call", OSError(), recovery=(CircuitBreaker("bank", 2), Fallback(outside.task("Backup"), on=OSError))
    )
    begin(task, rows=rows(50)).run_until_idle()
    clock.advance(300)
    odf = begin(task, rows=rows(50))
    odf.run_until_idle()
    assert (outside.names.count("Call"), odf.status().transactions) == (3, {"COMPLETED": 100})


@pytest.mark.parametrize("max_wait", [0, 100])
def test_after_max_wait_a_record_fails_without_a_call(begin, outside, max_wait):
    began = outside.clock.time()
    odf = begin(outside.task("Call", OSError(), recovery=(CircuitBreaker("bank", 1, max_wait=max_wait),)), rows=rows(3))
    odf.run_until_idle(200)
    late = [(error.code, error.time.timestamp() - began) for error in odf.errors()[1:]]
    assert (len(outside.calls), late) == (1, [("CIRCUIT_BREAKER_OPEN", max_wait)] * 2)


def test_probes_use_no_attempts(begin, outside):
    attempts = []
    down = down_until(outside, 3000)
    task = outside.task(
        "Call", lambda r: attempts.append(r.attempt) or down(r), recovery=(Retry(1), CircuitBreaker("bank", 1))
    )
    odf = begin(task)
    odf.run_until_idle(4000)
    assert (attempts, odf.records()[0].state) == ([1] + [2] * 10, "completed")


def test_a_record_that_always_fails_cannot_keep_the_breaker_open(begin, outside):
    down = down_until(outside, 3000)
    task = outside.task("Call", lambda r: down(r) or {"x": 1 / r["n"]}, recovery=(Retry(2), CircuitBreaker("bank", 3)))
    odf = begin(task, rows=rows(6))
    odf.run_until_idle(7200)
    assert odf.status().transactions == {"COMPLETED": 5, "FAILED": 1}


def test_processes_share_a_breaker_and_an_operator_can_open_and_close_it(start, outside):
    task = outside.task("Call", recovery=(CircuitBreaker("bank"),))
    odf = start(Process("a", [task]), Process("b", [task]))
    odf.open_breaker("bank", by="ops")
    odf.submit("a", rows(300))
    odf.submit("b", rows(300))
    odf.run_until_idle(7200)
    assert (outside.calls, state(odf), {wait.waits_for for wait in odf.waits()}) == ([], "OPEN", {"breaker"})

    odf.close_breaker("bank", by="ops")
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 600}
    assert [event.kind for event in odf.events(audit=True) if event.by == "ops"] == [
        "operator.close_breaker",
        "operator.open_breaker",
    ]
    with pytest.raises(UsageError, match="did you mean 'bank'"):
        odf.open_breaker("banks")


def test_the_next_record_probes_if_the_one_woken_for_it_is_aborted(begin, outside, clock):
    odf = begin(
        outside.task("Call", down_until(outside, 10), recovery=(Retry(), CircuitBreaker("bank", 1))), rows=rows(4)
    )
    odf.run_until_idle(10)
    clock.advance(300)
    odf.run_until_idle(queues=["elsewhere"])
    [woken] = odf.records(state="ready")
    odf.abort(woken.id)
    odf.run_until_idle(5)
    assert odf.status().transactions == {"COMPLETED": 3, "ABORTED": 1}


@pytest.mark.parametrize(("on", "served"), [(None, [1]), ("TIMEOUT", [0, 1])])
def test_an_open_breaker_sends_a_record_that_timed_out_to_the_fallback_only_if_it_names_that(
    begin, outside, on, served
):
    recovery = (Retry(), CircuitBreaker("bank", failures=1, max_wait=60), Fallback(outside.task("Other"), on=on))
    odf = begin(outside.task("Pay", StepTimeout("stopped"), recovery=recovery), rows=rows(2))
    odf.run_until_idle(100)
    assert sorted(record["n"] for record in outside.of("Other", "data")) == served
    assert [(error.code, "unknown" in error.message) for error in odf.errors()] == (
        [] if on else [("CIRCUIT_BREAKER_OPEN", True)]
    )
