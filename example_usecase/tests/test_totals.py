"""The wordings of a total, and what must never leave an invoice short."""

from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from example_usecase.totals import find_total
from odf.core import BusinessError

HUNDRED = {"first.txt": "Invoice 1\nTotal: 100.00 EUR\n"}


@pytest.mark.parametrize(
    ("text", "currency"),
    [
        ("Total for this order $61.20", "$"),
        ("Subtotal 51.00\nVAT 20.00% 10.20\nAmount due: £61.20\nPay by 31.12.2030, or add 100.00%", "GBP"),
        ("Invoice No. A-7\nBalance Due USD 61.20\nInvoice A-7\nPage 2", "USD"),
        ("Grand Total Rs 61.20", "Rs"),
        ("Total (INR): Rs. 61.20", "INR"),
        ("Total HT : 51,00 €\nTotal TVA : 10,20 €\nTotal TTC : 61,20 €", "EUR"),
        ("Net à payer 61,20 EUR", "EUR"),
        ("Totaal € 61,20", "EUR"),
        ("Totaal excl. btw 51,00\nTotaal incl. 20% btw 61,20", None),
        ("Summe netto 51,00\nGesamtbetrag inkl. MwSt. 61,20 €", "EUR"),
        ("Rechnungsbetrag: CHF 61.20", "CHF"),
        ("Total a pagar: 61,20 €", "EUR"),
        ("Totale fattura 61,20", None),
    ],
)
def test_the_usual_wordings_are_read(text, currency):
    amount, found = find_total(text, "invoice.txt")
    assert (str(amount), found) == ("61.20", currency)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Total: 100.00\nVAT 20.00\nYou owe us 120.00", "AMBIGUOUS_TOTAL"),
        ("Invoice 1\nTotal: 40.00\nInvoice 2\nTotal: 40.00", "AMBIGUOUS_TOTAL"),
        ("Invoice 1\nTotal: 40.00\nInvoice 2\nAll in all 30.00", "AMBIGUOUS_TOTAL"),
        ("Total HT : 51,00 €", "NO_TOTAL"),
        ("Att betala 40 SEK", "NO_TOTAL"),
        ("That makes a total of 40", "NO_TOTAL"),
        ("Invoice 2\nForty euros, please", "NO_TOTAL"),
    ],
)
def test_what_may_be_only_a_part_is_refused(text, code):
    with pytest.raises(BusinessError) as refusal:
        find_total(text, "invoice.txt")
    assert refusal.value.code == code


def test_no_attachment_that_may_be_an_invoice_is_left_out(desk):
    others = [
        ("a.txt", "All in all 40.00 EUR", "NO_TOTAL"),
        ("scan.pdf", desk.pdf(), "UNREADABLE_ATTACHMENT"),
        ("empty.pdf", b"", "UNREADABLE_ATTACHMENT"),
        ("b.docx", b"PK\x03\x04", "UNREADABLE_ATTACHMENT"),
        ("photo.jpg", bytes(40_000), "UNREADABLE_ATTACHMENT"),
    ]
    for name, content, _ in others:
        desk.mail(HUNDRED | {name: content}, f"{name}.eml", Subject=name)
    errors = desk.run().errors(include_closed=True)
    assert sorted((error.message.split()[0], error.code) for error in errors) == sorted((n, c) for n, _, c in others)
    assert desk.sent() == []


def test_a_scanned_page_beside_one_with_a_total_is_not_left_out(desk):
    writer, picture = PdfWriter(BytesIO(desk.pdf("Total: 5.00"))), StreamObject()
    picture[NameObject("/Subtype")] = NameObject("/Image")
    pictures = DictionaryObject({NameObject("/Scan"): picture})
    writer.add_blank_page()[NameObject("/Resources")] = DictionaryObject({NameObject("/XObject"): pictures})
    writer.write(output := BytesIO())
    desk.mail({"two.pdf": output.getvalue()})
    [error] = desk.run().errors(include_closed=True)
    assert "a page with no text" in error.message


def test_letters_and_logos_are_passed_over_and_a_pdf_counts_under_any_name(desk):
    extras = {"letter.txt": "We moved on 1.2.2030.", "logo.png": bytes(2000), "card.vcf": "BEGIN:VCARD"}
    desk.mail(HUNDRED | extras | {"b.txt": "Total for this order 40.00 EUR", "c.bin": desk.pdf("Amount due 1.00")})
    desk.run()
    assert desk.totals() == ["141.00"]
