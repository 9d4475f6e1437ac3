"""The whole use case, from the inbox to the outbox."""

from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path

import pytest

from example_usecase.entities import Attachment, Email, Invoice
from odf.core import OdfFrameworkException, UsageError

SAMPLES = Path(__file__).parents[1] / "inbox"
TEN = {"invoice.txt": "Total: 10.00"}


def reasons(odf):
    return [error.code for error in odf.errors(include_closed=True)]


def test_the_sample_mails_end_as_invoices_aborts_and_one_manual_task(desk):
    odf = desk.run(inbox=SAMPLES)
    assert odf.status().transactions == {"COMPLETED": 3, "ABORTED": 3, "ERROR_IN_PROGRESS": 1}
    assert desk.totals() == ["12.50", "1249.90", "180.00"]
    assert [task.name for task in odf.tasks()] == ["Review error"]


@pytest.mark.parametrize(("answer", "status"), [({}, "ABORTED"), ({"status": "COMPLETED"}, "COMPLETED")])
def test_fail_waits_for_a_person_who_says_how_it_ends(desk, answer, status):
    desk.mail({**TEN, "scan.fail": b"?"})
    odf = desk.run()
    assert "contains FAIL attachment" in odf.errors()[0].message
    odf.complete(odf.tasks()[0].id, answer)
    odf.run_until_idle()
    assert (odf.status().transactions, odf.errors(), desk.sent()) == ({status: 1}, [], [])


@pytest.mark.parametrize(("name", "sent_back"), [("scan.retry", 1), ("scan.log-and-forget", 0)])
def test_retry_is_sent_back_once_and_then_forgotten_like_log_and_forget(desk, name, sent_back):
    desk.mail({**TEN, name: b"?"})
    odf = desk.run()
    story = odf.show(odf.records()[0].id)
    assert [event.kind for event in story.history].count("record.sent_back") == sent_back
    assert (story.transaction.status, story.transaction.error_status, odf.tasks()) == ("ABORTED", "ABORTED", [])
    assert [odf.repository(kind).count() for kind in (Email, Attachment, Invoice)] == [0, 0, 0]


def test_a_mail_without_a_total_is_aborted_without_a_person(desk):
    desk.mail({"letter.txt": "Thank you for your order.", "photo.jpg": b"Total: 5.00"})
    odf = desk.run()
    assert (odf.status().transactions, odf.tasks(), reasons(odf)) == ({"ABORTED": 1}, [], ["NO_TOTAL"])


def test_a_mails_attachments_add_up_to_one_invoice(desk):
    real, terms = desk.pdf("Hosting", "Total: 100.00"), desk.pdf("Terms of sale")
    desk.mail({"a.PDF": real, "terms.pdf": terms, "really-text.pdf": b"Total: 20.00", "c.d.txt": "Total: 3,05 €"})
    desk.run()
    assert [(invoice["total"], invoice["currency"]) for invoice in desk.sent()] == [("123.05", "EUR")]


def test_an_attachment_that_cannot_be_read_is_never_left_out_of_the_sum(desk):
    unreadable = [
        desk.pdf("Total: 5.00", password="secret"),
        desk.pdf("Total: 5.00")[:300],
        "Total: 5".encode("utf-16"),
    ]
    for number, content in enumerate(unreadable):
        desk.mail({**TEN, "second.pdf": content}, f"{number}.eml")
    assert (reasons(desk.run()), desk.sent()) == (["UNREADABLE_ATTACHMENT"] * 3, [])


def test_a_mail_is_taken_once_whatever_its_file_is_called(desk):
    file = desk.mail(TEN, Message_ID="<1@example.com>")
    desk.run()
    (desk.inbox / "copy.EML").write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    desk.mail({"invoice.txt": "Total: 20.00"}, file.name, Message_ID="<2@example.com>")
    desk.run()
    desk.run()
    assert desk.totals() == ["10.00", "20.00"]
    assert len(list(desk.inbox.iterdir())) == 2
    assert [event.message for event in desk.run().events(kind="alert.input_seen")] == [
        "Left out 1 as taken before: copy.EML"
    ]


def test_a_copy_of_an_aborted_mail_is_taken_once(desk):
    file = desk.mail({"letter.txt": "No total"}, Message_ID="<1@example.com>")
    desk.run()
    assert desk.run().status().transactions == {"ABORTED": 1}
    (desk.inbox / "again.eml").write_bytes(file.read_bytes())
    desk.run()
    assert desk.run().status().transactions == {"ABORTED": 2}


@pytest.mark.parametrize(
    "save",
    [
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"\r\n" + raw.replace(b"\n", b"\r\n"),
        lambda raw: b"From billing@example.com Tue Jan  1 00:00:00 2030\n" + raw,
        lambda raw: raw.replace(b"base64", b"BASE64  "),
        lambda raw: raw.replace(b"attachment;", b"inline;"),
        lambda raw: raw.replace(b"invoice.txt", b"=?utf-8?q?M=C3=A4rz.txt?="),
        lambda raw: raw.replace(b'"invoice.txt"', b"my invoice.txt"),
        lambda raw: raw.replace(b"From: billing", b"From: Acme Inc.: Billing <billing"),
        lambda raw: raw.replace(b"From: billing@example.com", b"From: <billing@"),
        lambda raw: raw.replace(b"Subject: Invoice", b"Subject: M\xe4rz \0 ../../x"),
    ],
)
def test_a_mail_is_read_however_it_was_saved(desk, save):
    file = desk.mail({"invoice.txt": b"Total: 10.00"})
    file.write_bytes(save(file.read_bytes()))
    desk.run()
    assert desk.totals() == ["10.00"]


@pytest.mark.parametrize("kind", [b"application/octet-stream", b"message/rfc822"])
def test_a_mail_that_is_attached_as_a_file_counts(desk, kind):
    file = desk.mail({"own.txt": "Total: 1.00", "Invoice.eml": desk.mail(TEN).read_bytes()})
    file.write_bytes(file.read_bytes().replace(b"application/octet-stream", kind))
    desk.run()
    assert desk.totals() == ["11.00"]


def test_a_file_in_two_alternatives_counts_once(desk):
    file = desk.mail({"plain.txt": "Total: 10.00", "rich.txt": "Total: 10.00"})
    file.write_bytes(file.read_bytes().replace(b"multipart/mixed", b"multipart/alternative"))
    desk.run()
    assert desk.totals() == ["10.00"]


@pytest.mark.parametrize("name", [b"", b"Invoice", b"Invoice No. 12"])
def test_a_pdf_without_an_extension_counts(desk, name):
    file = desk.mail({**TEN, "NAME": desk.pdf("Total: 1.00")})
    file.write_bytes(file.read_bytes().replace(b"octet-stream", b"pdf").replace(b'"NAME"', b'"%s"' % name))
    desk.run()
    assert desk.totals() == ["11.00"]


def test_a_total_in_an_undeclared_charset_is_not_left_out(desk):
    desk.mail({**TEN, "facture.txt": "Total\xa0: 1\xa0250,00".encode("cp1252")})
    assert [error.code for error in desk.run().errors(include_closed=True)] == ["INVALID_TOTAL"]


def test_a_forwarded_mails_attachments_count(desk):
    file, forward = desk.mail(TEN), EmailMessage()
    forward["Subject"] = "Fwd: Invoice"
    forward.add_attachment(message_from_bytes(file.read_bytes(), policy=policy.default), filename="Invoice.eml")
    file.write_bytes(forward.as_bytes())
    desk.run()
    assert desk.totals() == ["10.00"]


def test_a_bad_file_fails_by_itself_and_half_a_mail_makes_no_invoice(desk):
    whole = desk.mail({"invoice.txt": "Total: 1250.00"}, "1.eml").read_bytes()
    (desk.inbox / "1.eml").write_bytes(whole[: whole.index(b"50.00")])
    (desk.inbox / "2.eml").write_bytes(b"")
    (desk.inbox / "3.eml").mkdir()
    desk.mail(TEN, "4.eml")
    odf = desk.run()
    assert (reasons(odf)[:2], len(odf.tasks()), desk.totals()) == (["MAIL_INCOMPLETE", "NOT_A_MAIL"], 2, ["10.00"])


def test_an_outbox_that_was_out_of_order_gets_the_invoice_after_a_retry(desk):
    desk.mail(TEN)
    desk.outbox.write_text("a file where the folder should be")
    odf = desk.run()
    desk.outbox.unlink()
    odf.retry(all=True)
    odf.run_until_idle()
    assert (odf.status().transactions, desk.totals()) == ({"COMPLETED": 1}, ["10.00"])


def test_a_missing_inbox_is_refused_at_the_start(desk):
    with pytest.raises(UsageError, match="inbox"):
        desk.run(inbox=desk.inbox / "typo")


def test_under_persisting_failed_mails_wait_for_an_operator(desk):
    odf = desk.run(inbox=SAMPLES, errorHandlingModule="persisting")
    assert (odf.status().transactions, odf.tasks()) == ({"COMPLETED": 3, "ABORTED": 2, "FAILED": 2}, [])


def test_under_fail_fast_each_failure_stops_processing_until_an_operator_acts(desk, odf_test):
    odf = odf_test.load(errorHandlingModule="fail-fast")
    for code in ("NO_TOTAL", "BadAttachment"):
        with pytest.raises(OdfFrameworkException, match="process 'Processing' is stopped"):
            odf.run_until_idle()
        assert [error.code for error in odf.errors()] == [code]
        odf.abort(all=True)
        odf.resume()
    odf.run_until_idle()
    assert (odf.status().transactions, len(desk.sent())) == ({"COMPLETED": 3, "ABORTED": 4}, 3)
