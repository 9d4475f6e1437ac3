"""Where features plug into a commit. All of it runs with the write lock held, so none of it may call a user's code."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar

from odf.core import Decision, OdfFrameworkException, UsageError
from odf.engine.commit.state import Piece

if TYPE_CHECKING:
    from odf.engine.attempt.attempt import Outcome
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.rows import Data, Token, Txn


class Course(Enum):
    """What a move means for a step whose effect is in doubt."""

    AGAIN = auto()
    """It runs the step again under its key, which only a repeatable one may."""
    ASKS = auto()
    """It leaves the question to a person, or to a BPMN catch event."""
    GIVES_UP = auto()
    """It undoes or aborts, which only a crash doesn't hold up."""
    ONWARD = auto()
    """It goes on as if the step had not happened, which takes the author's waiver."""


class Move(Decision):
    """What an attempt does to its token. It is plain data, so it can come from another process."""

    __slots__ = ()
    event: ClassVar[str | None] = "step.completed"
    """The history line, if the attempt did not fail."""
    uses_attempt: ClassVar[bool] = True
    """Whether a failure that ends in this move counts as an attempt."""
    opens_error: ClassVar[bool] = False
    is_final: ClassVar[bool] = False
    """Whether it gives the transaction up, so that this never comes to the step again."""
    course: ClassVar[Course] = Course.ONWARD
    passes: ClassVar[bool] = False
    """Whether it finishes the step, be it with a handler's output."""
    is_part: ClassVar[bool] = False
    """Whether it only notes that a part of the step is done."""
    urgent: ClassVar[bool] = False
    """Commit before any other step starts on this lane."""

    def apply(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        raise NotImplementedError

    def starts(self) -> list[str]:
        """The variables of each record that it starts in its own process."""
        return []


class Result(Move, Piece):
    """A move that finishes its step. It can be stored, to stand for a step that must not run again."""

    __slots__ = ()
    passes = True


class Sequel(Piece):
    """What follows once work has been stopped. That may take a while, so it is stored."""

    __slots__ = ()
    needs_node: ClassVar[bool] = True
    """Whether it must wait while the token's node is missing from the code."""

    def follow(self, changes: "Changes", token: "Token") -> None:
        raise NotImplementedError


class Write(ABC):
    """Something that commits with a step, before its move, such as an entity's change. It is plain data."""

    touches: frozenset[object] = frozenset()
    """What it changes, in any terms that `Attempt.see` is called with."""

    @abstractmethod
    def apply(self, changes: "Changes", token: "Token") -> None: ...


class Refused(UsageError):
    """An operator's action does not apply here, and has touched nothing."""


class StaleWrite(OdfFrameworkException):
    """Raised by a `Write` when what the step read has changed since. The step runs again."""


class Participant(ABC):
    """Buffers one attempt's writes. `Attempt.part` makes it; a failure drops it unless it `survives_failure`."""

    survives_failure: ClassVar[bool] = False

    @abstractmethod
    def writes(self) -> list[Write]: ...

    def close(self) -> None:  # noqa: B027
        """Called when the attempt ends or drops this participant."""


class Gate:
    """Decides whether a token may start a node's work, as a limit or a breaker does."""

    limits: ClassVar[bool] = False
    """If so, it guards the outside system, and stands before the step's undo too."""

    def admit(self, changes: "Changes", token: "Token") -> bool:
        """Whether the token may start now. If not, `changes.delay` it."""
        return True

    def settled(self, changes: "Changes", token: "Token", outcome: "Outcome") -> None:
        """An attempt has ended. Its move is applied next."""


class Listener:
    """Hears what happens inside a commit, and may add to that commit. Add one to `engine.listeners`."""

    def status_changed(self, changes: "Changes", txn: "Txn", token: "Token | None") -> None:
        """A step or an operator moved the transaction into a status."""

    def takes_status(self, changes: "Changes", txn: "Txn", status: str, token: "Token") -> bool:
        """A step asks for a status. True if this listener will see to it."""
        return False

    def emptied(self, changes: "Changes", token: "Token") -> None:
        """The last record of its transaction has ended. A status set here still counts as that record's."""

    def finished(self, changes: "Changes", txn: "Txn") -> None:
        """The transaction has no record left."""

    def recovered(self, changes: "Changes", aborted: "Txn", successor: "Txn") -> None:
        """A new transaction takes over from an aborted one."""

    def released(self, changes: "Changes", token: "Token") -> None:
        """The token is taken from where it waited or failed, by something other than what it waited for."""

    def migrated(self, changes: "Changes", token: "Token", was: str) -> None:
        """The token has come to today's definition. `was` is its step's earlier id."""

    def polled(self, changes: "Changes", token: "Token") -> None:
        """The token's step has put itself off, without failing."""

    def error_closed(self, changes: "Changes", token: "Token") -> None:
        """The token's open error was closed."""

    def quiet(self, changes: "Changes", roots: "list[Txn]") -> None:
        """These families, which errors hold, have nothing running."""

    def alerted(self, changes: "Changes", kind: str, detail: "Data") -> None:
        """An alert was raised. Start a record here to deliver it durably."""

    def settling(self, changes: "Changes") -> None:
        """Every token has come to rest. Moves made here are followed too, and then this is called again."""
