"""The ERP's API, as the tasks use it."""

from decimal import Decimal
from typing import NewType

from injector import provider, singleton
from odf_http import Http

from odf.core import OdfModule

from .flaky_erp import FlakyErp
from .models import Invoice, Settings

ErpUrl = NewType("ErpUrl", str)


class Erp:
    def __init__(self, http: Http, url: ErpUrl) -> None:
        self.http, self.url = http, url

    def ordered(self, order: str) -> Decimal | None:
        total = self.http.get(f"{self.url}/orders", params={"order": order}).json()["total"]
        return None if total is None else Decimal(total)

    def post(self, invoice: Invoice, key: str) -> str:
        body = {"number": invoice.number, "total": str(invoice.total), "key": key}
        return str(self.http.post(f"{self.url}/postings", json=body).json()["posting"])

    def find_posting(self, key: str) -> str | None:
        posting: str | None = self.http.get(f"{self.url}/postings", params={"key": key}).json()["posting"]
        return posting

    def reverse(self, posting: str) -> None:
        self.http.post(f"{self.url}/reversals", json={"posting": posting})

    def note(self, book: str, invoice: Invoice) -> None:
        """These books honour the idempotency key that `Http` sends."""
        self.http.post(f"{self.url}/{book}", json={"number": invoice.number})


class ErpModule(OdfModule):
    @singleton
    @provider
    def url(self, settings: Settings) -> ErpUrl:
        return ErpUrl(settings.erp_url or FlakyErp().serve())
