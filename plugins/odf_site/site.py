"""The site: which use cases it has, and the commands that start, stop and reload one."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from loguru import logger

from odf.app import Odf
from odf.core import UsageError
from odf_site import folders
from odf_site.member import Member, SiteOptions

Command = Literal["start", "stop", "reload"]
_STATE = "site"
_START_SECONDS = 120


class Site:
    """Entering it starts every use case but those that were stopped. Leaving it lets them finish, side by side."""

    def __init__(self, folder: Path, odf: Odf, terms: SiteOptions) -> None:
        self.folder, self.terms, self.odf = folder, terms, odf
        self.members: dict[str, Member] = {}
        """Replaced at each change, so any thread may read it."""
        self._lock, self._is_closed = threading.Lock(), False
        self.look()

    def __enter__(self) -> Self:
        stopped = self.odf.plugin_state(_STATE).get("stopped", [])
        for name, member in self.members.items():
            if name in stopped:
                member.phase = "stopped"
            else:
                member.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_closed = True
        with ThreadPoolExecutor(len(self.members) or 1) as pool:
            list(pool.map(Member.close, self.members.values()))

    def look(self) -> dict[str, Member]:
        """Take note of folders that have come or gone. A new one waits for `start`, since it may be half copied."""
        with self._lock:
            if not self._is_closed:
                found = folders.find(self.folder)
                members = {name: Member(found[name], self.terms, "new") for name in found.keys() - self.members.keys()}
                members |= {name: one for name, one in self.members.items() if name in found or not _is_at_rest(one)}
                for name, folder in found.items():
                    members[name].folder = folder  # it may be spelled otherwise by now
                self.members = dict(sorted(members.items()))
            return self.members

    def command(self, member: Member, command: Command, by: str, force: bool = False) -> str:
        """Carry it out, and say what came of it. Raises if the code is refused or doesn't start."""
        with _alone(member):
            if command == "stop":
                self._note(member, "stop_use_case", by, is_stopped=True)
                member.stop()
                return f"Stopped {member.name}."
            if command == "start" and not _is_at_rest(member):
                raise UsageError(f"the use case {member.name} is started already; reload it to take new code")
            if command == "reload" and _is_at_rest(member):
                raise UsageError(f"the use case {member.name} is not started, so there is nothing to reload; start it")
            remarks = self._approve(member, by, force)
            self._note(member, f"{command}_use_case", by, is_stopped=False, forced=force or None, remarks=remarks)
            member.stop()
            member.start()
        _await_start(member)
        return "\n".join([f"{'Started' if command == 'start' else 'Reloaded'} {member.name}.", *remarks])

    def _approve(self, member: Member, by: str, force: bool) -> list[str]:
        before, member.phase = member.phase, "checking"
        try:
            return member.approve(force)
        except UsageError as error:
            member.refusal = str(error)
            self._note(member, "refuse_code", by)
            raise UsageError(
                f"the use case {member.name} stays as it was, since its code is refused: {error}"
            ) from None
        finally:
            member.phase = before

    def _note(self, member: Member, action: str, by: str, is_stopped: bool | None = None, **detail: Any) -> None:
        """In the log and the audit trail. A use case that was stopped stays so when the site starts again."""

        def change(state: dict[str, Any]) -> dict[str, Any]:
            others = [name for name in state.get("stopped", []) if name != member.name]
            return state if is_stopped is None else state | {"stopped": others + [member.name] * is_stopped}

        self.odf.change_plugin_state(_STATE, change, action=action, by=by, usecase=member.name, **detail)
        logger.info("{}: {}, by {}", member.name, action.replace("_", " "), by)


def _is_at_rest(member: Member) -> bool:
    return member.phase in ("new", "stopped")


@contextmanager
def _alone(member: Member) -> Iterator[None]:
    if not member.commanding.acquire(blocking=False):
        raise UsageError(
            f"the use case {member.name} is {member.state}, for an earlier command; try again when that is done"
        )
    try:
        yield
    finally:
        member.commanding.release()


def _await_start(member: Member) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while member.state == "starting" and time.monotonic() < deadline:
        time.sleep(0.05)
    if trouble := member.trouble:
        raise UsageError(
            f"the use case {member.name} passed its check, but does not start. {trouble.summary}: {trouble.detail}"
        )
    if member.state != "running":
        raise UsageError(f"the use case {member.name} passed its check, and is now {member.state}")
