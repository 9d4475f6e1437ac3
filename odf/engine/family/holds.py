"""A family that errors hold lets its running steps finish, and starts no others."""

from typing import TYPE_CHECKING

from odf.engine.commit.rows import EXEMPT, FAILED, HELD, PASSING, READY, RUNNING, Routed, Token, Txn
from odf.engine.family.effects import Doubt
from odf.engine.family.kin import Ending, lone_token
from odf.engine.family.stopping import Stopped

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes

_BUSY = f"""
    SELECT DISTINCT root_id FROM {{token}}
    WHERE root_id {{in}} AND (state = {RUNNING} OR state = {READY} AND role IN ({EXEMPT}, {PASSING}))"""


def hold(changes: "Changes", root: Txn, reason: str) -> None:
    root.hold = reason
    changes.save(root)
    changes.watched[root.id] = root


def lift(changes: "Changes", root: Txn) -> None:
    root.hold = None
    changes.save(root)
    for token in lone_token(changes, root) or changes.tokens("t.root_id = ? AND t.state = ?", root.id, HELD):
        if token.state == HELD:
            changes.ready(token)


def applies(changes: "Changes", token: Token) -> bool:
    """If its family is held, hold this ready token too. One that is on its way to ask about a doubt goes on."""
    if not token.record.txn.root.hold or token.role in (EXEMPT, PASSING) or Stopped in token.data:
        return False
    if (doubt := token.data.get(Doubt)) and (doubt.reconciling or Routed in token.data):
        return False
    # Holding it can't make the family quiet, and to look would take a pass over all its tokens for each batch.
    was_watched = token.root_id in changes.watched
    changes.place(token, HELD)
    if not was_watched:
        del changes.watched[token.root_id]
    return True


def _is_busy(token: Token) -> bool:
    return token.state == RUNNING or (token.state == READY and token.role in (EXEMPT, PASSING))


def look_at_watched(changes: "Changes") -> None:
    """Tell listeners of each held family in which nothing runs any more."""
    watched, changes.watched = changes.watched, {}
    at_work = {token.root_id for token in changes.changed_tokens.values() if _is_busy(token)}
    roots = [root for root in watched.values() if root.hold and root.id not in at_work and Ending not in root.data]
    unsure = [root.id for root in roots if not any(one.state == FAILED for one in lone_token(changes, root))]
    busy = {row[0] for row in changes.query(_BUSY, unsure)} if unsure else set()
    if quiet := [root for root in roots if root.id not in busy]:
        for listener in changes.engine.listeners:
            listener.quiet(changes, quiet)
