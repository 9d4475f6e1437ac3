"""What the console says is so: headlines, counts, previews and what it offers."""

import random
import re
from contextlib import suppress
from html import unescape

import pytest
import servers
from bots import Trail, join, rows, split, task, throw
from bpmn_models import Rig, each, element, flows, process, script
from console_site import Book, Ledger, text
from lxml import html

from odf.core import BusinessError, Call, ManualTask, MultipleResults, Parallel, Process, Step, When
from odf.core.tasks import ProcessStopped
from odf.recovery import CircuitBreaker, Compensate

PERSISTING = {"errorHandlingModule": "persisting"}


def headline(response):
    return text(response, "//h1")


def links(response, path="//main"):
    return {
        " ".join(one.text_content().split()): one.get("href")
        for one in html.fromstring(response.text).xpath(f"{path}//a")
    }


def listed(client, address):
    return len(client.page(address).xpath("//main//tr[td]"))


def confirm(client, address):
    """What the console says once the action has ended."""
    said = text(client.send_form(address))
    servers.wait_for(lambda: "<progress" not in client.get("/").text)
    return said + text(client.get("/"))


@pytest.fixture
def orders(serve, start):
    """Two orders of five and four lines, the last of which have failed after a step that has an undo."""
    trail = Trail("Ship 0")
    lines = split(lambda order: rows(*range(order["lines"]))[::-1])
    steps = [lines, trail.undoable("Reserve"), trail.step("Ship"), join([])]
    site = serve(start(Process("orders", steps, concurrency=1), **PERSISTING))
    site.parents = site.odf.submit("orders", [{"id": "SO-1", "lines": 5}, {"id": "SO-2", "lines": 4}], reference="id")
    site.odf.run_until_idle()
    return site


# The transaction's state


def test_an_aborted_transaction_reads_aborted_on_each_of_its_records(serve, start):
    site = serve(start("example_usecase"))
    site.odf.run_until_idle()
    [review] = site.odf.tasks()
    site.odf.complete(review.id, {"status": "ABORTED"})
    site.odf.run_until_idle()
    client, records = site.user(), site.odf.records(reference=review.reference)
    assert "completed" in {record.state for record in records}
    pages = [
        client.get("/search", params={"q": review.reference}),
        *(client.get(f"/records/{one.id}") for one in records),
    ]
    assert {headline(page) for page in pages} == {f"{review.reference} aborted"}
    pills = text(client.get("/records", params={"reference": review.reference}), "//td/span")
    assert ("aborted later" in pills, "completed" in pills) == (True, False)


@pytest.mark.parametrize(("last", "state"), [(ManualTask("Last"), "waiting"), (Step(Book, name="Last"), "failed")])
def test_a_search_opens_where_the_transaction_stands_after_a_call(serve, start, last, state):
    site = serve(start(Process("orders", [Call("notify"), last]), Process("notify", [task("Tell")]), **PERSISTING))
    site.fail()
    client = site.user()
    page = client.get("/search?q=SO-0")
    assert headline(page) == f"SO-0 {state}"
    assert html.fromstring(page.text).xpath(
        f"//g[contains(@class, 'box')][contains(@class, 'is-{state}')]/@data-step"
    ) == ["Last"]
    assert headline(client.get(f"/records/{site.odf.records('notify')[0].id}")) == f"SO-0 {state}"


def test_an_aborted_split_shows_each_lines_undo_and_the_parent_names_the_cause(orders):
    odf, client, parent = orders.odf, orders.user(name="ann"), orders.parents[0]
    assert headline(client.get("/search?q=SO-1")) == "SO-1 failed"
    error = odf.errors(reference="SO-1")[0]
    confirm(client, f"/errors/confirm?action=abort&id={error.id}")
    odf.run_until_idle()
    for line in [record for record in odf.records(reference="SO-1") if record.parent]:
        page = client.get(f"/records/{line.id}")
        assert (headline(page), text(page, "//*[@id='story']").count("Reserve undone")) == ("SO-1 aborted", 1)
        assert "Aborted by ann" in text(page, "//*[@id='ending']")
        assert html.fromstring(page.text).xpath("//g[contains(@class, 'is-undone')]/@data-step") == ["Reserve"]
    page = client.get(f"/records/{parent}")
    assert f"after ValueError at Ship in {error.record[:8]}" in text(page, "//*[@id='ending']")
    assert f"{error.record[:8]}: Ship aborted by ann" in text(page, "//*[@id='story']")
    assert "is-undone" not in page.text
    names = [
        " ".join(one.text_content().split()) for one in client.page("/records?reference=SO-1").xpath("//th[@scope]")
    ]
    assert (len(set(names)), sum("part" in name for name in names)) == (6, 5)


@pytest.mark.parametrize("independent", [False, True])
def test_a_line_tells_once_of_the_abort_that_ended_it_and_of_no_other(serve, start, independent):
    site = serve(start(Process("orders", [split(rows(1, 2), independent=independent), ManualTask("Look"), join([])])))
    site.fail()
    client, (first, second) = site.user(), [task.record for task in site.odf.tasks()]
    site.odf.abort(first, by="ann")
    told = [text(client.get(f"/records/{id}"), "//*[@id='story']").count("aborted by ann") for id in (first, second)]
    assert told == [1, 0 if independent else 1]


def test_a_long_story_shows_its_end_and_offers_the_rest(serve, start, monkeypatch):
    monkeypatch.setattr("odf_console.pages.records.MAX_LINES", 3)
    site = serve(start(Process("orders", [task(f"Step{n}") for n in range(5)])))
    [record], client = site.fail(), site.user()
    page = client.get(f"/records/{record}")
    assert re.findall(r"Step\d", text(page, "//*[@id='story']")) == ["Step3", "Step4"]
    assert "Step0" in text(client.get(links(page)["Show 4 earlier lines"]), "//*[@id='story']")


def test_a_recovered_transaction_is_linked_both_ways_and_not_offered_again(site):
    [old], client = site.fail(), site.user()
    site.odf.abort(old)
    new = client.send_form(f"/records/{old}", action=f"/records/{old}/recover")
    assert f"/records/{old}" in links(new, "//*[@id='head']").values()
    page = client.get(f"/records/{old}")
    assert (new.url.path in links(page, "//*[@id='head']").values(), "Recover" in text(page, "//button")) == (
        True,
        False,
    )


# Searching


def test_a_number_that_only_starts_an_id_opens_nothing(site):
    ids, client = site.odf.submit("notes", [{}] * 100)[:], site.user()
    id = next(one for one in ids if one[:4].isdigit() and sum(other[:4] == one[:4] for other in ids) == 1)
    page = client.get(f"/search?q={id[:4]}")
    assert ("No record matches" in text(page), f"/records/{id}" in links(page).values()) == (True, True)
    assert client.get(f"/search?q={id}").url.path == f"/records/{id}"


def test_a_reference_with_a_filter_that_it_fails_matches_nothing(site):
    [id], client = site.fail(), site.user()
    for reference in ("SO-0", id):
        assert "No record matches" in text(client.get(f"/records?reference={reference}&state=completed"))


# Counts and previews


def test_a_cause_in_two_processes_names_each_with_its_count(site):
    site.fail(40), site.fail(2, "refunds")
    client, [group] = site.user(), site.odf.error_groups()
    assert [(place.process, place.count) for place in group.places] == [("orders", 40), ("refunds", 2)]
    confirmations = [f"/errors/confirm?action={query}" for query in (f"abort&group={group.group}", "retry&all=true")]
    for address in ("/", "/errors", f"/errors/groups/{group.group}", *confirmations):
        assert re.search("40 at Book in orders,? ?2 at Book in refunds", text(client.get(address))), address
    done = site.program().post("/api/errors/abort", json={"group": group.group, "dry_run": True}).json()
    assert done["processes"] == {"orders": 40, "refunds": 2}


@pytest.mark.parametrize("way", ["group", "ids", "filters"])
def test_an_abort_of_lines_counts_their_families_before_and_after(orders, way):
    odf, client = orders.odf, orders.user()
    assert odf.count_errors() == 2
    if way == "filters":
        target, values = client.form(address := "/change?action=abort&state=failed")
        before, after = client.get(address), text(client.post(target, data=values | {"confirmed": "true"}))
    else:
        ids = "&".join(f"id={error.id}" for error in odf.errors())
        address = f"/errors/confirm?action=abort&{ids if way == 'ids' else f'group={odf.errors()[0].group}'}"
        before, after = client.get(address), confirm(client, address)
    servers.wait_for(lambda: not odf.count_errors())
    odf.run_until_idle()
    assert (headline(before), odf.count_transactions()) == ("Abort 11 records?", {"ABORTED": 11})
    assert "Began to abort 11 records" in after + text(client.get("/"))


def test_an_abort_of_one_row_counts_the_other_rows(serve, start):
    fan = task("Fan", lambda bot: MultipleResults(rows(1, 2, 3)))
    site = serve(start(Process("orders", [fan, Trail("Ship 3").step("Ship"), ManualTask("Look")]), **PERSISTING))
    site.fail()
    client, address = site.user(), f"/errors/confirm?action=abort&id={site.odf.errors()[0].id}"
    assert headline(client.get(address)) == "Abort 3 records?"
    assert "Aborted 3 records" in confirm(client, address)


@pytest.mark.parametrize("seed", range(6))
def test_a_confirmations_count_of_an_abort_is_the_aborts_own_in_any_family(start, seed):
    chance = random.Random(seed)
    check = task("Check", lambda bot: throw(OSError("down")) if bot.data["n"] == 3 or chance.random() < 0.2 else None)
    outer, inner = (split(rows(1, 2, 3), name, independent=chance.random() < 0.5) for name in ("Orders", "Lines"))
    steps = [outer, Call("inner"), join([], "Sum")]
    lines = Process("inner", [inner, check, When(lambda one: one["n"] > 1, [ManualTask("Look")]), join([])])
    odf = start(Process("p", steps, concurrency=1), lines, concurrency=1, **PERSISTING)
    odf.submit("p", [{}] * 2)
    odf.run_until_idle()
    assert odf.coverage(families=True).ending == odf.abort(all=True, dry_run=True).ending >= odf.count_errors() > 0
    for record in odf.records(state="waiting"):
        assert odf.family_size(record.id) == odf.abort(record.id, dry_run=True).ending


def assert_counts_equal_their_lists(client, address):
    counts = client.page(address).xpath("//*[@id='diagram' or @id='waits' or @id='tiles']//a")
    for link in counts:
        number = int(re.search(r"\d+", link.text_content())[0])
        assert listed(client, link.get("href")) == number, link.get("href")
    return len(counts)


def test_each_count_equals_its_list_with_parallel_branches(serve, start):
    steps = [
        Parallel(
            [Book, ManualTask("Sign")], [ManualTask("Look")], [When(lambda one: one["large"], [ManualTask("Audit")])]
        )
    ]
    site = serve(start(Process("orders", steps), **PERSISTING))
    site.fail(3, large=True), site.fail(2, large=False)
    site.odf.skip(site.odf.errors()[0].id)
    site.odf.retry(site.odf.errors()[0].id)
    assert assert_counts_equal_their_lists(site.user(), "/processes/orders") > 12


@pytest.mark.parametrize("sequential", [False, True])
def test_each_count_equals_its_list_with_several_instances(serve, start, clock, tmp_path, sequential):
    check = script("Check", "if (item == 0) throw BpmnError('BAD')", each("items", sequential=sequential))
    sign = element("userTask", "Sign", each("items", sequential=sequential))
    rig = Rig(tmp_path / "rig", start, clock).load(process(check, sign, flows("start Check Sign end")))
    for items in ([1, 2, 3], [1, 2], [0, 0, 1]):
        rig.run({"items": items})
    assert rig.odf.steps("p")["Sign"] == {"waiting": 2}
    assert assert_counts_equal_their_lists(serve(rig.odf).user(), "/processes/p") > 8


def test_records_behind_an_open_breaker_are_said_to_fail_when_their_time_is_up(serve, start, clock):
    site = serve(start(Process("orders", [Step(Book, recovery=[CircuitBreaker("ledger")])]), **PERSISTING))
    site.odf.open_breaker("ledger")
    [record], client = site.fail(), site.user()
    for address in ("/processes/orders", "/records", f"/records/{record}"):
        page = text(client.get(address))
        assert ("fails in 24 h if that is still open" in page, "goes on" in page.lower()) == (True, False), address
    site.odf.run_until_idle(86_401)
    assert site.odf.record(record).state == "failed"


def test_a_chart_and_its_heading_are_refreshed_together_and_its_total_is_no_rate(site, clock):
    site.fail(3)
    client = site.user()
    for span in ("hour", "day"):
        live = text(client.get("/"), "//*[@id='charts'][@data-live]")
        assert (f"The last {span}" in live, "3 in all" in live, " per " in live) == (True, True, False)
        clock.advance(7200)


# Processes that don't run


@pytest.mark.parametrize("action", ["retry", "abort"])
@pytest.mark.parametrize("state", ["stopped", "paused"])
def test_an_action_in_a_halted_process_says_that_nothing_runs_and_offers_resume(serve, start, state, action):
    module = "fail-fast" if state == "stopped" else "persisting"
    site = serve(start(Process("orders", [Book]), errorHandlingModule=module, bindings={Ledger: Ledger()}))
    site.odf.submit("orders", [{"number": 1}])
    with suppress(ProcessStopped):
        site.odf.run_until_idle()
    site.odf.pause()
    client = site.user()
    address = f"/errors/confirm?action={action}&group={site.odf.errors()[0].group}"
    for page in (client.get(address), client.send_form(address)):
        assert f"orders is {state}. Nothing in it runs until it is resumed" in text(page)
    client.send_form("/errors", action="/processes/orders/resume")
    assert site.odf.status().processes["orders"].state == "running"


def test_run_now_in_a_paused_process_says_that_the_run_waits(site):
    site.odf.pause("nightly")
    page = text(site.user().send_form("/processes/nightly", action="/processes/nightly/trigger"))
    assert ("A run of nightly waits until it is resumed" in page, "Resume" in page) == (True, True)
    assert ("A run is under way" in page, "Run now" in page) == (True, False)


def test_another_users_bulk_notice_has_their_name(site, monkeypatch):
    monkeypatch.setattr("odf_console.bulk._PATIENCE", 0)
    site.fail(20)
    ann, bob = site.user(name="ann"), site.user(name="bob")
    confirm(ann, "/errors/confirm?action=retry&all=true")
    assert text(bob.get("/"), "//*[@id='jobs']") == "ann: Retried 20 records."


# What is offered


def offered(client, address):
    """The actions on errors that a page links to or has buttons for."""
    page = client.get(address).text
    return {
        *re.findall(r"/errors/confirm\?action=(\w+)", unescape(page)),
        *re.findall(r'name="action" value="(\w+)"', page),
    }


STUCK = task("Reserve", compensate=lambda bot, result: throw(OSError("the stock is locked")))
REFUSE = task("Ship", lambda bot: throw(BusinessError("NO", "no")))
SCENES = {
    "a plain failure": ([REFUSE], False, {"retry", "skip", "abort"}),
    "after an undo": (
        [Trail().undoable("Reserve"), Step(REFUSE, recovery=[Compensate(on="NO")])],
        False,
        {"retry", "abort"},
    ),
    "a branch": ([When(lambda record: record["missing"], [REFUSE])], False, {"retry", "abort"}),
    "an abort's undo": ([STUCK, REFUSE], True, {"retry", "skip"}),
}


@pytest.mark.parametrize("scene", SCENES)
def test_only_actions_that_would_be_taken_are_offered(serve, start, scene):
    steps, aborted, possible = SCENES[scene]
    site = serve(start(Process("orders", steps), **PERSISTING))
    [record], odf, client = site.fail(n=1), site.odf, site.user()
    if aborted:
        odf.abort(record)
        odf.run_until_idle(3600)
    [error], api = odf.errors(), site.program()
    taken = {
        one
        for one in ("retry", "skip", "abort")
        if api.post(f"/api/errors/{one}", json={"ids": [error.id], "dry_run": True}).is_success
    }
    assert taken == possible
    for address in (f"/records/{record}", f"/errors/{error.id}", f"/errors/groups/{error.group}"):
        assert offered(client, address) == possible, address
    for action in {"skip", "abort"} - possible:
        assert text(client.get(f"/errors/confirm?action={action}&id={error.id}"), "//*[@id='refusal']")


def test_a_failing_undo_names_its_step_and_its_skip_means_undone_by_hand(serve, start):
    site = serve(start(Process("orders", [STUCK, REFUSE]), **PERSISTING))
    [record], client = site.fail(), site.user(name="ann")
    site.odf.abort(record)
    site.odf.run_until_idle(3600)
    [error] = site.odf.errors()
    for address in ("/", "/errors", f"/errors/groups/{error.group}", f"/errors/{error.id}", f"/records/{record}"):
        page = text(client.get(address))
        assert ("the undo of Reserve" in page, "(undo)" in page) == (True, False), address
    address = links(client.get(f"/records/{record}"))["Undone by hand"]
    assert "You say that Reserve has been undone by hand" in text(client.get(address))
    page = client.send_form(address)
    assert "The undo of Reserve failed" in text(page)
    assert (headline(page), "Reserve undone by hand by ann" in text(page)) == ("SO-0 aborted", True)


def test_going_back_after_a_group_was_retried_says_that_nothing_is_left(site):
    site.fail(2)
    client, address = site.user(), f"/errors/confirm?action=retry&group={site.odf.errors()[0].group}"
    target, values = client.form(address)
    confirm(client, address)
    for page in (client.get(address), client.post(target, data=values | {"field.set.number": "other"})):
        assert (page.status_code, "There was nothing to do" in text(page)) == (200, True)


# The story


def test_routine_lines_are_folded_and_a_steps_output_stands_under_its_line(serve, start):
    def ship(bot):
        print("asking <the carrier>, attempt", bot.data.attempt)
        return throw(OSError("down")) if bot.data.attempt == 1 else None

    steps = [task("Check", lambda bot: print("fine")), When(bool, [task("Pack")], name="Any?"), task("Ship", ship)]
    site = serve(start(Process("orders", steps), **PERSISTING))
    [record], client = site.fail(), site.user("viewer")
    page = client.get(f"/records/{record}")
    assert text(page, "//li[@class='fold']//summary/span") == "3 routine lines, 1 with output: Check, Any?, Pack"
    assert "Any? chose yes" in text(page)
    assert text(page, "//li[@class='fold']//li[.//b='Check']//pre") == "fine"
    assert text(page, "//*[@id='story']/ol/li[@class='failed']//pre") == "asking <the carrier>, attempt 1"
    assert "asking <the carrier>" in text(client.get(f"/errors/{site.odf.errors()[0].id}"))
    assert [one["step"] for one in client.get(f"/api/records/{record}").json()["output"]] == ["Check", "Ship"]


def test_a_called_bpmn_processs_steps_appear_by_name(serve, start, clock, tmp_path):
    call = element("callActivity", "Activity_1", calledElement="q", name="Check it")
    inner = script("Activity_2", "1", name="Ask the bureau") + flows("start2 Activity_2 end2")
    rig = Rig(tmp_path / "rig", start, clock).load(process(call, flows("start Activity_1 end")), process(inner, id="q"))
    rig.run()
    client = serve(rig.odf).user()
    for record in rig.odf.records():
        story = text(client.get(f"/records/{record.id}"), "//*[@id='story']")
        assert ("Ask the bureau" in story, "Check it" in story, "Activity_" in story) == (True, True, False)
