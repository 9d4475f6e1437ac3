"""`ManualTask`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from odf.core import ManualTask, TaskError, TaskOutput, TaskVariable, UsageError, values
from odf.core.clock import seconds
from odf.core.typed import is_model
from odf.engine import (
    ENTER,
    EXEMPT,
    Attempt,
    Builder,
    Changes,
    Exit,
    Missing,
    Moment,
    Move,
    Node,
    Outcome,
    Token,
    naming,
)
from odf.flow.functions import Formula
from odf.flow.times import At
from odf.manual import UNANSWERED, Question, Request, ask
from odf.manual.stored_form import form_of

_COMPUTABLE = ("description", "teams", "assignee", "priority", "show")


class ManualNode(Node):
    """The node of a `ManualTask` step. It only needs a worker if functions of the record say what it asks."""

    kind = "manual"
    unskippable = UNANSWERED

    def __init__(self, id: str, request: Request, question: Question) -> None:
        super().__init__(id, request.name)
        self._request, self.parts[Question] = request, question
        self.formulas: dict[str, Formula] = {}
        self.due: At | None = None

    def enter(self, changes: Changes, token: Token) -> None:
        if _needs_nobody(token):
            changes.log("step.skipped", token)
            self.proceed(changes, token)
        else:
            _ask(changes, token, self._request)

    def execute(self, attempt: Attempt) -> TaskOutput:
        if not self.works or _needs_nobody(attempt.token):
            return ENTER
        computed = {option: formula.evaluate(attempt) for option, formula in self.formulas.items()}
        if self.due and computed["due"] is not None:
            try:
                computed["due"] = self.due.moment(computed["due"])
            except ValueError as error:
                raise TaskError("INVALID_TIME", str(error), retryable=False) from None
        return _Ask(self._request.worked_out(computed))


@dataclass(slots=True)
class _Ask(Move):
    request: Request
    event = None

    def apply(self, changes: Changes, token: Token, outcome: Outcome) -> None:
        _ask(changes, token, self.request)


def _handling(token: Token) -> values.Variables:
    """The variables of a record that handles errors."""
    return values.decode(token.record.variables) if token.role == EXEMPT else {}


def _needs_nobody(token: Token) -> bool:
    return _handling(token).get(TaskVariable.NEEDS_MANUAL_HANDLING) is False


def _ask(changes: Changes, token: Token, request: Request) -> None:
    error = _handling(token).get(TaskVariable.ERROR)
    ask(changes, token, request, error and changes.engine.ids.number(error["id"]))


def add_manual(builder: Builder, step: ManualTask, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    with naming(f"manual task '{step.name}'"):
        if step.form is not None and not is_model(step.form):
            raise UsageError(f"its form is a pydantic model class, not {step.form!r}")
        if step.hand_over_to and step.due is None:
            raise UsageError("hand_over_to says who gets it when it is overdue, so it needs a due")
        container, options = builder.engine.container, {option: getattr(step, option) for option in _COMPUTABLE}
        due = None if step.due is None else At(step.due, container, is_limit=True)
        request = Request(
            step.name, due=due.fixed if due else None, not_by=step.not_by, hand_over_to=step.hand_over_to,
            remind_after=None if step.remind_after is None else seconds(step.remind_after),
            **{option: given for option, given in options.items() if not callable(given)},
        )  # fmt: skip
        node = ManualNode(builder.unique(step.name), request, question := Question(step.form, step.not_by))
        node.formulas = {option: Formula(given, container) for option, given in options.items() if callable(given)}
        if due and due.formula:
            node.due, node.formulas["due"] = due, due.formula
        node.works, node.traits = bool(node.formulas), _traits(request, question, bool(node.formulas))
        (builder.fallible if node.works else builder.add)(node)
    return node.id, [(node.id, 0)]


def _traits(request: Request, question: Question, is_computed: bool) -> dict[str, Any]:
    options = {name: sorted(one) if isinstance(one, set | frozenset) else one for name, one in asdict(request).items()}
    stored = options | {"due": request.due and list(request.due)}
    mark = question.form and question.schema
    return {"mark": mark, "form": question.schema, "request": stored, "computed": is_computed}


def revive(id: str, traits: dict[str, Any]) -> Node | None:
    """A record whose own definition asks a person still does, whatever today's code has.

    If that took functions, which are gone, a task that is open can be answered, and a record that arrives is held.
    """
    if not (stored := traits.get("request")):
        return None
    request = Request(**stored | {"due": stored["due"] and Moment(*stored["due"])})
    question = Question(form_of(traits["form"]), request.not_by)
    question.schema = traits["form"]
    node = Missing(id, ManualNode.kind) if traits["computed"] else ManualNode(id, request, question)
    node.parts[Question] = question
    return node
