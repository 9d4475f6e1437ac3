"""The portal's pages, as the robot works them. Rewrite this file for a portal of your own."""

from decimal import Decimal
from urllib.parse import urlencode

from playwright.sync_api import Error, Page

from odf.core import BusinessError, TaskError

from .claim import Claim


class Portal:
    def __init__(self, page: Page, url: str) -> None:
        self._page, self._url = page, url.rstrip("/")

    def log_in(self, user: str, password: str) -> None:
        self._page.goto(f"{self._url}/login")
        if refusal := self._submit({"User": user, "Password": password}, "Log in"):
            raise TaskError("PORTAL_LOGIN", f"{refusal}; check the secret portal_password", retryable=False)

    def has(self, claim: Claim) -> bool:
        self._open(f"/claims?{urlencode({'claim': claim.claim})}")
        cells = self._page.get_by_role("cell").all_text_contents()
        if cells and (cells[2], Decimal(cells[3])) != (claim.cost_centre, claim.amount):
            raise BusinessError("CLAIM_DIFFERS", f"the portal has this claim as {cells[3]} for {cells[2]}")
        return bool(cells)

    def enter(self, claim: Claim) -> None:
        fields = {"Claim": claim.claim, "Purpose": claim.purpose, "Cost centre": claim.cost_centre}
        self._open("/claims")
        if refusal := self._submit(fields | {"Amount": f"{claim.amount:.2f}"}, "Save"):
            raise BusinessError("CLAIM_REFUSED", refusal)

    def screenshot(self) -> bytes | None:
        try:
            return self._page.screenshot(full_page=True)
        except Error:  # a browser that has died must not hide the error that it caused
            return None

    def _open(self, path: str) -> None:
        self._page.goto(self._url + path)
        self._expect_portal()

    def _submit(self, fields: dict[str, str], button: str) -> str | None:
        """What the portal objects to, if anything."""
        for label, text in fields.items():
            self._page.get_by_label(label, exact=True).fill(text)
        with self._page.expect_navigation():
            self._page.get_by_role("button", name=button).click()
        if (alert := self._page.get_by_role("alert")).count():
            return alert.inner_text()
        self._expect_portal()
        return None

    def _expect_portal(self) -> None:
        """A system error closes the browser, so the retry starts with a new login."""
        if (title := self._page.title()) != "Claims":
            raise TaskError("PORTAL_PAGE", f"expected the page 'Claims', and got '{title}'")
