"""The five recovery patterns, on the example's own files, straight through and with a restart after every step."""

import shutil
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import bpmn_patterns
import pytest

from odf.core import BusinessError, TaskError


def load(rig, pattern, **outcomes):
    """Each command logs its call, and gives or raises its outcomes in turn. The last one stays."""

    def command(name, turns):
        def call(arguments):
            outcome = turns[min(called(rig).count(name), len(turns) - 1)]
            rig.log.append((name, rig.clock.time(), arguments))
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        return call

    rig.commands |= {name: command(name, turns) for name, turns in outcomes.items()}
    shutil.copy(Path(bpmn_patterns.__file__).with_name(f"{pattern}.bpmn"), rig.folder)
    rig.open()
    return lambda wait=0, **variables: rig.run(variables, pattern, wait)


def called(rig):
    return [name for name, _, _ in rig.log]


def gaps(rig):
    return [later - earlier for (_, earlier, _), (_, later, _) in pairwise(rig.log)]


def test_retries_wait_twice_as_long_each_time_and_then_alert(either):
    run = load(either, "retry_with_backoff", CallPartner=[TaskError("GATEWAY_TIMEOUT")], SendAlert=[None])
    assert run(wait=600).state == "completed"
    assert called(either) == ["CallPartner"] * 6 + ["SendAlert"]
    assert all(-0.001 < gap - wait < 0.501 for gap, wait in zip(gaps(either), [2, 4, 8, 16, 32, 0], strict=True))
    assert either.log[-1][2]["message"] == "the partner timed out on all 6 calls"
    assert "Answered" not in either.visited()


def test_a_retry_that_succeeds_takes_the_normal_exit_once(either):
    run = load(
        either, "retry_with_backoff", CallPartner=[*[TaskError("GATEWAY_TIMEOUT")] * 2, "fine"], SendAlert=[None]
    )
    record = run(wait=600)
    assert (record.state, record.variables["reply"], either.visited().count("Answered")) == ("completed", "fine", 1)


def test_an_error_that_the_pattern_does_not_name_is_not_retried(rig):
    record = load(rig, "retry_with_backoff", CallPartner=[TaskError("FORBIDDEN")], SendAlert=[None])(wait=600)
    assert (record.state, called(rig), rig.odf.errors()[0].code) == ("failed", ["CallPartner"], "FORBIDDEN")


@pytest.mark.parametrize(
    ("primary", "backup", "hours", "quote"),
    [
        ("first", "second", 2, "first"),
        (OSError(), "second", 2, "second"),
        (OSError(), OSError(), 23, {"rate": 2, "source": "cache", "freshness": "RECENT"}),
        (OSError(), OSError(), 25, {"rate": 2, "source": "cache", "freshness": "STALE"}),
        (OSError(), OSError(), None, None),
    ],
)
def test_the_cascade_serves_from_the_first_source_that_works(either, primary, backup, hours, quote):
    run = load(either, "fallback_cascade", PrimaryRate=[primary], BackupRate=[backup], SendAlert=[None])
    record = run(cached=hours and {"rate": 2, "at": either.clock.now() - timedelta(hours=hours)})
    assert (record.state, record.variables.get("quote")) == ("completed", quote)
    assert called(either) == ["PrimaryRate", *["BackupRate"] * (quote != "first"), *["SendAlert"] * (quote is None)]


@pytest.mark.parametrize("failed_probes", [0, 1])
def test_the_breaker_opens_after_ten_probes_after_five_minutes_and_closes_after_three(rig, failed_probes):
    payments = [TaskError("DOWN")] * (10 + failed_probes) + ["paid"]
    record = load(rig, "circuit_breaker", SendPayment=payments, SendAlert=[None])(wait=3600, payments=4)
    opening = ["SendPayment"] * 10 + ["SendAlert"] + ["SendPayment", "SendAlert"] * failed_probes
    assert called(rig) == opening + ["SendPayment"] * 4
    assert [gap for gap in gaps(rig) if gap] == [300] * (1 + failed_probes)
    assert [context["circuit"]["state"] for _, _, context in rig.log[-4:]] == ["HALF_OPEN"] * 3 + ["CLOSED"]
    assert record.state == "completed"


@pytest.mark.parametrize(
    ("hotel", "charge", "undone"),
    [
        ({"reservation": "H"}, "paid", []),
        (OSError("no rooms"), "paid", ["F"]),
        ({"reservation": "H"}, BusinessError("DECLINED", "no funds"), ["H", "F"]),
    ],
)
def test_a_failed_booking_cancels_what_was_reserved_and_tells_the_customer(either, hotel, charge, undone):
    outcomes = {"ReserveFlight": [{"reservation": "F"}], "ReserveHotel": [hotel], "ChargeCard": [charge]}
    run = load(either, "compensation", **outcomes, CancelReservation=[None], SendEmail=[None])
    assert run(email="customer@example.invalid").state == "completed"
    assert [given["reservation"] for name, _, given in either.log if name == "CancelReservation"] == undone
    failures = [f"We could not book: {one}" for one in (hotel, charge) if isinstance(one, Exception)]
    assert [given["text"] for name, _, given in either.log if name == "SendEmail"] == failures


@pytest.mark.parametrize(
    ("decision", "accounts", "end"),
    [("RETRY", [None, "4400"], "Posted"), ("SKIP", [None], "Skipped"), ("CANCEL", [None], "Cancelled")],
)
def test_an_operator_decides(either, decision, accounts, end):
    load(either, "manual_review", PostInvoice=[BusinessError("MISSING_DATA", "it has no account"), None])(invoice="I-7")
    [task] = either.odf.tasks()
    assert (task.teams, task.priority) == (["Operations", "Support"], "HIGH")
    assert task.data["error"]["errorCode"] == "MISSING_DATA"
    assert "Invoice I-7 was not posted: it has no account." in task.description

    record = either.answer("Review", {"decision": decision, "account": "4400", "userId": "forged"}, by="ops")
    assert (record.state, record.variables["review"]["by"], either.visited()[-1]) == ("completed", "ops", end)
    assert [context.get("account") for _, _, context in either.log] == accounts
