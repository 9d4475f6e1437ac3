"""A look inside: at the end of each commit, what the kernel holds in memory is what it has written."""

from odf.engine import GONE, Listener
from odf.engine.commit.rows import CHANGING


class Audit(Listener):
    """A row that is changed and not saved would be right only until its worker restarts."""

    def __init__(self, world):
        self.world = world

    def settling(self, changes):
        changes.flush()
        for table, rows in changes.loaded_rows().items():
            sql = f"SELECT {', '.join(CHANGING[table])} FROM {{{table}}} WHERE id {{in}}"
            stored = {row[0]: row for row in changes.link.all(sql, [row.id for row in rows])}
            for row in rows:
                if (held := None if getattr(row, "state", None) == GONE else row.changing()) != stored.get(row.id):
                    self.world.fail("every change is saved", f"{table} {held} is stored as {stored.get(row.id)}")
