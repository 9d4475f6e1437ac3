"""The kernel that runs Python processes and BPMN alike. These names are for extensions; use cases need none.

Features and plugins import from here, never from the modules inside.
"""

from odf.engine import lookups
from odf.engine.attempt.attempt import Attempt, Outcome, Slot, current_attempt, running_attempt
from odf.engine.attempt.calls import Calls
from odf.engine.attempt.chain import run_attempt
from odf.engine.attempt.container import Container, Plan, once
from odf.engine.attempt.replay import replay
from odf.engine.attempt.transcript import Line, Transcript
from odf.engine.commit import deadlines, intake, seeds, views, vouched
from odf.engine.commit.changes import BURST, RECHECK, Changes
from odf.engine.commit.deadlines import Moment
from odf.engine.commit.intake import MAX_KEY, Submission, SubmitOptions
from odf.engine.commit.moves import ENTER, SKIP, Finish, Proceed, Skip, encode_rows
from odf.engine.commit.ordering import Ordering
from odf.engine.commit.rows import (
    EXEMPT,
    FAILED,
    GONE,
    HELD,
    HISTORY,
    READY,
    RUNNING,
    STANDING,
    WAITING,
    Cell,
    Covered,
    Data,
    Locals,
    Routed,
    Token,
    Txn,
    data_of,
)
from odf.engine.commit.settling import Mishaps, may_pass
from odf.engine.commit.state import Lifetime, Piece, State
from odf.engine.commit.timers import POLL_KEY, next_due
from odf.engine.definition.catalog import unknown
from odf.engine.definition.compiler import Builder, Exit, add_task, as_step, compile_process, naming
from odf.engine.definition.graph import Graph, Missing, Node, Nodes
from odf.engine.definition.marks import function_mark
from odf.engine.definition.steps import TaskNode
from odf.engine.engine import Engine, Runner
from odf.engine.family import (
    actions,
    children,
    doubts,
    effects,
    errors,
    holds,
    inputs,
    keeping,
    kin,
    lifecycle,
    migration,
    names,
    restart,
    stopping,
    succession,
    undo_log,
)
from odf.engine.family.effects import UNDO, Doubt, Effect
from odf.engine.family.errors import STILL_OPEN, OpenError, open_error, read_halts
from odf.engine.family.kin import Ending
from odf.engine.family.undo import start_undoing
from odf.engine.family.undo_log import Rewind, Undo
from odf.engine.machine import Job, Loop, Machine
from odf.engine.reading import read_errors, read_transactions, transaction_of
from odf.engine.seams import Course, Gate, Listener, Move, Participant, Refused, Result, Sequel, StaleWrite, Write
from odf.engine.worker.leaving import left_by_all
from odf.engine.worker.upkeep import SLOT_BITS, standing_tokens
from odf.engine.worker.worker import Shift, Worker

__all__ = [
    "BURST",
    "ENTER",
    "EXEMPT",
    "FAILED",
    "GONE",
    "HELD",
    "HISTORY",
    "MAX_KEY",
    "POLL_KEY",
    "READY",
    "RECHECK",
    "RUNNING",
    "SKIP",
    "SLOT_BITS",
    "STANDING",
    "STILL_OPEN",
    "UNDO",
    "WAITING",
    "Attempt",
    "Builder",
    "Calls",
    "Cell",
    "Changes",
    "Container",
    "Course",
    "Covered",
    "Data",
    "Doubt",
    "Effect",
    "Ending",
    "Engine",
    "Exit",
    "Finish",
    "Gate",
    "Graph",
    "Job",
    "Lifetime",
    "Line",
    "Listener",
    "Locals",
    "Loop",
    "Machine",
    "Mishaps",
    "Missing",
    "Moment",
    "Move",
    "Node",
    "Nodes",
    "OpenError",
    "Ordering",
    "Outcome",
    "Participant",
    "Piece",
    "Plan",
    "Proceed",
    "Refused",
    "Result",
    "Rewind",
    "Routed",
    "Runner",
    "Sequel",
    "Shift",
    "Skip",
    "Slot",
    "StaleWrite",
    "State",
    "Submission",
    "SubmitOptions",
    "TaskNode",
    "Token",
    "Transcript",
    "Txn",
    "Undo",
    "Worker",
    "Write",
    "actions",
    "add_task",
    "as_step",
    "children",
    "compile_process",
    "current_attempt",
    "data_of",
    "deadlines",
    "doubts",
    "effects",
    "encode_rows",
    "errors",
    "function_mark",
    "holds",
    "inputs",
    "intake",
    "keeping",
    "kin",
    "left_by_all",
    "lifecycle",
    "lookups",
    "may_pass",
    "migration",
    "names",
    "naming",
    "next_due",
    "once",
    "open_error",
    "read_errors",
    "read_halts",
    "read_transactions",
    "replay",
    "restart",
    "run_attempt",
    "running_attempt",
    "seeds",
    "standing_tokens",
    "start_undoing",
    "stopping",
    "succession",
    "transaction_of",
    "undo_log",
    "unknown",
    "views",
    "vouched",
]  # fmt: skip
