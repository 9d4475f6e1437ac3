"""Runs a failed step again on its stored input, outside the chain, and commits nothing."""

from collections.abc import Callable

from odf.core import UsageError
from odf.engine.attempt.attempt import CURRENT, Attempt, Slot
from odf.engine.commit.ledger import Ledger
from odf.engine.commit.rows import NORMAL, RUNNING, Record, Token
from odf.engine.commit.state import State
from odf.engine.engine import Engine
from odf.engine.family.effects import UNDO
from odf.engine.seams import Move

_ERROR = """
    SELECT token_id, record_id, e.txn_id, e.process, definition, step, attempts, input
    FROM {error} e JOIN {record} r ON r.id = e.record_id WHERE e.id = ?"""


def replay(engine: Engine, error: int, on_error: Callable[[BaseException], None] | None) -> Move | BaseException:
    """Run a failed step again without committing, and return its move or what it raised.

    It runs on the calling thread, with no timeout, for a debugger's sake.
    """
    slot = Slot()
    attempt = Attempt(engine, _token_of(engine, error), slot)
    if not attempt.acting.repeatable:
        raise UsageError("this step is not repeatable, and a replay's outside effects are real; use `odf retry`")
    reset = CURRENT.set(attempt)
    try:
        return attempt.move_for(attempt.node.execute(attempt))
    except (Exception, SystemExit) as raised:
        if on_error:
            on_error(raised)
        return raised
    finally:
        for part in attempt.parts.values():
            part.close()
        CURRENT.reset(reset)
        slot.close(engine)


def _token_of(engine: Engine, error: int) -> Token:
    with engine.database.write() as link:
        [(token_id, record_id, txn_id, process, definition, step, attempts, variables)] = link.all(_ERROR, error)
        ledger = Ledger(link, engine.clock.time())
        txn, live = ledger.txn(txn_id), ledger.token(token_id)
    live = live if live and live.node == step else None
    if step == UNDO and not live:
        raise UsageError("this error is of an undo that is over, so there is nothing to replay")
    record = Record(record_id, None, None, None, variables, process, definition, txn_id, txn.started, txn)
    seed, role, data = (live.seed, live.role, live.data) if live else (txn.seed, NORMAL, State())
    return Token(
        token_id, process, step, "", RUNNING, None, None, None, 0, attempts, seed, 0, role, 0, data,
        record_id, txn.root_id, None, record,
    )  # fmt: skip
