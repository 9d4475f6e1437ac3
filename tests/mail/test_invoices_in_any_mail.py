import pytest
from mail_samples import file, leaf, multipart, winmail

HEAD = b"From: billing@example.test\r\nSubject: Invoice\r\n"
INVOICE = b"Total: 12.50\r\n"


@pytest.fixture
def deliver(start, tmp_path):
    def deliver(body):
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "mail.eml").write_bytes(HEAD + body)
        odf = start("example_usecase", inbox=tmp_path / "in", outbox=tmp_path / "out")
        odf.run_until_idle()
        return [one.read_text() for one in tmp_path.glob("out/*.json")], [error.code for error in odf.errors()]

    return deliver


@pytest.mark.parametrize(
    "body",
    [
        file("winmail.dat", winmail(("Invoice 12.txt", INVOICE)), "application/ms-tnef"),
        multipart(
            "signed", file("12.txt", INVOICE, "text/plain"), file("smime.p7s", b"0", "application/pkcs7-signature")
        ),
        multipart(
            "related",
            leaf("text/html", b"<img src='cid:logo'>"),
            leaf("image/png", b"0", "Content-ID: <logo>"),
            file("12.txt", INVOICE, "text/plain"),
        ),
    ],
    ids=["winmail.dat", "signed", "with a logo"],
)
def test_the_invoice_is_read(deliver, body):
    [invoice], errors = deliver(body)
    assert ("12.50" in invoice, errors) == (True, [])


def test_a_winmail_that_cannot_be_read_waits_for_a_person(deliver):
    damaged = winmail(("12.txt", INVOICE))[:-20]
    assert deliver(file("winmail.dat", damaged, "application/ms-tnef")) == ([], ["MAIL_INCOMPLETE"])
