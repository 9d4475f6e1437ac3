"""What a parallel branch sets stays in its own view of the variables until the branches meet."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import orjson

from odf.core import values
from odf.engine.commit import vouched
from odf.engine.commit.state import Lifetime, Piece

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.commit.rows import Token

REMOVED = {"$odf": ["removed", ""]}
"""Stands for a variable that a branch has dropped. No packed value looks like it."""


@dataclass(frozen=True, slots=True)
class BranchView(Piece):
    """On each token of a branch: what the branches around it had set, and what it has set itself."""

    stored_as = "view"
    lifetime = Lifetime.BRANCH
    depth: int
    place: int
    outer: values.Variables
    own: values.Variables

    def over(self, variables: str) -> str:
        return values.dump(_laid_over(variables, self.outer | self.own)) if self.outer or self.own else variables


@dataclass(slots=True)
class Branches(Piece):
    """On a token whose branches have ended: the place of each, and what it set."""

    stored_as = "branches"
    ended: list[tuple[int, values.Variables]] = field(default_factory=list)


def _laid_over(variables: str, edits: values.Variables) -> values.Variables:
    return {name: value for name, value in (orjson.loads(variables) | edits).items() if value != REMOVED}


def for_branch(token: "Token", place: int) -> BranchView:
    view = token.data.get(BranchView)
    return BranchView(view.depth + 1, place, view.outer | view.own, {}) if view else BranchView(1, place, {}, {})


def write(changes: "Changes", token: "Token", patch: values.Variables, replaces: bool) -> None:
    """For the token, and for those of its branch that go on when it has ended."""
    if replaces:
        seen = orjson.loads(token.variables)
        changed = {name: value for name, value in patch.items() if seen.get(name, REMOVED) != value}
        patch = changed | dict.fromkeys([name for name in seen if name not in patch], REMOVED)
    view = replace(token.data[BranchView], own=token.data[BranchView].own | vouched.without(patch))
    view.over(token.record.variables)  # refuses what would be too large
    one: Token | None = token
    while one and BranchView in one.data and one.data[BranchView].depth == view.depth:
        one.data.put(view)
        changes.save(one)
        one = changes.parent(one)


def hand_in(token: "Token", parent: "Token") -> None:
    """The token is gone. If it was the last of its branch, the parent keeps what that has set."""
    view, around = token.data[BranchView], parent.data.get(BranchView)
    if view.depth > (around.depth if around else 0):
        parent.data.need(Branches).ended.append((view.place, view.own))


def conflicts(token: "Token") -> dict[str, dict[int, Any]]:
    """The variables that the token's branches have set differently, with each one's value."""
    given: dict[str, dict[int, Any]] = {}
    for place, edits in sorted(token.data[Branches].ended, key=lambda branch: branch[0]):
        for name, value in edits.items():
            given.setdefault(name, {})[place] = value
    return {name: each for name, each in given.items() if not name.startswith("_sys_") and _differ(*each.values())}


def _differ(first: Any, *others: Any) -> bool:
    return any(
        values.unpack(one) != values.unpack(first) if REMOVED not in (one, first) else one != first for one in others
    )


def merge(changes: "Changes", token: "Token") -> None:
    """Take what the token's branches agree on, if it had any."""
    if Branches not in token.data:
        return
    disputed, ended = conflicts(token), token.data[Branches].ended
    token.data.pop(Branches)
    edits = {name: value for _, own in ended for name, value in own.items() if name not in disputed}
    if BranchView in token.data:
        write(changes, token, edits, replaces=False)
    else:
        changes.set_variables(token.record, _laid_over(token.record.variables, edits), replace=True)


def correct(changes: "Changes", token: "Token", corrected: values.Variables) -> None:
    """An operator's value takes the place of any that the token's branch, or those that it waited for, have set."""

    def mended(edits: values.Variables) -> values.Variables:
        return {name: corrected.get(name, value) for name, value in edits.items()}

    if branches := token.data.get(Branches):
        branches.ended = [(place, mended(own)) for place, own in branches.ended]
    one: Token | None = token
    while one and (view := one.data.get(BranchView)):
        one.data.put(replace(view, outer=mended(view.outer), own=mended(view.own)))
        changes.save(one)
        one = changes.parent(one)
