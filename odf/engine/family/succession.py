"""Whether a new transaction may take over from a finished one. Actions and the pages that offer them both ask here."""

from odf.engine.commit import seeds
from odf.engine.commit.state import State
from odf.engine.family import kin, lifecycle
from odf.store import Link
from odf.store.ids import Ids

_SPLIT_AGAIN = "SELECT 1 FROM {txn} WHERE parent_id = ? AND id > ? AND seed = ? LIMIT 1"


def why_not_recoverable(link: Link, ids: Ids, txn: int) -> str | None:
    """The reason as an operator is told it, or `None` if the transaction can be recovered."""
    [(status, root, seed, text)] = link.all("SELECT status, root_id, seed, data FROM {txn} WHERE id = ?", txn)
    data = State(text)
    if status != "ABORTED":
        return f"only an aborted transaction can be recovered, and this one is {status}"
    if recovered := data.get(kin.Recovered):
        return f"it was given again or already recovered, as {ids.public(recovered.successor)}"
    if is_superseded(link, txn):
        return "its row has been split off again since, or its parent was recovered; go on with that one"
    if shares_keys_with_turns(txn, root, seed):
        return "it is a row of a split in a loop, whose turns share their keys; submit its work anew"
    if lifecycle.Forgotten in data:
        return "this transaction was forgotten, and its entities are deleted; submit its input again"
    return None


def shares_keys_with_turns(txn: int, root: int, seed: str) -> bool:
    """A dependent row in a loop has one seed in every turn, so it can't go on apart from its parent."""
    return root != txn and seed.startswith(seeds.LOOPED)


def is_superseded(link: Link, txn: int) -> bool:
    """Whether another transaction has this child's row by now."""
    sql = "SELECT parent_id, seed, data FROM {txn} WHERE id = ?"
    [(parent, seed, _)] = link.all(sql, txn)
    while parent:
        if link.all(_SPLIT_AGAIN, parent, txn, seed):
            return True
        txn, [(parent, seed, text)] = parent, link.all(sql, parent)
        if kin.Recovered in State(text):
            return True
    return False
