"""Which attached files belong to a manual task."""

from fnmatch import fnmatchcase

from odf.engine import State, effects
from odf.manual.rows import TaskRow
from odf.store import Link
from odf.store.database import Row

_FILES = "SELECT f.id, f.name, r.id, caller FROM {record} r JOIN {file} f ON f.record_id = r.id WHERE r.txn_id {in}"


def is_named(name: str, pattern: str) -> bool:
    return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())


def files_of(link: Link, task: TaskRow) -> list[int]:
    """Those of its own transaction, the newest first, and those of a parent's that `show` names in full.

    A parent's other files, and another row's, may be other people's business.
    """
    [(parent, text)] = link.all("SELECT parent_id, data FROM {txn} WHERE id = ?", task.txn_id)
    earlier = (State(text).get(effects.Revisits) or effects.Revisits()).earlier if parent is None else []
    files = _own(link, task, link.all(f"{_FILES} ORDER BY f.id DESC", [task.txn_id, *earlier]))
    while parent and (missing := [one for one in task.terms.show if not any(is_named(f[1], one) for f in files)]):
        files += link.all(f"{_FILES} AND f.name {{in}} ORDER BY f.id DESC", [parent], missing)
        parent = link.value("SELECT parent_id FROM {txn} WHERE id = ?", parent)
    first = [file[0] for pattern in task.terms.show for file in files if is_named(file[1], pattern)]
    return list(dict.fromkeys(first + [file[0] for file in files]))


def _own(link: Link, task: TaskRow, files: list[Row]) -> list[Row]:
    """A row has what was attached before its fan-out, and what was attached in its own line of calls."""
    if not task.terms.row:
        return files
    line, (mark, _, row) = [task.record_id], task.terms.row
    while line[-1] != row and (caller := link.value("SELECT caller FROM {record} WHERE id = ?", line[-1])):
        line.append(caller)
    return [file for file in files if file[0] < mark or file[2] in line or file[3] in line]
