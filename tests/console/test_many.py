"""Long lists, and many things chosen at once."""

from urllib.parse import urlencode

import pytest
from odf_console.searches import MAX_PAGE


@pytest.mark.slow
def test_a_whole_page_of_ticked_errors_is_confirmed_and_skipped(site):
    site.fail(MAX_PAGE + 1, quantity=0)
    *ticked, left = site.odf.errors()
    address = f"/errors/confirm?{urlencode({'action': 'skip', 'id': [error.id for error in ticked]}, doseq=True)}"
    site.user().send_form(address).raise_for_status()
    assert site.odf.errors() == [left]


def test_the_next_page_of_tasks_misses_none_although_earlier_ones_were_answered(site):
    site.fail(5, "notes")
    program, ids = site.program(), [task.id for task in site.odf.tasks()]
    first = program.get("/api/tasks?limit=2&offset=1")
    site.odf.complete_all(ids[:3])
    assert [task["id"] for task in first.json() + program.get(first.links["next"]["url"]).json()] == ids[1:]


def test_a_clerk_cannot_page_from_another_teams_task(site):
    own, other, clerk = site.ask(), site.ask("notes"), site.program("clerk", "Sales")
    assert clerk.get(f"/api/tasks?after={own.id}").json() == []
    assert clerk.get(f"/api/tasks?after={other.id}").status_code == 404
    assert list(clerk.post("/api/tasks/complete", json={"ids": [other.id]}).json()["refused"].values()) == [
        "none of your teams' manual tasks has this id"
    ]
