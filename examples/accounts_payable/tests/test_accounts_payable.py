import json
from collections import Counter
from email import message_from_bytes, policy

import httpx
import pytest
from accounts_payable.demo import HERE, play, yes_to
from accounts_payable.flaky_erp import FlakyErp
from odf_http import Http

from odf.core import UsageError
from odf.testing import fault_sweep

SHEET = {"path": str(HERE / "invoices.csv")}


@pytest.fixture
def erp():
    return FlakyErp()


@pytest.fixture
def odf(odf_test, erp):
    yield odf_test.load(erpUrl=erp.serve())
    erp.server.shutdown()
    erp.server.server_close()


def test_each_invoice_is_posted_once_whatever_the_erp_does(odf, erp, odf_test):
    rows, summary = play(odf, erp)
    assert sorted(erp.postings.values()) == [f"INV-100{n}" for n in range(1, 6)]
    books = {name: list(book.values()) for name, book in erp.books.items() if name != "archive"}
    assert books == {"credits": ["CRN-2001"], "rejections": ["INV-1006"], "reminders": ["INV-1005"]}
    assert sum(row[3] for row in rows) > 2 and odf.events(kind="effect.reconciled")
    assert odf.status().transactions == {"COMPLETED": 8} and odf.events(kind="alert.records_due")
    [mail] = odf_test.folder.rglob("*.eml")
    assert summary == "4 paid, 1 chased, 1 credited, 1 rejected"
    assert "INV-1005: chased" in message_from_bytes(mail.read_bytes(), policy=policy.default).get_content()


def test_what_a_person_refuses_is_not_posted(odf, erp):
    odf.submit("invoices", [SHEET])
    odf.run_until_idle(wait=600)
    assert sorted(task.reference for task in odf.tasks()) == ["INV-1002", "INV-1003"]
    for task in odf.tasks():
        odf.complete(task.id, {"approved": False} if task.reference == "INV-1002" else {"accept_price": False})
    odf.run_until_idle(wait=600)
    assert sorted(erp.postings.values()) == ["INV-1001", "INV-1004", "INV-1005"]
    assert sorted(erp.books["rejections"].values()) == ["INV-1002", "INV-1003", "INV-1006"]


@pytest.mark.parametrize("approved", [True, False])
def test_a_large_invoice_takes_two_people_who_each_see_its_scan(odf, erp, approved):
    odf.submit("invoices", [SHEET])
    odf.run_until_idle(wait=600)
    odf.complete(odf.tasks(reference="INV-1002")[0].id, {"approved": True}, by="accountant")
    odf.run_until_idle(wait=600)
    [second] = odf.tasks(reference="INV-1002")
    assert odf.file(odf.task_files(second.id)[0].id)[1] == (HERE / "scans" / "INV-1002.pdf").read_bytes()
    with pytest.raises(UsageError, match="someone else"):
        odf.complete(second.id, {"approved": True}, by="Accountant")
    odf.complete(second.id, {"approved": approved}, by="controller")
    odf.run_until_idle(wait=600)
    assert ("INV-1002" in erp.postings.values()) == approved


def test_no_fault_posts_an_invoice_twice_or_strands_one():
    erps = []

    def fakes():
        erps.append(erp := FlakyErp(flaky=False))

        def answer(request):
            asked = json.loads(request.content) if request.content else dict(request.url.params)
            status, body = erp.answer(
                request.method, request.url.path[1:], asked, request.headers.get("Idempotency-Key")
            )
            return httpx.Response(status, json=body)

        return {Http: lambda: Http(transport=httpx.MockTransport(answer))}

    def check(odf):
        assert set(Counter(erps[-1].postings.values()).values()) <= {1}

    def says_yes(task):
        return None if task.error else yes_to(task)

    options = {"bindings": fakes, "answer": says_yes, "check": check, "wait": 15 * 86_400, "erpUrl": "http://127.0.0.1"}
    report = fault_sweep("accounts_payable", {"invoices": [SHEET]}, **options)
    report.assert_sound()
    assert "invoices/Post" in str(report) and "invoices/ChasePayment" in str(report)
