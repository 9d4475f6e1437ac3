"""A day at the terminal: run, look, and act on what is left."""

import getpass
import json
import re

import pytest


def states(odf):
    return [record["state"] for record in odf.json("records")]


def words(result):
    return " ".join(result.stdout.split())


def test_run_finishes_the_work_and_sums_it_up(odf):
    odf.submit("orders", {"quantity": 1}, {"quantity": 2})
    assert "Nobody serves the queue 'default', with 2 steps ready: odf run" in odf("status").stdout
    first = words(odf("run"))
    assert first.startswith("Finished 2 records in ")
    assert "orders 0 0 0 0 2 0" in first
    assert "Transactions: 2 COMPLETED" in first
    assert odf("run").stdout.startswith("Finished 0 records")


def test_a_stopped_process_exits_with_1_until_it_is_resumed(odf):
    odf.defines += ["-D", "errorHandlingModule=fail-fast"]
    odf.submit("orders", {"fail": "no paper"})
    said = odf("run", exit=1).stdout
    assert "orders is stopped: Exception was thrown inside ODF task 'bakery.Check': no paper" in said
    assert "odf resume orders" in said
    (odf.folder / "fixed").touch()
    assert odf("resume").stdout == "Resumed orders.\nTo go on: odf run\n"
    odf("run")
    assert states(odf) == ["completed"]


def test_an_open_error_exits_with_3(odf):
    odf.submit("orders", {"quantity": 0})
    assert "1 open error: odf errors" in odf("run", exit=3).stdout
    assert odf.json("run", exit=3)["open_errors"] == 1


def test_a_retry_beyond_the_wait_exits_with_3_and_says_when(odf):
    odf.submit("patient", {"fail": "busy"})
    assert re.search(r"1 patient/Check a retry \d{4}-", words(odf("run", exit=3)))


def test_waiting_for_a_person_or_a_time_exits_with_0(odf):
    odf.submit("review", {})
    odf.submit("orders", {}, options=["--not-before", "2h"])
    waits = odf.json("run")["waits"]
    assert [(one["step"], one["waits_for"]) for one in waits] == [("Check", "timer"), ("Approve", "person")]


def test_run_stays_for_what_is_due_within_the_wait(odf):
    odf.submit("orders", {}, options=["--not-before", "0.3s"])
    odf("run")
    assert states(odf) == ["completed"]


def test_work_on_a_queue_that_nobody_serves_is_reported(odf):
    odf.submit("desktop", {})
    assert "Nobody serves the queue 'windows', with 1 step ready: odf serve --queue windows" in odf("run").stdout
    odf.submit("orders", {})
    said = odf("run", "--queue", "windows", "--slots", 1).stdout
    assert re.findall(r"Nobody serves the queue '(\w+)'", said) == ["default"]
    assert states(odf) == ["completed", "ready"]


def test_a_stranded_transaction_is_reported_and_listed(odf):
    [id] = odf.submit("park", {})
    assert "1 stranded transaction" in odf("run").stdout
    assert f"{id[:8]} PARKED" in words(odf("records", "--stranded"))


def test_a_paused_process_starts_nothing(odf):
    odf.submit("orders", {})
    assert odf("pause", "orders").stdout == "orders is paused.\n"
    assert "orders is paused: paused by " in odf("run").stdout
    assert states(odf) == ["ready"]
    assert odf.json("resume", "orders")["orders"]["state"] == "running"
    assert odf("resume").stdout.startswith("Nothing was paused")


@pytest.fixture
def failed(odf):
    ids = odf.submit("orders", {"fail": "order 1 is lost"}, {"fail": "order 2 is lost"}, {"quantity": 0})
    odf("run", exit=3)
    return ids


def test_errors_are_grouped_for_people_and_listed_for_programs(odf, failed):
    grouped, listed = odf("errors").stdout, odf.json("errors")
    assert grouped.index("2 system errors at orders/Check: ValueError") < grouped.index("1 business error at")
    assert [error["record"] for error in listed] == failed
    one_group = odf("errors", "--group", listed[0]["group"][:6]).stdout
    assert [error["id"][:8] in one_group for error in listed] == [True, True, False]
    assert odf("errors", "review").stdout == "No open errors.\n"


def test_a_process_s_errors_are_listed_though_another_shares_their_cause(odf):
    odf.extend("\n@hookimpl\ndef odf_processes(): return [Process('one', [Check]), Process('two', [Check])]")
    for process in ("one", "two"):
        odf.submit(process, {"quantity": 0})
        odf("run", exit=3)
    assert odf("errors", "one").stdout.startswith("1 business error at one/Check")


def test_actions_take_an_id_prefix_a_group_or_all(odf, failed):
    errors = odf.json("errors")
    assert odf.json("retry", errors[2]["id"][:6], "--set", "quantity=3", "--set", "zip=01234") == {"count": 1}
    assert odf("skip", failed[0][:6].upper()).stdout.startswith("Skipped the failed step of 1 record.")
    assert odf.json("abort", "--group", errors[1]["group"]) == {"count": 1}
    assert odf.json("retry", "--all") == {"count": 0}
    odf("run")
    records = odf.json("records")
    assert [record["state"] for record in records] == ["completed", "aborted", "completed"]
    assert records[2]["variables"] == {"quantity": 3, "zip": "01234", "checked": True, "booked": True}
    assert [error["resolution"] for error in odf.json("errors", "--closed")] == ["skipped", "aborted", "retried"]
    assert "already closed: retried by " in odf.refuses("retry", errors[2]["id"])


TYPED = """
from datetime import date


class Fill(BotTask):
    def run(self):
        lines = [{"price": Decimal("1.10"), "weight": 0.5}]
        return {"account": "4117", "due": date(2030, 1, 1), "price": Decimal("1.10"), "rate": 0.5, "lines": lines}


class Tell(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        if not (HERE / "fixed").exists():
            raise ValueError
        return {"seen": {name: repr(value) for name, value in self.order.items()}}


@hookimpl
def odf_processes():
    from odf.recovery import Escalate

    return [Process("typed", [Fill, Step(Tell, recovery=[Escalate()])])]
"""


@pytest.fixture
def typed(odf):
    odf.extend(TYPED)
    [id] = odf.submit("typed", {"n": 1, "empty": None})
    odf("run")
    (odf.folder / "fixed").touch()
    return id


def seen(odf):
    odf("run")
    return odf.json("records")[0]["variables"]["seen"]


@pytest.mark.parametrize(
    ("pair", "value"),
    [
        ("account=4711", "'4711'"),
        ("account=true", "'true'"),
        ("account:=4711", "4711"),
        ("due=2030-02-01", "datetime.date(2030, 2, 1)"),
        ("due=", "None"),
        ("price=12", "Decimal('12')"),
        ("rate=0.25", "0.25"),
        ("n=2", "2"),
        ("n=2.50", "Decimal('2.50')"),
        ("n:=EUR", "'EUR'"),
        ("empty=7", "7"),
        ('lines=[{"price": "2.20", "weight": 1.5}]', "[{'price': Decimal('2.20'), 'weight': 1.5}]"),
    ],
)
def test_a_corrected_variable_keeps_its_type(odf, typed, pair, value):
    odf("retry", typed, "--set", pair)
    assert seen(odf)[re.split("[:=]", pair)[0]] == value


@pytest.mark.parametrize("pair", ["due=01.02.2030", "price=12,50", "n=two", "lines=3"])
def test_a_correction_that_does_not_fit_is_refused(odf, typed, pair):
    assert "KEY:=JSON" in odf.refuses("retry", "--all", "--set", pair)
    assert len(odf.json("errors")) == 1


def test_an_escalation_s_corrections_keep_their_types(odf, typed):
    assert "'due' holds a date" in odf.refuses("complete", typed, "decision=RETRY", 'data={"due": "soon"}')
    odf("complete", typed, "decision=RETRY", 'data={"due": "2030-02-01", "price": 2, "rate": 0.25}')
    got = seen(odf)
    assert (got["due"], got["price"], got["rate"]) == ("datetime.date(2030, 2, 1)", "Decimal('2')", "0.25")


def test_a_reference_stands_for_its_transaction(odf):
    rows = [{"no": no, "quantity": 0} for no in ("7", "A-1", "twice", "twice")]
    ids = odf.submit("orders", *rows, options=["--reference", "no"])
    odf("run", exit=3)
    assert odf.json("show", "7")["record"]["id"] == ids[0]
    assert "Check failed again" in odf("replay", "A-1", exit=1).stdout
    assert ids[3][:8] in odf.refuses("abort", "twice")
    odf("abort", "A-1")
    assert states(odf) == ["failed", "aborted", "failed", "failed"]


def test_a_reference_is_never_taken_for_the_start_of_another_record_s_id(odf):
    [other] = odf.submit("orders", {})
    odf.submit("orders", {"no": other[:4]}, {"no": other}, options=["--key", "no"])
    assert "give an id" in odf.refuses("abort", other[:4])
    odf("abort", other)
    assert states(odf) == ["aborted", "ready", "ready"]


def test_a_manual_task_is_answered_by_its_reference_and_never_another_s(odf):
    odf.submit("ask", {"no": 7}, options=["--key", "no"])
    [first] = odf.json("tasks")
    odf.submit("ask", {"no": first["id"][:4]}, options=["--key", "no"])
    assert "give an id" in odf.refuses("complete", first["id"][:4])
    assert odf.json("complete", "7")["id"] == first["id"]


def test_a_field_that_is_left_blank_erases_no_variable(odf):
    answered = {"_sys_answered_by": {"Approve": getpass.getuser()}}
    [id] = odf.submit("review", {"amount": 12.5, "note": "keep"})
    [other] = odf.submit("review", {})
    odf("complete", id, "verdict=YES", "note=new")
    odf("complete", other, "verdict=NO")
    assert [record["variables"] for record in odf.json("records")] == [
        {"amount": "12.5", "note": "new", "verdict": "YES", "lines": []} | answered,
        {"amount": None, "note": None, "verdict": "NO", "lines": []} | answered,
    ]


def test_a_status_is_found_in_any_letter_case(odf, failed):
    assert [record["id"] for record in odf.json("records", "--status", "failed")] == failed


def test_one_wrong_id_among_several_changes_nothing(odf, failed):
    odf.refuses("abort", failed[0], "ffffffff-ffff")
    assert states(odf) == ["failed"] * 3


def test_retry_moves_a_record_to_another_step(odf, failed):
    assert "did you mean 'Book'?" in odf.refuses("retry", failed[0], "--at", "Bok")
    odf("retry", "--all", "--at", "Book")
    odf("run")
    assert states(odf) == ["completed"] * 3


def test_recover_starts_a_new_transaction(odf, failed):
    odf("abort", "--all")
    (odf.folder / "fixed").touch()
    new = odf.json("recover", failed[0][:6])["transaction"]
    odf("run")
    assert [odf.json("show", id)["transaction"]["status"] for id in (failed[0], new)] == ["ABORTED", "COMPLETED"]


def test_show_tells_the_story_and_saves_an_attached_file(odf, failed):
    story = words(odf("show", failed[0][:6]))
    for part in ("State failed", "fail order 1 is lost", "error.opened", "raise ValueError", "proof.bin 6 bytes"):
        assert part in story
    [file] = odf.json("show", failed[0])["files"]
    odf("show", file["id"][:6], "--save", ".")
    assert (odf.folder / "proof.bin").read_bytes() == b"\x00proof"
    assert "exists" in odf.refuses("show", file["id"], "--save", "usecase.properties")


def test_complete_checks_the_form_and_takes_values_by_their_type(odf):
    [record] = odf.submit("review", {})
    odf("run")
    [task] = odf.json("tasks")
    assert f"odf complete {task['id'][:8]} verdict=YES|NO [note=...]" in odf("tasks").stdout
    assert odf("tasks", "--team", "Legal").stdout == "No open manual tasks.\n"
    assert "'verdict'" in odf.refuses("complete", task["id"][:6], "verdict=MAYBE")
    assert "no such field" in odf.refuses("complete", task["id"][:6], "verdict=YES", "noet=x")
    assert "twice" in odf.refuses("complete", task["id"][:6], "verdict=YES", "verdict=NO")
    odf("complete", task["id"][:6], "verdict=YES", "note=42", "amount=12.50", "lines=[1, 2]")
    assert "already completed" in odf.refuses("complete", task["id"], "verdict=NO")
    odf("run")
    variables = odf.json("show", record)["record"]["variables"]
    assert variables.pop("_sys_answered_by") == {"Approve": getpass.getuser()}
    assert variables == {"verdict": "YES", "note": "42", "amount": "12.50", "lines": [1, 2], "booked": True}


def test_without_a_form_values_are_json_or_text_and_the_records_id_will_do(odf):
    [record] = odf.submit("ask", {})
    odf("run")
    task = odf.json("complete", record[:6], "ok=true", "n=7", 'id="7"', "name=NaN", "sum=a=b", "none=")
    assert task["answer"] == {"ok": True, "n": 7, "id": "7", "name": "NaN", "sum": "a=b", "none": ""}


def test_lists_are_cut_for_people_and_whole_for_programs(odf):
    ids = odf.submit("orders", *[{"n": n} for n in range(620)], options=["--reference", "n"])
    assert [record["id"] for record in odf.json("records")] == ids
    assert [record["id"] for record in odf.json("records", "--newest-first", "--limit", 60)] == ids[:-61:-1]
    assert [record["id"] for record in odf.json("records", "--reference", 7)] == [ids[7]]
    assert odf.json("records", "--state", "FAILED") == []
    lines = odf("records").stdout.splitlines()
    assert (len(lines), lines[-1]) == (52, "There are more than these 50; see them with --limit.")


def test_a_records_text_stays_text_everywhere(odf):
    text = "[bold]{x}[/] \x1b[2J\x1b]0;title\x07\x9b\u202e\rZoë"
    [id] = odf.submit(
        "orders", {"fail": text, "say": f"{text}\n2030-01-01 00:00:00 ERROR forged"}, options=["--key", "fail"]
    )
    ran = odf("run", exit=3)
    for result in (ran, odf("records"), odf("errors"), odf("errors", "--closed"), odf("show", id)):
        assert "[bold]{x}[/] \\x1b[2J" in result.output
        assert not re.search("[\x1b\x07\x9b\u202e\r]", result.output)
    assert "\n2030" not in ran.stderr
    assert odf.json("errors")[0]["input"]["fail"] == text


def test_the_log_names_the_step_and_follows_its_settings(odf):
    ids = [odf.submit("orders", {"say": "hello {name}"})[0]]
    assert f" INFO    [orders/Check {ids[0][:8]}] hello {{name}}\n" in odf("run").stderr
    odf.submit("orders", {"say": "hello"}, options=["--reference", "say"])
    assert " [orders/Check hello] hello\n" in odf("run").stderr
    ids += odf.submit("orders", {"say": "hello", "id": "A"}, options=["--reference", "id"])
    line = json.loads(odf("run", "-D", "logFormat=JSON").stderr)
    assert (line.pop("time")[:2], line.pop("reference")) == ("20", "A")
    assert line == {"level": "INFO", "message": "hello", "process": "orders", "step": "Check", "transaction": ids[1]}
    odf.submit("orders", {"say": "hello"})
    assert odf("run", "-D", "logLevel=warn").stderr == ""


def test_the_log_holds_no_local_variable_and_no_secret(odf, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_TOKEN", "hunter2-hunter2")
    odf.extend("""
        from loguru import logger
        from odf.secrets import Secrets

        class Leak(BotTask):
            def __init__(self, secrets: Secrets):
                self.secrets = secrets

            def run(self):
                token, local = self.secrets.get("token"), "pri" + "vate"
                try:
                    raise ValueError(token if local else "")
                except ValueError:
                    logger.bind(token=token).exception("with {}", token)

        def odf_processes():
            return [Process("leak", [Leak])]
    """)
    for form in ("text", "json"):
        odf.submit("leak", {})
        log = odf("run", "-D", f"logFormat={form}").stderr
        assert "ValueError" in log
        assert "hunter2" not in log
        assert "private" not in log


def test_a_message_is_taken_once_by_its_key_and_late_records_are_counted_and_listed(odf):
    odf.extend("""
        @hookimpl
        def odf_processes():
            return [Process("dun", [WaitFor("paid"), WaitFor("paid")], due=lambda record: record["by"])]
    """)
    rows = {"id": "old", "by": "2020-01-31"}, {"id": "new", "by": "2999-01-31"}
    late, _ = odf.submit("dun", *rows, options=["--key", "id"])
    said = [odf("message", "paid", "amount=5", "--reference", "old", "--key", "bank-1").stdout for _ in range(2)]
    assert said[0] != said[1] and "before" in said[1]
    odf("run")
    assert "1 record late: odf records --late" in odf("status").stdout
    [record] = odf.json("records", "--late")
    assert (record["id"], record["step"], record["variables"]["amount"]) == (late, "Wait for paid#2", 5)
    assert odf.json("records", "--at-risk") == []
