"""A real `odf site` over small use cases, each of which the test steers through files in its folder."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import psutil
from console_site import Client
from odf_site.folders import find
from servers import wait_for

CODE = """
import os
import sys
import time
from pathlib import Path

from pydantic import BaseModel

from odf.core import BotTask, ManualTask, Process, TaskInput, hookimpl

HERE = Path(__file__).parent


class Book(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        if (HERE / "down").exists():
            raise ConnectionError(f"the {HERE.name} ledger is down")
        while (HERE / "hold").exists():
            (HERE / "held").touch()
            time.sleep(0.02)
        with open(HERE / "ledger", "a") as ledger:
            print(self.order["number"], file=ledger)
        return {"release": "first"}


class Answer(BaseModel):
    comment: str = ""


class Post(BotTask):
    def run(self):
        pass


class Look(BotTask):
    def run(self):
        return {"seen": {name: True for name in os.environ}, "prefix": sys.prefix}


@hookimpl
def odf_processes():
    first = ManualTask("First", Answer, teams=["Finance"], priority=lambda order: order.get("priority", "NORMAL"))
    second = ManualTask("Second", Answer, teams=["Finance"], not_by=["First"])
    return [Process("orders", [Book]), Process("approvals", [first, second, Post]), Process("look", [Look])]
"""


def use_case(folder, properties="", code=CODE):
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text(code)
    (folder / "usecase.properties").write_text(f"errorHandlingModule=persisting\n{properties}")
    return folder


def odf(*arguments, **options):
    command = [sys.executable, "-m", "odf.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=280, **options)


class RunningSite:
    """`admin` is a client that has followed the first link. The site is patient, since test machines may be busy."""

    def __init__(self, folder, *options, answer_wait=30, environment=()):
        self.folder, self.log, self.clients = folder, folder.with_suffix(".log"), []
        command = [sys.executable, "-m", "odf.cli", "site", folder, "--port", "0", f"-DanswerWait={answer_wait}"]
        with self.log.open("w") as log:
            variables = {**os.environ, **dict(environment)}
            self.process = subprocess.Popen([*command, *options], stdout=log, stderr=log, env=variables)
        self._seen = set()

    def __enter__(self):
        try:
            wait_for(lambda: "The site has" in self.said or self.process.poll() is not None)
            link = re.search(r"works once: (\S+)", self.said)
            assert link, self.said
            self.url = link[1].partition("/sign-in")[0]
            self.admin = self.client()
            self.admin.get(link[1]).raise_for_status()
            self.api = self.program("admin", f"program {self.process.pid}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for client in self.clients:
            client.close()
        self.family()
        self.process.kill()
        self.process.wait()
        try:
            wait_for(lambda: not self.survivors(), 30)
        finally:
            for process in self.survivors():
                process.kill()

    @property
    def said(self):
        return self.log.read_text()

    def family(self):
        """Every process that the site has had so far, as far as this was called."""
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                self._seen |= set(psutil.Process(self.process.pid).children(recursive=True))
        return self._seen

    def survivors(self):
        alive = []
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                alive += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
        return alive

    def command(self, *arguments):
        return odf("site", self.folder, *arguments)

    def client(self, **options):
        self.clients.append(Client(base_url=self.url, follow_redirects=True, trust_env=False, timeout=200, **options))
        return self.clients[-1]

    def link_for(self, name, roles, teams=""):
        return self._add("user", name, roles, teams)

    def user(self, name, roles, teams=""):
        client = self.client()
        client.follow(self.link_for(name, roles, teams)).raise_for_status()
        return client

    def program(self, roles, name, teams=""):
        return self.client(headers={"Authorization": f"Bearer {self._add('token', name, roles, teams)}"})

    def _add(self, kind, name, roles, teams):
        made = self.admin.send_form("/users", {"kind": kind, "name": name, "role": roles, "teams": teams})
        return re.search(r'class="secret">(.*?)<', made.raise_for_status().text)[1]

    def usecases(self):
        return {one["name"]: one for one in self.api.get("/api/usecases").raise_for_status().json()}

    def until(self, state, *names):
        def reached():
            found = self.usecases()
            return all(found[name]["state"] == state for name in names or found) and found

        found = wait_for(reached)
        if state == "running":
            wait_for(lambda: all((self.usecases()[name]["status"] or {}).get("workers") for name in names or found))
        return self.usecases()

    def submit(self, name, process, *numbers, **fields):
        body = {"rows": [{"number": number, **fields} for number in numbers], "reference": "number"}
        self.api.post(f"/u/{name}/api/processes/{process}/records", json=body).raise_for_status()

    def records(self, name, **filters):
        return self.api.get(f"/u/{name}/api/records", params={"limit": 1000, **filters}).raise_for_status().json()

    def run(self, name, number, process="orders"):
        """The variables with which one record completes."""
        self.submit(name, process, number)
        return wait_for(lambda: self.records(name, reference=number, state="completed"))[0]["variables"]

    def folder_of(self, name):
        return find(self.folder)[name].path

    def fail(self, name, *numbers):
        (self.folder_of(name) / "down").touch()
        self.submit(name, "orders", *numbers)
        wait_for(lambda: {one["reference"] for one in self.records(name, state="failed")} >= set(numbers))
        (self.folder_of(name) / "down").unlink()

    def task(self, name, number, **fields):
        self.submit(name, "approvals", number, **fields)
        return self.open_task(name, number)

    def open_task(self, name, number):
        return wait_for(lambda: self.api.get(f"/u/{name}/api/tasks", params={"reference": number}).json())[0]["id"]

    def json_lines(self):
        return [json.loads(line) for line in self.said.splitlines() if line.startswith("{")]
