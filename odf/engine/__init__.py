"""The kernel that runs Python processes and BPMN alike. These names are for extensions; use cases need none."""

from odf.engine.attempt import Attempt, Outcome, current_attempt
from odf.engine.changes import Changes
from odf.engine.compiler import Builder
from odf.engine.container import Plan
from odf.engine.engine import Engine
from odf.engine.graph import Graph, Node
from odf.engine.machine import Machine
from odf.engine.rows import Cell, Token, Txn
from odf.engine.seams import Gate, Listener, Move, Participant, StaleWrite, Write
from odf.engine.steps import TaskNode
from odf.engine.worker import Shift, Worker, next_due

__all__ = [
    "Attempt",
    "Builder",
    "Cell",
    "Changes",
    "Engine",
    "Gate",
    "Graph",
    "Listener",
    "Machine",
    "Move",
    "Node",
    "Outcome",
    "Participant",
    "Plan",
    "Shift",
    "StaleWrite",
    "TaskNode",
    "Token",
    "Txn",
    "Worker",
    "Write",
    "current_attempt",
    "next_due",
]
