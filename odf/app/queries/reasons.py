"""Why there is nothing to act on, in words that lead to what there is."""

from odf.app.queries.selection import WAITS_FOR
from odf.engine import RUNNING, STILL_OPEN, WAITING, Changes, Token, Txn, kin


def why_no_error(changes: Changes, txn: Txn, tokens: list[Token]) -> str:
    public, said = changes.engine.ids.public, f"it is {txn.status}"
    if recovered := txn.data.get(kin.Recovered):
        return f"{said}, and {public(recovered.successor)[:8]} has taken over"
    for (error,) in changes.query(f"SELECT id FROM {{error}} WHERE root_id = ? AND {STILL_OPEN} LIMIT 1", txn.root_id):
        return f"{said}, and the error {public(error)[:8]} of its family holds it"
    for token in sorted(tokens, key=lambda token: (token.pending, token.state)):
        [(reason,)] = changes.query(f"SELECT {WAITS_FOR} FROM {{token}} WHERE id = ?", token.id)
        busy = "is running" if token.state == RUNNING else "is ready to run"
        doing = f"waits ({reason})" if token.state >= WAITING else busy
        return f"{said}, and {doing} at '{token.node}'"
    return said
