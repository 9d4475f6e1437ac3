"""BankLingo's five patterns: its own fragments, with the flows that they leave out, and the example use case."""

import json
import re
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import bpmn_patterns
import pytest
from bpmn_models import SHARED, boundary, element, flows, needs_shared, on, script, timer, when
from lxml import etree

from odf.core import BusinessError, TaskError


def fragment(number, *missing):
    [guide] = (SHARED / "seeds").glob("000_*.txt")
    part = re.split(r"^Pattern \d: .*$", guide.read_text("utf-8"), flags=re.M)[number]
    xml = part[part.index("<bpmn:") : part.rindex(">", 0, part.index("\nUse Cases")) + 1]
    xml = re.sub(r"</?bpmn:process\b.*?>", "", xml)
    xml = xml.replace("<bpmn:script>", "<bpmn:script><![CDATA[").replace("</bpmn:script>", "]]></bpmn:script>")
    return element("process", "p", xml, *missing)


def commands(rig, **outcomes):
    """Each logs its call, then raises, calls or returns what it is given."""

    def command(name, outcome):
        def call(arguments):
            rig.log.append((name, rig.clock.time(), arguments))
            if isinstance(outcome, Exception):
                raise outcome
            return outcome(arguments) if callable(outcome) else outcome

        return call

    rig.commands |= {name: command(name, outcome) for name, outcome in outcomes.items()}


def called(rig):
    return [name for name, _, _ in rig.log]


RETRY = flows(
    "start CallExternalAPI end",
    "RetryableError CalculateRetry WaitBeforeRetry",
    "RetriesExhausted HandlePermanentFailure end2",
)


@needs_shared
def test_retries_wait_twice_as_long_each_time_and_then_alert(either):
    commands(either, CallPartnerAPICommand=TaskError("GATEWAY_TIMEOUT"), SendAlert=None)
    record = either.load(fragment(1, RETRY)).run(wait=600)
    times = [time for _, time, _ in either.log]
    assert called(either) == ["CallPartnerAPICommand"] * 6 + ["SendAlert"]
    assert [later - earlier for earlier, later in pairwise(times[:6])] == [2, 4, 8, 16, 32]
    assert either.log[-1][2]["context"]["errorCode"] == "API_RETRY_EXHAUSTED"
    assert (record.state, record.variables["apiCallFailed"]) == ("completed", True)
    assert "end" not in either.visited()


@needs_shared
def test_a_retry_that_succeeds_takes_the_normal_exit_once(either):
    def partner(context):
        if context.get("apiRetryCount", 0) < 2:
            raise TaskError("GATEWAY_TIMEOUT")
        return "fine"

    commands(either, CallPartnerAPICommand=partner, SendAlert=None)
    record = either.load(fragment(1, RETRY)).run(wait=600)
    assert (record.state, record.variables["apiResult"], either.visited().count("end")) == ("completed", "fine", 1)


@needs_shared
@pytest.mark.parametrize(
    ("primary", "fallback", "cache_hours", "expected"),
    [
        ("first", "second", None, {"serviceResult": "first"}),
        (OSError(), "second", None, {"serviceResult": "second", "primaryServiceFailed": True}),
        (OSError(), OSError(), 2, {"serviceResult": "kept", "dataFreshness": "RECENT"}),
        (OSError(), OSError(), 30, {"serviceResult": "kept", "dataFreshness": "STALE"}),
        (OSError(), OSError(), None, {"dataUnavailable": True}),
    ],
)
def test_the_cascade_serves_from_the_first_source_that_works(rig, primary, fallback, cache_hours, expected):
    commands(rig, PrimaryServiceCommand=primary, FallbackServiceCommand=fallback, SendCriticalAlert=None)
    missing = flows(
        "start PrimaryService end",
        "PrimaryFailed LogPrimaryFailure FallbackService end",
        "FallbackFailed LogFallbackFailure UseCachedData end",
        "CacheFailed HandleCompleteFailure end",
    )
    cache = cache_hours and {
        "cachedServiceData": "kept",
        "cacheTimestamp": rig.clock.now() - timedelta(hours=cache_hours),
    }
    record = rig.load(fragment(2, missing)).run(cache)
    assert record.state == "completed"
    assert expected.items() <= record.variables.items()
    assert ("SendCriticalAlert" in called(rig)) == ("dataUnavailable" in expected)


@needs_shared
def test_the_breaker_opens_after_ten_tries_again_after_five_minutes_and_closes_after_three(rig):
    def gateway(context):
        if called(rig).count("PaymentGatewayCommand") <= 10:
            raise TaskError("DOWN")

    commands(rig, PaymentGatewayCommand=gateway, SendAlert=None)
    missing = [
        flows("start CheckCircuitBreaker CallProtectedService HandleServiceSuccess closed end"),
        flows("ServiceFailed HandleServiceFailure", "rethrown CheckCircuitBreaker", "open rest CheckCircuitBreaker"),
        boundary("rethrown", "HandleServiceFailure", on("error")),
        boundary("open", "CheckCircuitBreaker", on("error")),
        element("intermediateCatchEvent", "rest", timer("PT61S")),
        element("exclusiveGateway", "closed", default="closed-end"),
        when("closed", "CheckCircuitBreaker", "context.circuit_PaymentGateway_state !== 'CLOSED'"),
    ]
    record = rig.load(fragment(3, *missing)).run(wait=3600)
    assert called(rig) == ["PaymentGatewayCommand"] * 10 + ["SendAlert"] + ["PaymentGatewayCommand"] * 3
    assert rig.log[11][1] - rig.log[9][1] == 305
    assert [context["circuit_PaymentGateway_state"] for _, _, context in rig.log[11:]] == ["HALF_OPEN"] * 3
    assert (record.state, record.variables["circuit_PaymentGateway_state"]) == ("completed", "CLOSED")


@needs_shared
@pytest.mark.parametrize(
    ("hotel", "payment", "undone"),
    [
        ({"reservationId": "H"}, "paid", []),
        (OSError(), "paid", ["F"]),
        ({"reservationId": "H"}, BusinessError("DECLINED"), ["F", "H"]),
    ],
)
def test_a_failed_booking_cancels_what_was_reserved(either, hotel, payment, undone):
    commands(either, ReserveFlightCommand={"reservationId": "F"}, ReserveHotelCommand=hotel, SendEmail=None)
    commands(either, ChargePaymentCommand=payment, CancelFlightReservation=None, CancelHotelReservation=None)
    missing = flows(
        "start ReserveFlight ReserveHotel ChargePayment end",
        "HotelReservationFailed CancelFlight end",
        "PaymentFailed CancelAllReservations end",
    )
    assert either.load(fragment(4, missing)).run().state == "completed"
    assert [arguments["reservationId"] for name, _, arguments in either.log if name.startswith("Cancel")] == undone


@needs_shared
@pytest.mark.parametrize(
    ("decision", "calls", "last"),
    [("RETRY", 2, "AutomatedProcessing"), ("SKIP", 1, "SkipAndContinue"), ("CANCEL", 1, "CancelProcess")],
)
def test_an_operator_decides(either, decision, calls, last):
    def process_data(context):
        if "operatorDecision" not in context:
            raise BusinessError("MISSING_DATA", "no account")

    commands(either, ProcessDataCommand=process_data)
    missing = [
        flows("start AutomatedProcessing", "ProcessingError AnalyzeError NeedsManualReview"),
        flows("CreateManualTask OperatorDecision"),
        script("SkipAndContinue", ";"),
        script("CancelProcess", ";"),
    ]
    either.load(fragment(5, *missing)).run({"amount": 12})
    [task] = either.odf.tasks()
    assert (task.teams, task.priority, task.data["processData"]) == (["Operations", "Support"], "HIGH", {"amount": 12})
    assert "Error Code: MISSING_DATA\nError Message: no account\nError Category: DATA_QUALITY" in task.description

    record = either.answer("CreateManualTask", {"decision": decision, "userId": "forged"}, by="ops")
    assert (record.state, record.variables["reviewedBy"]) == ("completed", "ops")
    assert (len(either.log), either.visited()[-1]) == (calls, last)


@pytest.mark.slow
def test_one_command_shows_every_outcome_of_the_example(tmp_path):
    command = [sys.executable, "-m", "odf.cli", "-u", "bpmn_patterns", "demo", "--json"]
    shown = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert [row["outcome"] for row in shown] == [
        "waited 2, 4 s, then was accepted",
        "waited 2, 4, 8, 16, 32 s, then raised the alert",
        "1.0842 from primary",
        "1.084 from backup",
        "1.08 from cache RECENT",
        "1.07 from cache STALE",
        "no rate; raised the alert",
        "OPEN after 10 failures",
        "HALF_OPEN after 5 minutes",
        "CLOSED after 3 successes",
        "booked",
        "cancelled flight",
        "cancelled hotel, then flight",
        "posted",
        "skipped",
        "cancelled",
    ]


def test_the_example_has_coordinates_for_every_element():
    files = list(Path(bpmn_patterns.__file__).parent.glob("*.bpmn"))
    assert len(files) == 5
    for root in (etree.parse(file).getroot() for file in files):
        assert set(root.xpath("*[local-name()='process']/*/@id")) == set(root.xpath("*/*/*/@bpmnElement"))
