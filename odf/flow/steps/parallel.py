"""`Parallel`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from odf.core import Failure, Parallel, TaskError, UsageError, values
from odf.engine import Builder, Changes, Exit, Token, views
from odf.flow.hosts import Host
from odf.flow.steps.building import enclose, name_of
from odf.manual import Question


class Fork(Host):
    """The node of a `Parallel` step, which starts its branches.

    Its token stays here for the join, and after a conflict there.
    """

    kind = "parallel"
    unskippable = "its branches disagree, so it can't be skipped; retry it with the value that holds, or abort"

    def open(self, changes: Changes, token: Token, evaluated: list[Any]) -> None:
        if views.Branches in token.data:
            self.stopped(changes, token, {})
        else:
            self.passed(changes, token)
            super().open(changes, token, evaluated)

    def start_work(self, changes: Changes, token: Token) -> None:
        for place, entry in enumerate(filter(None, changes.graph(token).next[self.id][1:]), 1):
            changes.spawn(token, entry, views.for_branch(token, place))

    def stopped(self, changes: Changes, token: Token, payload: values.Variables) -> None:
        if conflicts := views.conflicts(token):
            told = "; ".join(f"'{name}' {_told(each)}" for name, each in conflicts.items())
            advice = f"say which holds with `odf retry ID --set {next(iter(conflicts))}=VALUE`"
            error = TaskError("BRANCH_CONFLICT", f"its branches disagree: {told}; {advice}", retryable=False)
            changes.fail(token, Failure.of(error, changes.engine.mask), "logic")
        else:
            views.merge(changes, token)
            changes.log("step.passed", token, joined=True)
            self.proceed(changes, token)


def _told(each: dict[int, Any]) -> str:
    shown = {
        place: "removed" if value == views.REMOVED else repr(values.unpack(value)) for place, value in each.items()
    }
    return "is " + " and ".join(f"{value[:100]} in branch {place}" for place, value in shown.items())


def add_parallel(builder: Builder, parallel: Parallel, later: Iterator[Any]) -> tuple[str, list[Exit]]:
    if len(parallel.branches) < 2:
        raise UsageError("it takes two or more lists of steps, as in Parallel([Post], [Archive])")
    id = builder.fallible(Fork(builder.unique(name_of(parallel))), exits=1 + len(parallel.branches))
    askers = defaultdict[str, dict[int, str]](dict)
    for place, steps in enumerate(parallel.branches, 1):
        for node in map(builder.nodes.__getitem__, enclose(builder, id, place, steps)):
            for field in node.parts[Question].aliases() if node.kind == "manual" else ():
                askers[field].setdefault(place, node.id)
    for field, tasks in askers.items():
        if len(tasks) > 1:
            names = " and ".join(f"'{task}'" for task in tasks.values())
            builder.warnings.append(f"the forms of {names} share the field '{field}', so '{id}' fails if they differ")
    return id, [(id, 0)]
