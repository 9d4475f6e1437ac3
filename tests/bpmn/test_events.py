"""Timers, conditions, messages and signals."""

from datetime import timedelta

import pytest
from bpmn_models import boundary, condition, element, flows, notes, on, process, script, timer
from click.testing import CliRunner

from odf.cli import main
from odf.core import UsageError

PAID = element("message", "m", name="paid")
WAITS = process(element("receiveTask", "wait", messageRef="m"), notes("after"), flows("wait after"))


@pytest.mark.parametrize(
    ("definition", "after"),
    [
        (timer("\n PT1H30M\n"), timedelta(minutes=90)),
        (timer("P1M"), timedelta(days=31)),
        (timer("PT${minutes * 2}M"), timedelta(minutes=6)),
        (timer("2030-01-02T01:00:00+01:00", "timeDate"), timedelta(days=1)),
        (timer("2001-01-01T00:00:00Z", "timeDate"), timedelta()),
        (timer("${due}", "timeDate"), timedelta(hours=5)),
        (timer("R3/PT10S", "timeCycle"), timedelta(seconds=10)),
    ],
)
def test_a_timer_waits(rig, definition, after):
    began = rig.clock.now()
    rig.load(process(element("intermediateCatchEvent", "t", definition)))
    assert rig.run({"minutes": 3, "due": began + timedelta(hours=5)}, wait=10**7).ended == began + after


def test_a_timer_whose_expression_gives_no_time_is_an_error(rig):
    rig.load(process(element("intermediateCatchEvent", "t", timer("PT${context.unset}S")))).run()
    assert "'PTundefinedS' is not a timeDuration" in rig.odf.errors()[0].message


def test_a_timer_start_event_starts_records_and_missed_times_make_one(rig):
    rig.load(process(element("startEvent", "tick", timer("R5/PT1H", "timeCycle")), notes("work"), flows("tick work")))
    rig.work(wait=2 * 3600)
    assert len(rig.log) == 2
    rig.clock.advance(2.5 * 3600)
    rig.open().work()
    assert len(rig.log) == 3
    rig.open().work(wait=10**6)
    assert [record.state for record in rig.odf.records()] == ["completed"] * 4


def test_a_condition_is_looked_at_again_when_another_branch_changes_a_variable(either):
    wait = element("intermediateCatchEvent", "until", condition("${stock > 2}"))
    paths = flows("fork until ship", "fork count recount")
    tasks = notes("ship"), element("userTask", "count"), element("userTask", "recount")
    either.load(process(element("parallelGateway", "fork"), wait, *tasks, paths)).run()
    either.answer("count", {"stock": 1})
    assert either.log == []
    assert (either.answer("recount", {"stock": 3}).state, either.log) == ("completed", ["ship"])


def test_a_non_interrupting_condition_fires_each_time_that_it_turns_true(either):
    steps = [script(f"s{at}", f"level = {level}") for at, level in enumerate([9, 8, 1, 7, 0])]
    sub = element("subProcess", "sub", *steps, flows("s0 s1 s2 s3 s4"))
    high = boundary("high", "sub", condition("level > 5"), interrupts=False)
    assert either.load(process(sub, high, notes("alarm"), flows("high alarm"))).run().state == "completed"
    assert either.log == ["alarm", "alarm"]


def test_a_message_finds_its_record_by_reference(rig):
    odf = rig.load(PAID, WAITS).odf
    a, b, c = odf.submit("p", [{"order": name} for name in "ABC"], reference="order")
    assert odf.send_message("paid", {"amount": 5}, reference="B") == [b]
    assert odf.send_message("paid") == [a]
    rig.work()
    assert [(one.state, one.variables.get("amount")) for one in odf.records()] == [
        ("completed", None),
        ("completed", 5),
        ("waiting", None),
    ]
    with pytest.raises(UsageError, match="no record with the reference 'B' waits"):
        odf.send_message("paid", reference="B")
    with pytest.raises(UsageError, match="did you mean 'paid'"):
        odf.send_message("payed")
    assert odf.show(c).record.positions[0].waits_for == "message"


def test_a_message_that_comes_early_is_kept(either):
    model = process(element("userTask", "ask"), element("receiveTask", "wait", messageRef="m"), flows("ask wait"))
    either.load(PAID, model).run({"order": "A"}, reference="order")
    assert either.odf.send_message("paid", {"n": 1}, reference="A") == [either.id]
    either.odf.send_message("paid", {"n": 2}, reference="A")
    record = either.answer("ask")
    assert (record.state, record.variables["n"]) == ("completed", 1)
    assert "alert.message_unread" in [event.kind for event in either.odf.events()]


def test_a_message_starts_a_record_with_its_reference(rig):
    odf = rig.load(
        PAID, process(element("startEvent", "on", on("message", "m")), script("s", "n += 1"), flows("on s"))
    ).odf
    [rig.id] = odf.send_message("paid", {"n": 1}, reference="A")
    record = rig.work()
    assert (record.state, record.reference, record.variables) == ("completed", "A", {"n": 2})


@pytest.mark.parametrize(
    "first",
    [
        element("receiveTask", "on", messageRef="m", instantiate="true"),
        element("eventBasedGateway", "g", instantiate="true")
        + element("receiveTask", "on", messageRef="m")
        + flows("g on"),
    ],
    ids=["task", "gateway"],
)
def test_a_receive_task_or_a_gateway_can_start_its_process(rig, first):
    [rig.id] = rig.load(PAID, process(first, notes("after"), flows("on after"))).odf.send_message("paid")
    assert (rig.work().state, rig.log) == ("completed", ["after"])


def test_a_thrown_message_carries_its_transactions_reference(rig):
    odf = rig.load(PAID, WAITS, process(element("endEvent", "tell", on("message", "m")), id="bank")).odf
    odf.submit("p", [{"order": "A"}, {"order": "B"}], reference="order")
    rig.run({"order": "B"}, "bank", reference="order")
    assert [record.state for record in odf.records("p")] == ["waiting", "completed"]


def test_a_signal_reaches_every_record_once(rig):
    remind = boundary("remind", "ask", on("signal", "s"), interrupts=False)
    rig.load(
        element("signal", "s", name="close"),
        process(element("userTask", "ask"), remind, notes("told"), flows("remind told")),
    )
    assert rig.odf.send_signal("close") == []
    ids = rig.odf.submit("p", [{}] * 3)
    assert rig.odf.send_signal("close", {"day": 1}) == rig.odf.send_signal("close") == list(ids)
    rig.work()
    assert (rig.log, len(rig.tasks)) == (["told"] * 6, 3)


def test_the_first_event_after_an_event_based_gateway_wins(either):
    events = element("receiveTask", "pay", messageRef="m"), element("intermediateCatchEvent", "late", timer("P1D"))
    paths = flows("g pay ship", "g late remind")
    either.load(PAID, process(element("eventBasedGateway", "g"), *events, notes("ship", "remind"), paths)).run()
    either.odf.send_message("paid")
    assert (either.work(wait=10**6).state, either.log) == ("completed", ["ship"])
    assert (either.run(wait=10**6).state, either.log) == ("completed", ["ship", "remind"])
    with pytest.raises(UsageError, match="no record waits"):
        either.odf.send_message("paid")


def test_a_message_interrupts_the_whole_process_through_an_event_sub_process(either):
    handler = element("startEvent", "on", on("message", "m")), script("s", "doCmd('note', why)"), flows("on s")
    either.load(
        PAID, process(element("userTask", "ask"), element("subProcess", "h", *handler, triggeredByEvent="true"))
    )
    either.run()
    either.odf.send_message("paid", {"why": "settled"})
    assert (either.work().state, either.log, either.tasks) == ("completed", ["settled"], [])


@pytest.mark.parametrize(
    ("name", "variables", "reference"),
    [("paid\0", {}, None), ("paid", {"a": object()}, None), ("paid", [], None), ("paid", {}, " ")],
)
def test_a_bad_message_is_refused(rig, name, variables, reference):
    rig.load(PAID, WAITS).run()
    with pytest.raises(UsageError):
        rig.odf.send_message(name, variables, reference=reference)
    assert rig.work().state == "waiting"


def test_the_command_line_sends_messages_and_signals(rig, database):
    waits = element("receiveTask", "wait", messageRef="m"), element("intermediateCatchEvent", "go", on("signal", "s"))
    rig.load(PAID, element("signal", "s", name="go"), process(*waits, flows("wait go"))).run(
        {"order": "A"}, reference="order"
    )

    def odf(*arguments):
        defines = [f"-D{key}={value}" for key, value in database.items()]
        return CliRunner().invoke(main, ["-u", str(rig.folder), *defines, *arguments])

    assert odf("message", "paid", "--reference", "Z").exit_code == 2
    assert odf("message", "paid", "n=5", "--reference", "A").stdout == f"Sent 'paid' to the record {rig.id[:8]}.\n"
    assert odf("signal", "go", "who=all").stdout == "Sent 'go' to 1 record.\n"
    assert (rig.record.state, rig.record.variables) == ("completed", {"order": "A", "n": 5, "who": "all"})
