"""A use case with a record in every state that the console shows differently, and a crawler of its pages."""

import re
from collections import Counter
from urllib.parse import parse_qsl, urljoin, urlsplit

from console_site import BANK, PROCESSES, Ledger
from fastapi.routing import iter_route_contexts
from lxml import html
from odf_console.app import create_app
from pydantic import BaseModel
from starlette.routing import compile_path

from odf.core import BotTask, ManualTask, Process, Step, WaitFor
from odf.recovery import CircuitBreaker
from odf.transaction import CurrentTransaction, Files


class Finish(BotTask):
    def run(self):
        print("finishing")
        return {"finished": True}


class Park(BotTask):
    def __init__(self, current: CurrentTransaction):
        self.current = current

    def run(self):
        self.current.get().status = "PARKED"
        return self.current.to_task_output()


class Scan(BotTask):
    def __init__(self, files: Files):
        self.files = files

    def run(self):
        self.files.attach("letter.txt", "Please pay.")
        return {"lines": [{"item": "nails", "count": 2}]}


class Line(BaseModel):
    item: str
    count: int


class Reviewed(BaseModel):
    lines: list[Line]


SETTINGS = {"errorHandlingModule": "persisting", "name": "Corner shop"}
STOCK = (
    *PROCESSES,
    *BANK[1:],
    Process("done", [Finish]),
    Process("blocked", [Step(Finish, recovery=[CircuitBreaker("archive")])]),
    Process("parked", [Park]),
    Process("late", [WaitFor("paid")], due=lambda record: 0),
    Process("letters", [Scan, ManualTask("Review", Reviewed, teams=["Sales"], show=["letter.txt"])]),
    Process("minutes", [Scan, ManualTask("Sign", teams=["Board"], show=["letter.txt"])]),
)


class Stock:
    """A reference says what kind of record it is, such as `invalid-7`."""

    def __init__(self, start, **settings):
        def open(*steps):
            return start(*STOCK, Process("changed", steps), bindings={Ledger: Ledger()}, **SETTINGS, **settings)

        self._earlier = open(ManualTask("Look"), Finish)
        self.odf, self._number = open(ManualTask("Look"), ManualTask("Look again"), Finish), 0

    def fill(self):
        """Two more of each kind, with one process paused and one breaker open."""
        odf = self.odf
        for process in odf.processes():
            odf.resume(process)
        odf.close_breaker("ledger")
        odf.open_breaker("archive")
        for task in odf.tasks(process="nightly"):
            odf.complete(task.id)
        self._add("changed", "old", self._earlier)
        self._add("orders", "invalid", quantity=0)
        aborted = self._add("refunds", "aborted", quantity=0)
        for process in sorted({one.name for one in STOCK} - {"nightly"}):
            self._add(process, process.replace(" ", "-"))
        odf.run_until_idle()
        odf.abort(*aborted)
        odf.run_until_idle()
        odf.pause("late")

    def hand_to(self, name):
        """One of the tasks for Sales."""
        self.odf.claim(next(task for task in self.odf.tasks(process="letters") if not task.assignee).id, by=name)

    def _add(self, process, kind, odf=None, **fields):
        self._number += 2
        rows = [{"number": f"{kind}-{self._number + n}", **fields} for n in range(2)]
        return (odf or self.odf).submit(process, rows, reference="number")[:]


class Routes:
    def __init__(self, site):
        routes = [route for route in iter_route_contexts(create_app(site.odf, url=site.url).routes) if route.methods]
        self._patterns = [(route.path, compile_path(route.path)[0], route.methods) for route in routes]
        self.all = {(method, route.path) for route in routes for method in route.methods - {"HEAD"}}

    def of(self, method, address):
        path = urlsplit(address).path
        return next((one for one, rule, methods in self._patterns if method in methods and rule.match(path)), path)

    def shape(self, address):
        """What addresses that show the same kind of page have in common."""
        query = {
            name: value if name in ("action", "state") else "" for name, value in parse_qsl(urlsplit(address).query)
        }
        return self.of("GET", address), *sorted(query.items())


def words(element):
    """Its text, without what tells one record of a kind from the next."""
    return re.sub(r"\b(?=\w*\d)[\w,.:]+|s\b", "", " ".join(element.text_content().split()))


def crawl(client, routes):
    """Each kind of page that links lead to, as its address and the response."""
    waiting, seen, shapes = ["/"], {"/"}, Counter()
    while waiting:
        response = client.get(address := waiting.pop(0))
        yield address, response
        if not response.headers.get("Content-Type", "").startswith("text/html"):
            continue
        for link in html.fromstring(response.text).xpath("//a[starts-with(@href, '/') or starts-with(@href, '?')]"):
            target = urljoin(address, link.get("href")).partition("#")[0]
            if target.startswith("/sign-in"):
                continue
            shape, row = routes.shape(target), next(link.iterancestors("tr"), link)
            kind = (shape, words(link), words(row) if "{" in shape[0] and shapes[shape] < 15 else "")
            if {target, kind}.isdisjoint(seen) and shapes[shape] < (30 if "{" in shape[0] else 2):
                seen |= {target, kind}
                shapes[shape] += 1
                waiting.append(target)
