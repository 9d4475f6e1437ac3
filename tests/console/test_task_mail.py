"""Mails that tell people of their manual tasks."""

import re
from email import message_from_bytes, policy

import pytest
from odf_console.accounts import Accounts

from odf.core import ManualTask, Process, UsageError

SETTINGS = {"taskMail": True, "consoleUrl": "https://odf.example.com/", "mailFrom": "robot@example.com", "name": "Shop"}
PEOPLE = {
    "ann": ("clerk", "finance"), "bob": ("operator", "Finance"), "cy": ("clerk", "Leads"), "di": ("viewer", "Finance"),
    "ed": ("admin", "IT"),
}  # fmt: skip


@pytest.fixture
def office(start, tmp_path):
    outbox = tmp_path / "outbox"

    def office(*steps):
        odf = start(Process("p", steps), mailOutbox=str(outbox), **SETTINGS)
        accounts = Accounts(odf)
        for name, (role, team) in PEOPLE.items():
            accounts.add_user(name, role, [team], email=f"{name}@example.com")
        accounts.add_user("without an address", "clerk", ["Finance"])

        def mails(wait=60):
            """Those sent since the last look, as who got it, subject and text."""
            odf.run_until_idle(wait=wait)
            files = list(outbox.glob("*.eml"))
            sent = [message_from_bytes(file.read_bytes(), policy=policy.default) for file in files]
            for file in files:
                file.unlink()
            return sorted((one["To"].partition("@")[0], one["Subject"], one.get_content()) for one in sent)

        return odf, mails

    return office


def test_a_task_is_mailed_with_its_link_to_those_who_can_answer_it(office):
    odf, mails = office(
        ManualTask("First", teams=["Finance"]), ManualTask("Second", teams=["Finance"], not_by=["First"])
    )
    odf.submit("p", [{"n": "INV-1\r\nBcc: x@example.com", "secret": "salary"}], reference="n")
    [first], sent = odf.tasks(), mails()
    assert [mail[:2] for mail in sent] == [
        (to, "[Shop] New: First for INV-1 Bcc: x@example.com") for to in ("ann", "bob")
    ]
    assert f"https://odf.example.com/tasks/{first.id}" in sent[0][2] and "salary" not in sent[0][2]
    odf.complete(first.id, by="Ann")
    assert (mails(), [mail[0] for mail in mails(wait=3600)], mails(wait=3600)) == ([], ["bob"], [])
    assert odf.status().transactions == {"IN_PROGRESS": 1}


def test_a_flood_makes_one_digest_each_time_without_what_was_answered_meanwhile(office, clock):
    odf, mails = office(ManualTask("Approve", teams=["Leads"]))
    for _ in range(3):
        odf.submit("p", [{}] * 100)
    [(to, subject, text)] = mails()
    assert (to, subject, len(re.findall("/tasks/", text))) == ("cy", "[Shop] Manual tasks: 300 new", 20)
    assert "And 280 more." in text
    for _ in range(5):
        [last] = odf.submit("p", [{}])
        assert mails() == []
    odf.complete(odf.show(last).tasks[0].id)
    assert [mail[1] for mail in mails(wait=3600)] == ["[Shop] Manual tasks: 4 new"]


def test_a_hand_over_a_reminder_and_an_overdue_task_go_to_whoever_has_it_then(office):
    odf, mails = office(ManualTask("Approve", remind_after=7200, due=86_400, hand_over_to=["Leads"]))

    def told(wait):
        return [(to, subject.split()[1]) for to, subject, _ in mails(wait)]

    odf.submit("p", [{}])
    assert told(60) == [("bob", "New:"), ("ed", "New:")]
    odf.assign(odf.tasks()[0].id, user="ANN")
    assert (told(3600), told(7200), told(86_400)) == ([("ann", "Handed")], [("ann", "Still")], [("cy", "Overdue:")])


def test_notices_outlast_a_restart_and_are_dropped_when_the_mails_are_turned_off(office, start):
    odf, mails = office(ManualTask("Approve", teams=["Leads"]))
    start(Process("p", [ManualTask("Approve", teams=["Leads"])]), mailOutbox="unused", **SETTINGS).submit("p", [{}])
    assert len(mails()) == 1
    odf.submit("p", [{}])
    quiet = start(Process("p", [ManualTask("Approve", teams=["Leads"])]))
    quiet.run_until_idle(wait=3600)
    assert (quiet.events(kind="alert."), mails(wait=3600)) == ([], [])


@pytest.mark.parametrize("missing", ["consoleUrl", "mailFrom"])
def test_mails_that_could_not_be_sent_are_refused_at_the_start(start, missing):
    with pytest.raises(UsageError, match=missing):
        start(Process("p", [ManualTask("A")]), mailOutbox="x", **{k: v for k, v in SETTINGS.items() if k != missing})
