"""How far a monitor has read a folder. It is saved in the commit that starts the records of those mails."""

from dataclasses import asdict, dataclass, field

from odf.engine import Attempt, Changes, Token, Write, data_of

ALERT_AFTER = 300


@dataclass
class Bookmark(Write):
    """Mail from `next_uid` on is new even if someone has opened it. `listed` need not be downloaded again."""

    cell: str
    validity: int | None = None
    next_uid: int | None = None
    listed: list[int] = field(default_factory=list)

    @classmethod
    def load(cls, attempt: Attempt, place: str) -> "Bookmark":
        cell = f"mailbox:{attempt.token.process}:{place}"
        with attempt.engine.database.read() as link:
            stored = data_of(link.value("SELECT value FROM {cell} WHERE name = ?", cell))
        return cls(**stored.get("bookmark", {"cell": cell}))

    def apply(self, changes: Changes, token: Token) -> None:
        changes.cell(self.cell).value = {"bookmark": asdict(self)}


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
