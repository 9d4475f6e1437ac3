"""A use case on a new database, and its interfaces. All run in this process, so that one clock sees them."""

import os
import shlex
import threading
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import processes
from console_site import Site
from odf_console.server import background

from odf.app import Odf
from odf.cli import main

WAYS = ("Python", "BPMN", "CLI", "REST", "Console")


@dataclass
class Action:
    """One feature, as each interface offers it. BPMN is the Python call on the process's twin.

    It covers `items`, by default the scene's size. With `each`, it is given once for each of those values.
    """

    title: str
    python: Callable
    cli: str | None = None
    rest: Callable | None = None
    console: Callable | None = None
    each: list | None = None
    items: int | None = None


class Stage(ExitStack):
    def __init__(self, way, size, folder, new_url):
        super().__init__()
        self.way, self.size, self.folder, self.new_url = way, size, folder, new_url
        self.settings = {"databaseUrl": new_url()}
        self._opened = self.enter_context(ExitStack())
        (folder / "usecase.properties").write_text("code=features\nerrorHandlingModule=persisting\n")
        (folder / "__init__.py").write_text("from processes import Approval, odf_commands, odf_processes\n")

    def deploy(self, edited=False):
        self._opened.close()
        vars(self).pop("client", None)
        processes.deployed.bpmn, processes.deployed.edited = self.way == "BPMN", edited
        if processes.deployed.bpmn:
            (self.folder / "twins.bpmn").write_text(processes.in_bpmn())
        self.odf = self._opened.enter_context(Odf.load(self.folder, **self.settings))
        return self.odf

    @cached_property
    def client(self):
        site = Site(self.odf, self._opened.enter_context(background(self.odf, port=0, say=str)))
        client = site.program("admin") if self.way == "REST" else site.user("admin", name="ada")
        self._opened.callback(client.close)
        return client

    def prepare(self, action):
        """How this stage's interface gives the action, or `None` if it does not offer it."""
        if self.way in ("Python", "BPMN"):
            return action.python
        if self.way == "CLI":
            return action.cli and (lambda *value: self.command(action.cli.format(*value)))
        if request := action.rest if self.way == "REST" else action.console:
            client = self.client
            return lambda *value: request(client, *value)
        return None

    def command(self, line):
        options = ["-u", str(self.folder), *(f"-D{key}={value}" for key, value in self.settings.items())]
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            assert main.main([*options, *shlex.split(line)], standalone_mode=False) in (None, 0, 3), line


def get(address):
    """With every further page of a list in the API."""

    def request(client, *value):
        following = address.format(*value)
        while following:
            following = client.get(following).raise_for_status().links.get("next", {}).get("url")

    return request


def post(address, **body):
    return lambda client, *value: client.post(address.format(*value), json=body).raise_for_status()


def send(address, action=None, **typed):
    """Open a page, send its form, and wait for the job that this may start."""

    def request(client, *value):
        client.send_form(address.format(*value), typed, action and action.format(*value)).raise_for_status()
        for thread in threading.enumerate():
            if thread.name == "odf-console-job":
                thread.join()

    return request
