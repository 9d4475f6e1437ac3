"""Chromium opens every kind of page and presses every button that it finds, as each role.

Afterwards no route, template or button in a template may be left unreached. If one is, add what shows it to the stock.
"""

import re
import threading
from urllib.parse import urljoin

import httpx
import pytest
from console_site import PASSWORD
from console_stock import Routes, Stock, crawl, words
from jinja2 import FunctionLoader
from lxml import html
from odf_console.templating import TEMPLATES
from servers import wait_for

FOR_PROGRAMS = ("/api/", "/metrics", "/healthz")
PHONE = 360
_FILL = """form => {
  form.querySelectorAll("details").forEach(part => part.open = true);
  const samples = {date: "2030-01-31", "datetime-local": "2030-01-31T08:00", password: PASSWORD};
  for (const field of form.elements) {
    const isChoice = field.type === "checkbox" && field.name && !field.name.startsWith("remove");
    if (field.type === "radio" && !form.querySelector(`[name="${field.name}"]:checked`)) field.click();
    else if (isChoice && !form.querySelector("[type=checkbox]:checked")) field.click();
    else if (!(field.required || field.ariaRequired) || field.value) continue;
    else if (field.options) field.selectedIndex = field.options.length - 1;
    else field.value = samples[field.type] ?? String(Date.now() % 1e6 + 1);
  }
}""".replace("PASSWORD", repr(PASSWORD))


@pytest.fixture
def templates(monkeypatch):
    """Marks each button with its place in its template. Gives all templates and buttons, and the templates used."""
    loader, used = TEMPLATES.loader, set()

    def marked(name):
        source = loader.get_source(TEMPLATES, name)[0]
        place = lambda found: f"{name}:{source.count(chr(10), 0, found.start()) + 1}@{found.start()}"  # noqa: E731
        return re.sub(r"<button\b", lambda found: f'<button data-source="{place(found)}"', source)

    monkeypatch.setattr(TEMPLATES, "loader", FunctionLoader(lambda name: used.add(name) or marked(name)))
    monkeypatch.setattr(TEMPLATES, "cache", {})
    names = set(loader.list_templates())
    return names, {place for name in names for place in re.findall('data-source="(.*?)"', marked(name))}, used


class Walker:
    def __init__(self, page, site, stock):
        self.page, self.site, self.stock, self.routes = page, site, stock, Routes(site)
        self.reached, self.sources, self.faults = set(), set(), []
        page.set_viewport_size({"width": PHONE, "height": 700})
        page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")  # so that no page refreshes
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("response", self._note)

    def _note(self, response):
        method = response.request.method
        if response.status < 400:
            self.reached.add((method, self.routes.of(method, response.url)))
        elif response.status != 422 and response.url.startswith(self.site.url):
            self.faults.append((response.status, method, response.url))

    def walk(self, name):
        """A press may use up what another button needs, so it goes round until each that it has seen is pressed."""
        opened, pressed = set(), set()
        for round in range(6):
            self.stock.fill()
            self.stock.hand_to(name)
            self.site.accounts.add_user(f"a colleague of the {name}, {round}", "clerk", ["Sales"])
            buttons = self._discover(opened)
            for kind in sorted(set(buttons) - pressed, key=lambda kind: "confirm" in kind[1] or "change" in kind[1]):
                if any(self._try(address, kind) for address in buttons[kind][:4]):
                    pressed.add(kind)
            if pressed >= set(buttons):
                break
        assert set(buttons) - pressed == set(), name
        self.page.goto(self.site.url)
        self.page.get_by_role("searchbox").first.fill("credit-checks")
        with self.page.expect_event("load"):
            self.page.keyboard.press("Enter")
        self.press(self.page.get_by_role("button", name="Sign out"))

    def _discover(self, opened):
        cookies = {one["name"]: one["value"] for one in self.page.context.cookies()}
        buttons = {}
        for address, response in crawl(self.site.client(cookies=cookies), self.routes):
            assert response.status_code == 200, f"a link leads to {address}: {response.status_code}"
            is_page = response.headers["Content-Type"].startswith("text/html")
            if (shape := self.routes.shape(address)[0]) not in opened:
                opened.add(shape)
                self._open(address) if is_page else self.page.evaluate("to => fetch(to).then(() => {})", address)
            for kind in self._kinds(response.text, address) if is_page else ():
                buttons.setdefault(kind, []).append(address)
        return buttons

    def _kinds(self, text, address):
        """The page's buttons, each as its place, where it sends to, and its words."""
        kinds = []
        for button in html.fromstring(text).xpath("//main//button"):
            named = button.xpath("//form[@id = $id]", id=button.get("form", ""))
            form = next(iter([*named, *button.iterancestors("form")]), {})
            target = urljoin(address, button.get("formaction") or form.get("action") or address)
            method = (button.get("formmethod") or form.get("method") or "get").upper()
            kinds.append((button.get("data-source"), self.routes.of(method, target), words(button)))
        return kinds

    def _open(self, address):
        self.page.goto(self.site.url + address)
        self._check_width()

    def _check_width(self):
        if self.page.viewport_size["width"] != PHONE:
            self.page.set_viewport_size({"width": PHONE, "height": 700})
        assert self.page.evaluate("document.documentElement.scrollWidth") <= PHONE, self.page.url

    def _try(self, address, kind):
        wait_for(lambda: all(thread.name != "odf-console-job" for thread in threading.enumerate()))
        faults = list(self.faults)
        self._open(address)
        assert all(status < 500 for status, *_ in self.faults), address
        if self.faults != faults or kind not in (kinds := self._kinds(self.page.content(), address)):
            self.faults = faults  # what the page was about has gone, so it is refused or lacks the button
            return False
        self.press(self.page.locator("main button").nth(kinds.index(kind)))
        return True

    def press(self, button):
        page = self.page
        self.sources.add(button.get_attribute("data-source"))
        button.evaluate("button => document.querySelectorAll('details').forEach(part => part.open = true)")
        if not button.is_visible():  # a phone's pages leave some out
            page.set_viewport_size({"width": 1280, "height": 700})
        if not button.evaluate("button => button.form && button.type === 'submit'"):
            return button.click()
        button.evaluate(f"button => ({_FILL})(button.form)")
        if ".csv" in button.evaluate("button => button.formAction"):
            with page.expect_download():
                return button.click()
        with page.expect_event("load"):
            button.click()
        assert not self.faults, page.locator("main").inner_text()[:300]
        self._check_width()
        return None


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_page_is_opened_and_every_button_pressed_as_each_role(templates, page, serve, start, issuer, monkeypatch):
    monkeypatch.setenv("ODF_SECRET_OIDC_CLIENT_SECRET", "the console's own secret")
    httpx.put(f"{issuer}/users/9", json={"preferred_username": "clerk", "groups": ["sales"]}, trust_env=False)
    sso = {"oidcIssuer": issuer, "oidcClientId": "console", "oidcClerks": "sales", "oidcTeams": '{"sales": "Sales"}'}
    stock = Stock(start, **sso)
    walker = Walker(page, site := serve(stock.odf), stock)
    # The provider's page links to a style sheet elsewhere.
    page.context.route(lambda url: not url.startswith((site.url, issuer)), lambda route: route.abort())

    page.goto(f"{site.url}/sign-in")
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_placeholder("sub").fill("9")
    page.get_by_role("button", name="Authorize").click()
    page.wait_for_url(f"{site.url}/tasks")
    page.context.unroute_all()
    walker.walk("clerk")

    site.accounts.add_user("viewer", "viewer", password=PASSWORD)
    page.get_by_label("Name").fill("viewer")
    walker.press(page.get_by_role("button", name="Sign in"))
    walker.walk("viewer")

    site.accounts.add_user("operator", "operator", ["Sales"])
    page.goto(site.url + site.accounts.new_link("operator"))
    walker.press(page.get_by_role("button", name="Sign in"))
    walker.walk("operator")

    page.goto(site.said[1].split()[-1])
    stock.fill()
    page.goto(f"{site.url}/tasks/answer?step=Review")  # and a colleague is quicker at one of them
    stock.hand_to("operator")
    walker.press(page.locator("main button.primary"))
    walker.walk("admin")

    assert "no such page" in page.evaluate("fetch('/static/missing').then(response => response.text())")
    names, buttons, used = templates
    routes = {route for route in walker.routes.all if not route[1].startswith(FOR_PROGRAMS)}
    unreached = {"routes": routes - walker.reached, "templates": names - used, "buttons": buttons - walker.sources}
    assert unreached == {"routes": set(), "templates": set(), "buttons": set()}
