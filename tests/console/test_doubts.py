import pytest
import servers
from console_site import text

from odf.core import BotTask, OutcomeUnknown, Process, Step


def test_no_page_offers_a_bare_retry_or_skip_for_a_doubt(bank):
    [record] = bank.fail(1, "reviewed", number="<script>x</script>")
    client, [error], [task] = bank.user(), bank.odf.errors(), bank.odf.tasks()
    things = [f"/errors/{error.id}", f"/errors/groups/{error.group}", f"/records/{record}", f"/tasks/{task.id}"]
    for address in ["/", "/errors", "/errors?in_doubt=true", *things]:
        response = client.get(address)
        labels = {one.text_content().strip() for one in client.page(address).xpath("//a | //button | //label")}
        assert "Did Pay happen?" in text(response), address
        assert not {"Retry", "Retry 1", "Skip"} & labels, address
        assert "<script>x" not in response.text


@pytest.mark.parametrize("action", ["retry", "skip"])
def test_a_retry_or_skip_of_chosen_errors_answers_no_doubt(bank, action):
    bank.fail(1, "pay")
    bank.fail(2)
    client, [doubt, plain, other] = bank.user(), bank.odf.errors()
    said = text(client.send_form(f"/errors/confirm?action={action}&id={doubt.id}&id={plain.id}"))
    assert "1 record. Left 1 error in doubt" in said
    assert "Left 1 error in doubt" in text(client.send_form(f"/errors/confirm?action={action}&id={doubt.id}"))
    assert client.get(f"/errors/confirm?action={action}&record={doubt.record}").status_code == 400
    assert bank.odf.errors() == [doubt, other]


def test_settling_everything_takes_only_the_doubts_that_were_confirmed(bank):
    bank.fail(2, "pay")
    bank.fail()
    client = bank.user()
    target, values = client.form("/errors/confirm?action=happened&all=true")
    [later] = bank.fail(1, "pay")
    client.post(target, data=values).raise_for_status()
    servers.wait_for(lambda: bank.odf.count_errors() == 2)
    assert [error.record for error in bank.odf.errors(in_doubt=True)] == [later]
    assert text(client.get("/audit?kind=operator.settle")).count("Settled operator") == 2


def test_only_an_operator_settles_and_only_a_doubt(bank):
    bank.fail(1, "pay")
    bank.fail()
    viewer, [doubt, plain] = bank.user("viewer"), bank.odf.errors()
    assert not viewer.page(f"/errors/{doubt.id}").xpath("//a[contains(@href, 'confirm')]")
    assert viewer.send_form(f"/errors/confirm?action=happened&id={doubt.id}").status_code == 403
    assert bank.user().get(f"/errors/confirm?action=happened&id={plain.id}").status_code == 400
    assert bank.odf.count_errors() == 2


def test_a_program_lists_and_settles_doubts(bank):
    first, *_ = bank.fail(3, "pay")
    bank.fail()
    api, one = bank.program(), {"ids": [first], "happened": True, "result": {"receipt": "R-1"}}
    assert [error["in_doubt"] for error in api.get("/api/errors?in_doubt=true").json()] == [True] * 3
    assert [group["count"] for group in api.get("/api/error-groups?in_doubt=true").json()] == [3]
    assert "odf_errors_in_doubt 3.0" in api.get("/metrics").text
    assert api.post("/api/errors/skip", json={"all": True}).json() == {"count": 1, "left_in_doubt": 3}
    assert bank.program("viewer").post("/api/errors/settle", json=one).status_code == 403
    for wrong in ({"ids": [first]}, one | {"happened": "no"}):
        assert api.post("/api/errors/settle", json=wrong).status_code == 422
    assert api.post("/api/errors/settle", json=one).json() == {"count": 1}
    assert api.post("/api/errors/settle", json={"all": True, "happened": False}).json() == {"count": 2}
    assert bank.odf.record(first).variables["receipt"] == "R-1"
    assert [event.by for event in bank.odf.events(kind="operator.settle")] == ["operator program"] * 3


def test_what_reconcile_found_is_told_in_words(serve, start):
    class Pay(BotTask):
        def run(self):
            raise OutcomeUnknown("NO_REPLY", "the bank hung up")

        def reconcile(self):
            return None

    site = serve(start(Process("orders", [Step(Pay, repeatable=False)]), errorHandlingModule="persisting"))
    [record], client = site.fail(), site.user()
    assert "waiting for a second look at whether it happened" in text(client.get(f"/records/{record}"))
    site.odf.run_until_idle(wait=400)
    assert "Looked up" in (events := text(client.get("/events?kind=effect.")))
    assert "it did not happen" in events


def test_an_abort_that_waits_for_a_running_step_is_not_called_finished(serve, start):
    class Pay(BotTask):
        repeatable = False

        def run(self):
            said.append(text(client.send_form(f"/errors/confirm?action=abort&record={record}"), "//*[@role='status']"))

    site, said = serve(start(Process("orders", [Pay]))), []
    [record], client = site.odf.submit("orders", [{}]), site.user()
    site.odf.run_until_idle()
    assert said == ["Began to abort 1 record: running steps, doubts and undos come first."]
    assert site.odf.record(record).status == "ABORTED"
