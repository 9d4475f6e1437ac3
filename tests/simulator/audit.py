"""A look inside: at the end of each commit, what the kernel holds in memory is what it has written."""

from odf.engine import GONE, WAITING, Listener
from odf.engine.commit.rows import CHANGING
from odf.flow.hosts import Hosting


def _only_watches(token):
    hosting = token.data.get(Hosting)
    return hosting and (token.state, token.wait_key) == (WAITING, None) and 0 < token.pending == hosting.watchers


class Audit(Listener):
    """A row that is changed and not saved would be right only until its worker restarts."""

    def __init__(self, world):
        self.world = world

    def settling(self, changes):
        changes.flush()
        for token in changes.loaded_rows()["token"]:
            if _only_watches(token) and changes.graph(token).format == "python":
                self.world.fail("a time limit ends with its steps", token.node)
        for table, rows in changes.loaded_rows().items():
            sql = f"SELECT {', '.join(CHANGING[table])} FROM {{{table}}} WHERE id {{in}}"
            stored = {row[0]: row for row in changes.link.all(sql, [row.id for row in rows])}
            for row in rows:
                if (held := None if getattr(row, "state", None) == GONE else row.changing()) != stored.get(row.id):
                    self.world.fail("every change is saved", f"{table} {held} is stored as {stored.get(row.id)}")
