import json
from email.message import EmailMessage
from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


class Desk:
    """An empty inbox to put mails in, and the use case that reads it."""

    def __init__(self, odf_test):
        self.inbox, self.outbox = odf_test.folder / "inbox", odf_test.folder / "outbox"
        self.inbox.mkdir()
        self._odf_test = odf_test

    def mail(self, attachments, name="mail.eml", **headers):
        mail = EmailMessage()
        for header, value in {"From": "billing@example.com", "Subject": "Invoice", **headers}.items():
            mail[header.replace("_", "-")] = value
        mail.set_content("Please find our invoice attached.")
        for filename, content in attachments.items():
            kind = {"maintype": "application", "subtype": "octet-stream"} if isinstance(content, bytes) else {}
            mail.add_attachment(content, filename=filename, **kind)
        (self.inbox / name).write_bytes(mail.as_bytes())
        return self.inbox / name

    def run(self, **settings):
        odf = self._odf_test.load(**{"inbox": self.inbox} | settings)
        odf.run_until_idle()
        return odf

    def sent(self):
        return [json.loads(file.read_text("utf-8")) for file in sorted(self.outbox.glob("*"))]

    def totals(self):
        return sorted(invoice["total"] for invoice in self.sent())

    @staticmethod
    def pdf(*lines, password=None):
        """A real PDF. Its page is compressed, so only a PDF reader finds the lines."""
        writer = PdfWriter()
        page = writer.add_blank_page(595, 842)
        font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        drawing = ContentStream(None, writer)
        drawing.set_data(f"BT /F1 12 Tf 18 TL 72 770 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET".encode())
        page.replace_contents(drawing)
        page.compress_content_streams()
        if password:
            writer.encrypt(password)
        writer.write(output := BytesIO())
        return output.getvalue()


@pytest.fixture
def desk(odf_test):
    return Desk(odf_test)
