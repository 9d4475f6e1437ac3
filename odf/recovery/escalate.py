"""Pattern 5: ask a person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from odf.core import Duration, Failure, TaskOutput, values
from odf.core.clock import seconds
from odf.core.errors import UnstorableValue
from odf.core.rung import On
from odf.engine import Builder, Changes, Course, Moment, Move, Node, Outcome, Token, actions, errors, lifecycle
from odf.manual import InvalidAnswer, Reply, Request, Reviewing, ask
from odf.manual.corrections import corrected_at, json_or_text
from odf.recovery.ladder import BuiltInRung, PlacedRung


class Review(BaseModel):
    """What to do about the failed step."""

    model_config = ConfigDict(defer_build=True)

    decision: Annotated[Literal["RETRY", "SKIP", "CANCEL"], BeforeValidator(lambda text: str(text).strip().upper())]
    comment: str = ""
    data: Annotated[
        dict[str, Any],
        BeforeValidator(lambda given: json_or_text(given.strip() or "{}") if isinstance(given, str) else given),
        Field(description="Variables to correct before a retry"),
    ] = {}

    @model_validator(mode="after")
    def _corrections_need_a_retry(self) -> Self:
        if self.data and self.decision != "RETRY":
            raise ValueError("corrected data only goes with RETRY")
        return self


class Escalate(BuiltInRung):
    """A rung that asks a person whether to retry, skip or cancel. Their task is alerted once it is past `due`."""

    def __init__(
        self, teams: Sequence[str] = (), priority: str = "HIGH", due: Duration | None = None, *, on: On = None
    ) -> None:
        super().__init__(on=on)
        self.teams, self.priority, self.due = teams, priority, due

    def install(self, builder: Builder, place: PlacedRung) -> None:
        self._request()

    def takes_unnamed(self, failure: Failure) -> bool:
        return True

    def decide(self, failure: Failure, used: int) -> TaskOutput:
        return _Ask(replace(self._request(), description=f"{failure.code}: {failure.message}"))

    def _request(self) -> Request:
        due = None if self.due is None else Moment(seconds(self.due), True)
        return Request("", teams=self.teams, priority=self.priority, due=due)


@dataclass(slots=True)
class _Ask(Move):
    request: Request
    opens_error = True
    course = Course.ASKS

    def __str__(self) -> str:
        return f"asking {', '.join(self.request.teams) or 'a person'}"

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        assert outcome.failure
        error = errors.open_error(changes, token, outcome.failure)
        ask(changes, token, replace(self.request, name=f"Review {token.node}"), error, token.variables, is_review=True)
        lifecycle.arrive(changes, token.record.txn.root)  # an independent child that failed has arrived


class _Reviewed(Reviewing):
    def answered(self, changes: Changes, token: Token, reply: Reply, task: int) -> None:
        answer = reply.whole
        if answer["decision"] == "RETRY":
            try:
                data = values.pack(corrected_at(changes, token, values.unpack(answer["data"])))
            except (ValueError, UnstorableValue) as error:
                raise InvalidAnswer({"data": str(error)}) from None
            actions.retry(changes, token, data)
        elif answer["decision"] == "SKIP":
            actions.skip(changes, token)
        else:
            actions.abort(changes, token)


def take_reviews(builder: Builder, node: Node) -> None:
    """On every step, since a manual task may outlive the `Escalate` that opened it."""
    node.parts[Reviewing] = _Reviewed(Review)
