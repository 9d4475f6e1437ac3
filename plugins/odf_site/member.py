"""One use case of a site: its worker and its console, each a process that is started again when it ends."""

import json
import re
import secrets
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal
from urllib.parse import quote

import psutil
from loguru import logger
from odf_console.addresses import USE_CASES
from odf_console.server import KEY, LISTENING

from odf.app import Outlook
from odf.cli.text import plain
from odf.core import UsageError
from odf.system.children import ChildProcess
from odf.system.supervisor import Backoff, Exit, Program, Supervisor
from odf_site.folders import Folder
from odf_site.settings import SiteSettings

State = Literal["new", "stopped", "starting", "running", "failing", "not answering", "frozen", "checking", "stopping"]
WORKER, CONSOLE = "worker", "console"
CHECK_SECONDS, CONSOLE_SECONDS = 120, 10
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class SiteOptions:
    """What the site gives each of its use cases."""

    url: str
    settings: SiteSettings
    logs_json: bool = False

    def environment(self, folder: Folder) -> dict[str, str]:
        own = {"ODF_CONSOLE_URL": self.url_of(folder.name)} | ({"ODF_LOG_FORMAT": "json"} if self.logs_json else {})
        return folder.environment(self.settings.shared_variables) | own

    def url_of(self, name: str) -> str:
        return f"{self.url}{USE_CASES}/{quote(name)}"


@dataclass(frozen=True)
class Trouble:
    """`detail` is what the use case's code said. That may be anything, so only its admins see it."""

    summary: str
    detail: str
    time: float


class Member:
    """`port` is its console's, while that listens. `refusal` is why the code on disk was not taken."""

    def __init__(self, folder: Folder, terms: SiteOptions, resting: State) -> None:
        self.folder, self.name, self._terms = folder, folder.name, terms
        self.phase: State | None = resting
        """Its state, unless its processes tell that."""
        self.port: int | None = None
        self.key, self.restarts, self.is_silent = "", 0, False
        self.refusal: str | None = None
        self.would_hold = False
        self.commanding = threading.Lock()
        self._troubles: dict[str, Trouble] = {}
        self._said = {part: deque[str](maxlen=100) for part in (WORKER, CONSOLE)}
        self._supervisor = Supervisor(self._on_exit)
        self._lock, self._is_closed, self._checks = threading.Lock(), False, set[ChildProcess]()

    @property
    def state(self) -> State:
        if self.phase:
            return self.phase
        if not self.port or not (worker := self.pids().get(WORKER)):
            return "failing" if self._troubles else "starting"
        return "not answering" if self.is_silent else "frozen" if self._is_frozen(worker) else "running"

    @property
    def trouble(self) -> Trouble | None:
        """The latest, until it has run for a while."""
        latest = max(self._troubles.copy().values(), key=lambda one: one.time, default=None)
        return latest if latest and (self.state == "failing" or time.time() < latest.time + Backoff.steady) else None

    def pids(self) -> dict[str, int | None]:
        return self._supervisor.pids()

    def start(self) -> None:
        self._troubles, self.phase, self.refusal, self.key = {}, None, None, secrets.token_urlsafe()
        try:
            environment = self._terms.environment(self.folder)
        except UsageError as error:
            self._note("", "It could not be started", str(error))
            return
        workers = self._terms.settings.workers.get(self.name, 1)
        parts = {
            WORKER: (["serve", *[f"--workers={workers}"] * (workers > 1)], environment),
            CONSOLE: (["console", f"--in-site={self.name}"], environment | {KEY: self.key}),
        }
        with self._lock:
            for part, (arguments, variables) in parts.items() if not self._is_closed else ():
                command, on_line = self.folder.command(*arguments), partial(self._on_line, part)
                self._supervisor.start(part, Program(command, self.folder.path, variables, on_line, self._prepare))

    def stop(self) -> None:
        """The console stays for as long as steps run."""
        self.phase = "stopping"
        self._supervisor.stop(WORKER, patience=self._terms.settings.stop_wait)
        self.port = None
        self._supervisor.stop(CONSOLE, patience=CONSOLE_SECONDS)
        self._troubles, self.phase, self.port, self.refusal = {}, "stopped", None, None

    def close(self) -> None:
        """Stop for good, whatever command is under way."""
        with self._lock:
            self._is_closed = True
            for check in self._checks:
                check.kill_tree()
        self.stop()

    def check(self) -> dict[str, Outlook]:
        """`odf check --live` on the code on disk. Raises if that fails."""
        command, environment = self.folder.command("check", "--live", "--json"), self._terms.environment(self.folder)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        try:
            with self._lock:
                if self._is_closed:
                    raise UsageError("the site is stopping")
                self._checks.add(child := ChildProcess(command, cwd=self.folder.path, env=environment, **streams))
        except OSError as error:
            raise UsageError(f"its check could not be started: {error}") from None
        try:
            output, said = (part.decode(errors="replace") for part in child.communicate(timeout=CHECK_SECONDS))
        except subprocess.TimeoutExpired:
            raise UsageError(f"its check did not end within {CHECK_SECONDS} s") from None
        finally:
            with self._lock:
                self._checks.discard(child)
            code = child.end()
        _, start, rest = output.rpartition('{\n  "warnings"')  # an import may print too
        if code or not start:
            raise UsageError(_reason(said.splitlines()) or f"its check exited with code {code}")
        answer, _ = json.JSONDecoder().raw_decode(start + rest)
        return {process: Outlook.model_validate(one) for process, one in answer["live"].items()}

    def approve(self, force: bool = False) -> list[str]:
        """Raises unless the code on disk passes its check and, without `force`, holds no record. Gives the remarks."""
        self.would_hold = False
        outlooks = self.check()
        remarks = [f"{process}: {line}" for process, one in outlooks.items() for line in one.remarks(process)]
        if not force and any(one.held for one in outlooks.values()):
            self.would_hold = True
            raise UsageError("\n".join([*remarks, "To take this code all the same, force it, and then migrate."]))
        return remarks

    def _is_frozen(self, pid: int) -> bool:
        """Whether the system has suspended its worker, or one of several."""
        with suppress(psutil.Error):
            worker = psutil.Process(pid)
            others = worker.children() if self._terms.settings.workers.get(self.name, 1) > 1 else []
            return any(one.status() == psutil.STATUS_STOPPED for one in (worker, *others))
        return False

    def _prepare(self) -> None:
        """A process that died must not come back with the code that was refused."""
        if self.refusal:
            try:
                self.approve()
            except UsageError:
                raise OSError("the code on disk is still refused") from None

    def _on_line(self, part: str, line: str) -> None:
        if part == CONSOLE and (port := re.fullmatch(rf"{LISTENING}([0-9]+)", line)):
            self.port, self.is_silent = int(port[1]), False
        elif line:
            self._said[part].append(line[:_LONGEST_REASON])
            sys.stderr.write(
                f"{_as_json(self.name, line) if self._terms.logs_json else f'{self.name} | {plain(line)}'}\n"
            )

    def _on_exit(self, exit: Exit) -> None:
        self.restarts += 1
        if exit.name == CONSOLE:
            self.port = None
        said = list(self._said[exit.name])
        self._said[exit.name].clear()
        summary, _, why = f"Its {exit.name} {exit.reason}".partition(": ")
        self._note(exit.name, summary, _reason(said) if exit.code and exit.code > 0 else why, exit.wait)

    def _note(self, part: str, summary: str, detail: str, wait: float | None = None) -> None:
        self._troubles[part] = Trouble(summary, detail, time.time())
        then = "reload it when that is mended" if wait is None else f"it starts again in {wait:g} s"
        logger.warning("{}: {}{}; {}", self.name, summary, f" ({detail.splitlines()[-1]})" if detail else "", then)


def _reason(lines: Iterable[str]) -> str:
    """The message with which an odf command ended, or else its last line."""
    text = "\n" + "\n".join(lines).strip()
    return (text.rpartition("\nError: ")[2] if "\nError: " in text else text.rpartition("\n")[2])[-_LONGEST_REASON:]


def _as_json(name: str, line: str) -> str:
    try:
        fields = {**json.loads(line)}
    except (ValueError, TypeError, RecursionError):
        fields = {"message": line}
    return json.dumps(fields | {"usecase": name})
