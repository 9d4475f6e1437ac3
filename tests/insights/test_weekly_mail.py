from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from bots import task, throw
from lxml import html

from odf.core import BusinessError, Process, UsageError
from odf.testing import VirtualClock

Post = task("Post", lambda self: throw(BusinessError("<b>NO</b>", "no")) if self.data.get("bad") else None)
WEEKLY = {"reportMail": "boss@example.com,cfo@example.com", "reportTimeZone": "Europe/Berlin"}


@pytest.fixture
def clock():
    return VirtualClock(datetime(2030, 3, 26, tzinfo=UTC))  # a Tuesday, and Berlin's clocks go forward on Sunday


@pytest.fixture
def shop(start, tmp_path):
    usual = {"name": "Shop", "errorHandlingModule": "persisting", "mailOutbox": str(tmp_path / "outbox")}
    usual["mailFrom"] = "bot@example.com"
    return lambda **settings: start(Process("orders", [Post], saves=1800), **usual, **settings)


@pytest.fixture
def sent(tmp_path):
    def sent():
        mails = [message_from_bytes(one.read_bytes(), policy=policy.default) for one in tmp_path.glob("outbox/*")]
        return sorted(mails, key=lambda mail: mail["Date"].datetime)

    return sent


def test_each_monday_one_mail_tells_of_the_week_before(shop, clock, sent):
    odf, colleague = (shop(**WEEKLY, consoleUrl="https://bots.example.com/") for _ in range(2))
    odf.submit("orders", [{}, {}, {}, {"bad": True}])
    odf.run_until_idle()
    odf.skip(all=True)
    for moment in datetime(2030, 3, 31, 21, 59, tzinfo=UTC), datetime(2030, 3, 31, 22, 1, tzinfo=UTC):
        clock.skip_to(moment.timestamp())
        odf.submit("orders", [{}])
        odf.run_until_idle()
    assert sent() == []
    for worker in odf, colleague:
        worker.run_until_idle(timedelta(days=1))

    [mail] = sent()
    assert (mail["Date"].datetime, mail["To"]) == (
        datetime(2030, 4, 1, 5, tzinfo=UTC),
        "boss@example.com, cfo@example.com",
    )
    assert mail["Subject"] == "[Shop] The week to 31 Mar 2030: 5 transactions, 80% with no person"
    text, page = mail.get_body(["plain"]).get_content(), html.fromstring(mail.get_body(["html"]).get_content())
    link = "https://bots.example.com/insights?first=2030-03-25&last=2030-03-31&tz=Europe%2FBerlin"
    assert "Hours saved: 2.5" in text and link in text
    assert page.xpath("//a/@href") == [link]
    assert "<b>NO</b>" in page.text_content() and not page.xpath("//b")

    odf.run_until_idle(timedelta(days=7))
    assert sent()[1]["Subject"] == "[Shop] The week to 7 Apr 2030: 1 transaction, 100% with no person"
    assert odf.report().totals.transactions == 6  # the mails are not among them


def test_after_weeks_without_a_worker_only_the_last_week_is_sent(shop, clock, sent):
    shop(**WEEKLY).run_until_idle()
    clock.advance(timedelta(weeks=3))
    shop(**WEEKLY).run_until_idle()
    assert [mail["Subject"] for mail in sent()] == ["[Shop] The week to 14 Apr 2030: 0 transactions"]


def test_a_new_time_takes_over_and_without_the_setting_nothing_is_sent(shop, sent):
    shop(**WEEKLY).run_until_idle()
    shop(**WEEKLY, reportMailAt="30 16 * * FRI").run_until_idle(timedelta(days=7))
    assert [mail["Date"].datetime for mail in sent()] == [datetime(2030, 3, 29, 15, 30, tzinfo=UTC)]
    (odf := shop()).run_until_idle(timedelta(days=30))
    assert (len(sent()), odf.events(kind="alert.")) == (1, [])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"reportMail": "boss"}, "reportMail: "),
        ({"reportTimeZone": "Berlin"}, "reportTimeZone: 'Berlin' is not a time zone"),
        ({"reportMailAt": "weekly"}, "reportMailAt.*needs five fields"),
    ],
)
def test_a_wrong_setting_is_named(shop, setting, message):
    with pytest.raises(UsageError, match=message):
        shop(**WEEKLY | setting)
