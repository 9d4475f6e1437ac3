"""A copy does not work by itself: a moved database takes no changes, and a restored one starts paused."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from odf.core import UsageError, hookimpl
from odf.core.clock import moment
from odf.engine import Changes, Engine, Listener, actions, errors
from odf.restores.steps_to_check import processes_with_work
from odf.store import Database, marks
from odf.store.postgres_home import has_recovery_target, home_of
from odf.store.sqlite import Sqlite

if TYPE_CHECKING:
    from odf.store.postgres import Postgres

_ADVICE = "Steps that have run since would run again: see `odf steps-to-check` before you resume"


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.on_open.append(partial(_open_file if isinstance(engine.database, Sqlite) else _open_server, engine))


def refusal_of_moved(database: Database, mark: dict[str, Any]) -> UsageError:
    return UsageError(
        f"{database} was moved to {mark['to']} by `odf copy`, and can only be read. Set databaseUrl to the new"
        " database; or, to give up the move, stop the workers there and run `odf take-back` here"
    )


def take_back(changes: Changes) -> None:
    cell = changes.cell(marks.MOVED)
    if not cell.value:
        raise UsageError(f"{changes.engine.database} was not moved by `odf copy`, so there is nothing to take back")
    copy, cell.value = cell.value["to"], {}
    changes.log("operator.take_back", None, copy=copy)
    _pause(changes, f"was taken back from its move to {copy}")


class _MovedGuard(Listener):
    """Looks in every commit, since a program may have opened the file before it was moved."""

    def settling(self, changes: Changes) -> None:
        if mark := changes.peek(marks.MOVED):
            raise refusal_of_moved(changes.engine.database, mark)


def _open_file(engine: Engine) -> None:
    with engine.database.read() as link:
        is_backup = marks.read(link, marks.BACKUP)
    if is_backup:
        engine.commit(_notice_backup, "odf")
    engine.listeners.append(_MovedGuard())


def _notice_backup(changes: Changes) -> None:
    cell = changes.cell(marks.BACKUP)
    if cell.value:
        taken, cell.value = moment(cell.value["taken"]), {}
        _pause(changes, f"was restored from a backup of {taken.isoformat(timespec='seconds')}")


def _open_server(engine: Engine) -> None:
    cast("Postgres", engine.database).on_new_home(partial(_compare_homes, engine))


def _compare_homes(engine: Engine) -> None:
    with engine.database.read() as link:
        home = home_of(link)
        is_new = home and asdict(home) != marks.read(link, marks.HOME)
    if is_new:
        engine.commit(_notice_home, "odf")


def _notice_home(changes: Changes) -> None:
    cell, home = changes.cell(marks.HOME), home_of(changes.link)
    if not home:
        return
    earlier, cell.value = marks.Home(**cell.value) if cell.value else home, asdict(home)
    if not home.holds_the_tables_of(earlier):
        _pause(changes, "was restored or copied from another")
    elif home.timeline != earlier.timeline and has_recovery_target(changes.link):
        _pause(changes, "was recovered to an earlier point in time")


def _pause(changes: Changes, what: str) -> None:
    reason, processes = f"the database {what}. {_ADVICE}", processes_with_work(changes.engine, changes.link)
    for process in processes:
        if halt := errors.halt_of(changes, process):  # whoever resumes it for the old reason must hear of this one
            errors.set_halt(changes, process, errors.Halt(halt.state, f"{reason}. Before that: {halt.reason}"))
        else:
            actions.pause(changes, process, reason)
    if processes:
        changes.alert("restored", f"Paused {', '.join(processes)}, because {reason}", processes=processes)
    else:
        changes.log("database.restored", None, message=f"the database {what}, with no work to repeat")
