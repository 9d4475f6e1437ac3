"""Why there is nothing to act on, in words that lead to what there is."""

from odf.app.records import waits_for
from odf.engine import RUNNING, STILL_OPEN, Changes, Token, Txn, kin


def why_no_error(changes: Changes, txn: Txn, tokens: list[Token]) -> str:
    public, said = changes.engine.ids.public, f"it is {txn.status}"
    if recovered := txn.data.get(kin.Recovered):
        return f"{said}, and {public(recovered.successor)[:8]} has taken over"
    for (error,) in changes.query(f"SELECT id FROM {{error}} WHERE root_id = ? AND {STILL_OPEN} LIMIT 1", txn.root_id):
        return f"{said}, and the error {public(error)[:8]} of its family holds it"
    for token in sorted(tokens, key=lambda token: (token.pending, token.state)):
        reason = waits_for(token.state, token.wait_key, token.due is not None, token.attempt > 0, token.pending > 0)
        doing = f"waits ({reason})" if reason else "is running" if token.state == RUNNING else "is ready to run"
        return f"{said}, and {doing} at '{token.node}'"
    return said
