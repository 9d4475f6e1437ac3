"""One task by itself, and the totals that it reads."""

from decimal import Decimal

import pytest

from example_usecase.entities import Attachment, Email, Invoice
from example_usecase.processing import EmailToInvoiceConverterTask
from example_usecase.totals import find_total
from odf.core import BusinessError, ErrorType


def convert(odf_test, *texts):
    attachments = [Attachment(name="invoice.txt", type="TXT", content=text.encode()) for text in texts]
    return odf_test.run_task(EmailToInvoiceConverterTask, entities=[Email(attachments=attachments)])


def test_the_converter_makes_one_invoice_of_a_mail(odf_test):
    result = convert(odf_test, "Total: $12.50", "Total: 7.50 USD")
    [invoice] = result.odf.repository(Invoice).find_all(result.transaction)
    assert (invoice.total, invoice.currency) == (Decimal("20.00"), "USD")


def test_different_currencies_are_a_business_error(odf_test):
    result = convert(odf_test, "Total: $12.50", "Total: 7.50 EUR")
    assert (result.error.type, result.error.code) == (ErrorType.BUSINESS, "AMBIGUOUS_TOTAL")


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("Total: 12.50", "12.50"),
        ("\ufeffTOTAL:12,5\r\n", "12.50"),
        ("  total :\t12", "12.00"),
        ("Subtotal: 10.00\rTotal VAT 2.50\rTotal items: 3\rTotal: 12.50.", "12.50"),
        ("Total: 12.50\nPage 2\nTotal due: 12,50", "12.50"),
        ("Total:\n12.50", "12.50"),
        ("Grand Total ........ $1,234.50", "1234.50"),
        ("Total (EUR): 1.234,50", "1234.50"),
        ("Total EUR 1.234,50", "1234.50"),
        ("Total incl. VAT: 1\u202f234,50\xa0€", "1234.50"),
        ("Total: 12.50 (incl. VAT)", "12.50"),
        ("Total: CHF 1\u2019234.-", "1234.00"),
        ("**Total:** ₹1,23,456.00", "123456.00"),
        ("| Total | 1,234,567 |", "1234567.00"),
        ("Total: 12345678901234567.89", "12345678901234567.89"),
    ],
)
def test_a_total_is_read_as_people_write_it(text, amount):
    assert str(find_total(text, "invoice.txt").amount) == amount


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Total: 1,234", "AMBIGUOUS_TOTAL"),
        ("Total: 1.234", "AMBIGUOUS_TOTAL"),
        ("Total: 10.00\nTotal incl. VAT: 12.00", "AMBIGUOUS_TOTAL"),
        ("Total: €10.00 USD", "AMBIGUOUS_TOTAL"),
        ("Total: -12.50", "INVALID_TOTAL"),
        ("Total -12.50", "INVALID_TOTAL"),
        ("Total: (12.50)", "INVALID_TOTAL"),
        ("Total: 12.50 CR", "INVALID_TOTAL"),
        ("Total: 1.234.50", "INVALID_TOTAL"),
        ("Total: 1234.567", "INVALID_TOTAL"),
        ("Total:   3    250.00", "INVALID_TOTAL"),
        ("Total: 1.5 million", "INVALID_TOTAL"),
        ("Total: 1e3", "INVALID_TOTAL"),
        ("Total: NaN", "INVALID_TOTAL"),
        ("Total:", "INVALID_TOTAL"),
    ],
)
def test_a_doubtful_total_is_refused(text, code):
    with pytest.raises(BusinessError) as refusal:
        find_total(text, "invoice.txt")
    assert refusal.value.code == code
