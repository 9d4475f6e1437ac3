"""An action on a selection does what its preview showed."""

import pytest
import servers
from console_site import text

from odf.core import BotTask, ManualTask, Process, UsageError


def send(client, form, **typed):
    """Press the confirming button, and give what the console says once the job has ended."""
    target, values = form
    response = client.post(target, data=values | typed | {"confirmed": "true"})
    servers.wait_for(lambda: "<progress" not in client.get("/").text)
    return text(response) + text(client.get("/"))


def states(odf):
    return [record.state for record in odf.records()]


@pytest.mark.parametrize("query", ["process=orders", "code=ConnectionError", "state=failed&where="])
def test_an_abort_leaves_records_that_came_after_its_preview(site, query):
    site.fail(2)
    client = site.user()
    form = client.form(f"/change?action=abort&{query}")
    site.fail(3)
    assert "Aborted 2 records." in send(client, form)
    assert states(site.odf) == ["aborted"] * 2 + ["failed"] * 3


def test_an_abort_leaves_an_older_record_that_only_came_to_match_later(site):
    first, _ = site.fail(2)
    site.odf.retry(first)
    client = site.user()
    form = client.form("/change?action=abort&state=failed")
    site.odf.run_until_idle()
    send(client, form)
    assert states(site.odf) == ["failed", "aborted"]


def test_an_abort_leaves_and_counts_a_record_that_no_longer_matches(site):
    first, _ = site.fail(2)
    client = site.user()
    form = client.form("/change?action=abort&state=failed")
    site.odf.retry(first)
    assert "Aborted 1 record. 1 had been dealt with already, or had moved on." in send(client, form)
    assert states(site.odf) == ["ready", "aborted"]


def test_a_rerun_leaves_a_transaction_that_finished_after_its_preview(site):
    first, second = site.fail(2)
    site.odf.skip(first)
    client = site.user()
    form = client.form("/change?action=rerun&process=orders")
    site.odf.skip(second)
    assert "Reran 1 transaction." in send(client, form)
    assert [record.reference for record in site.odf.records(state="ready")] == ["SO-0"]


def test_a_migration_leaves_records_that_old_code_started_after_its_preview(serve, start):
    old = start(Process("p", [ManualTask("Look")]))
    old.submit("p", [{}])
    site = serve(start(Process("p", [ManualTask("Look"), ManualTask("Approve")])))
    client = site.user()
    form = client.form("/change?action=migrate&process=p")
    old.submit("p", [{}])
    assert "Migrated 1 record." in send(client, form)
    today = site.odf.shape("p").definition
    assert [record.definition == today for record in site.odf.records()] == [True, False]


def test_what_was_typed_after_the_preview_is_previewed_before_anything_is_done(site):
    site.odf.skip(*site.fail())
    client = site.user()
    assert "Nothing was done yet" in send(client, client.form("/change?action=rerun&process=orders"), again="Book")
    assert states(site.odf) == ["completed"]


def test_a_dry_run_in_python_gives_the_same_filter(site):
    site.fail(2)
    would = site.odf.retry(process="orders", dry_run=True)
    site.fail()
    assert site.odf.retry(previewed=would.previewed) == 2
    with pytest.raises(UsageError, match="preview the action again"):
        site.odf.abort(previewed="nonsense")


def test_the_overview_tells_of_steps_that_no_worker_can_run(serve, start):
    first, check = (type(name, (BotTask,), {"run": lambda self: None}) for name in ("First", "Check"))
    old, new = start(Process("p", [first])), start(Process("p", [first, check]))
    new.submit("p", [{}])
    old.run_until_idle()
    client = serve(new).user()
    assert "No worker has the code for 1 ready step of p" in text(client.get("/"))
    new.run_until_idle()
    assert "No worker has the code" not in text(client.get("/"))
