"""How far a monitor has read a folder. It is saved in the commit that starts the records of those mails."""

from dataclasses import asdict, dataclass, field

from odf.engine import Attempt, Changes, Token, Write, lookups

ALERT_AFTER = 300
_RELEASES = " (released)"


@dataclass
class Bookmark(Write):
    """Mail from `next_uid` on is new even if someone has opened it.

    A `listed` mail was handed to the monitor, and is not again until it has been acknowledged or seen to be read.
    A `withheld` one is asked for at each poll. `released` has the `Release`s that this poll has heeded.
    """

    cell: str
    validity: int | None = None
    next_uid: int | None = None
    listed: list[int] = field(default_factory=list)
    withheld: list[int] = field(default_factory=list)
    released: list[int] = field(default_factory=list)

    @classmethod
    def load(cls, attempt: Attempt, cell: str) -> "Bookmark":
        with attempt.engine.database.read() as link:
            stored, spans = (lookups.cells.value(link, name) for name in (cell, cell + _RELEASES))
        bookmark = cls(**stored.get("bookmark", {"cell": cell}))
        bookmark.released = sorted(_uids(spans.get(str(bookmark.validity), [])))
        bookmark.listed = sorted(set(bookmark.listed).difference(bookmark.released))
        return bookmark

    def apply(self, changes: Changes, token: Token) -> None:
        changes.cell(self.cell).value = {"bookmark": asdict(self) | {"released": []}}
        releases, spans = changes.cell(self.cell + _RELEASES), list[list[int]]()
        for uid in sorted(_uids(releases.value.get(str(self.validity), [])).difference(self.released)):
            _add(spans, uid)
        releases.value = {str(self.validity): spans} if spans else {}


@dataclass
class Release(Write):
    """A mail was marked as read. If it is unread at the next poll, someone has given it again."""

    cell: str
    validity: int
    uids: list[int]

    def apply(self, changes: Changes, token: Token) -> None:
        spans = changes.cell(self.cell + _RELEASES).value.setdefault(str(self.validity), [])
        for uid in self.uids:
            _add(spans, uid)


def _add(spans: list[list[int]], uid: int) -> None:
    """Each span is a first and a last UID, so the cell stays small while a backlog is worked off."""
    if near := next((span for span in spans[:-20:-1] if span[1] == uid - 1), None):
        near[1] = uid
    else:
        spans.append([uid, uid])


def _uids(spans: list[list[int]]) -> set[int]:
    return {uid for first, last in spans for uid in range(first, last + 1)}


@dataclass
class MissedPoll(Write):
    """Raises one alert once an outage has lasted a while. The next bookmark ends the outage."""

    cell: str
    reason: str

    def apply(self, changes: Changes, token: Token) -> None:
        state = changes.cell(self.cell).value
        lasted = changes.now - state.setdefault("down_since", changes.now)
        if lasted >= ALERT_AFTER and not state.get("alerted"):
            state["alerted"] = True
            message = f"The mailbox could not be read for {lasted / 60:.0f} minutes: {self.reason}"
            changes.alert("mailbox_unreachable", message, token)


@dataclass
class Withheld(Write):
    """Raises an alert for mails that the server lists and will not hand out."""

    cell: str
    uids: list[int]

    def apply(self, changes: Changes, token: Token) -> None:
        uids = ", ".join(map(str, self.uids[:20]))
        message = f"The server does not hand out the mail with UID {uids}; it is asked for again at each poll"
        changes.alert("mail_withheld", message, token, once_per=f"{self.cell} {self.uids[-1]}")
