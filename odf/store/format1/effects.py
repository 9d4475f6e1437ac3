"""A family's effect rows. Format 1 kept only what could be undone, so the rest is read from the history."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import orjson

from odf.store.format1.rows import UNDO, Data, Family, Line, Record, Source, Token, Undo

_UNDO_FIELDS = (
    "id", "kind", "txn_id", "record_id", "definition", "node", "seed", "turn", "times", "anchor", "status", "input",
    "result",
)  # fmt: skip
_GOT_PAST = ("step.completed", "step.skipped", "operator.skip", "command.completed")


class Effects:
    def __init__(self, source: Source, family: Family) -> None:
        self.source, self.family = source, family
        self.by_step: dict[str, Data] = {}
        self._marks = defaultdict[int, list[Data]](list)
        """The undoable rows of splits and fan-outs by record, the oldest first."""
        self._later_seeds: dict[int, list[str]] = {}
        """By transaction: the seeds that it would get from a split that runs again."""
        self._kinds: dict[int, dict[str, set[str]]] = {}

    def add(self, record: Record, seed: str, process: str, node: str, stage: str, **columns: Any) -> Data:
        row = self._row(record, seed, process, node, stage) | columns
        row["id"] = row["id"] or self.source.number()
        row["step"] += " (rows)" * (row["kind"] in ("split", "rows"))
        self.by_step.setdefault(row["step"], row)
        self.family.added["effect"].append(row)
        return row

    def _row(self, record: Record, seed: str, process: str, node: str, stage: str) -> Data:
        return {
            "id": 0, "kind": "step", "stage": stage, "step": name_of(record, seed, process, node), "turn": 0,
            "times": 0, "passed": 0, "undoable": 0, "top_id": self.family.top.id, "root_id": record.txn.root_id,
            "txn_id": record.txn.id, "record_id": record.id, "definition": record.definition, "node": node,
            "seed": seed, "holder": None, "status": record.txn.own_status, "anchor": None, "scope": "", "digest": None,
            "note": None, "input": None, "result": None,
        }  # fmt: skip

    # What can be undone

    def add_undos(self) -> None:
        rows = {undo.id: self._add_undo(undo) for undo in self.family.undos.values()}
        for token in self.family.tokens.values():
            if "undo" in token.old:
                self._go_on_undoing(token, rows)
            if token.rewinds:
                token.new["rewind"] = self._rewind(token)
        self._note_rows()

    def _add_undo(self, undo: Undo) -> Data:
        record, process = self.family.records[undo.record_id], self.source.outline(undo.definition).process
        row = self.add(record, undo.seed, process, undo.node, "done", **self._columns(record, undo))
        if "undos" not in self.family.txns[record.txn.root_id].new:  # a child that has just been completed
            row |= {"stage": "final", "undoable": 0, "input": None}
        elif undo.scope == "mark":
            self._marks[record.id].append(row)
        return row

    def _columns(self, record: Record, undo: Undo) -> Data:
        noted = orjson.loads(undo.result)
        columns = {
            "id": undo.id, "undoable": 1, "definition": undo.definition, "holder": undo.taken_by, "input": undo.input,
            "status": noted.get("status") or record.txn.own_status,
            "anchor": self._anchor(record, undo.definition, undo.node),
        }  # fmt: skip
        if undo.scope == "mark":
            return columns | {"kind": "rows" if noted.get("fans_out") else "split"}
        columns |= {"scope": undo.scope, "passed": 1}
        if "locals" in noted:
            return columns | {"kind": "handler", "result": undo.result}
        boxed = {"kind": "proceed", "fields": {"patch": noted.get("result"), "replace": False}}
        return columns | {"result": None if noted.get("result") is None else orjson.dumps(boxed).decode()}

    def _anchor(self, record: Record, definition: str, node: str) -> int | None:
        """The main token that was above the step, if it ran deep in a BPMN process or in one that this called."""
        first = record.txn.records[0]
        if not self.source.outline(first.definition).is_bpmn:
            return None
        is_deep = record is not first or node.partition(">")[0] in self.source.outline(definition).inner
        return first.id if is_deep else None

    def _go_on_undoing(self, token: Token, rows: dict[int, Data]) -> None:
        number, _, record_id, definition, node, scope, given, result = token.old["undo"]
        if not (row := rows.get(number)):  # the handler of an activity around it has dropped the row
            record = self.family.records.get(record_id, token.record)
            undo = Undo(number, record.id, record.seed, definition, node, scope, given, result, token.id)
            row = self._row(record, record.seed, record.process, node, "done") | self._columns(record, undo)
        token.new["undoing"]["effect"] = {name: row[name] for name in _UNDO_FIELDS} | {"input": given}
        token.seed = f"{token.seed} {token.process}"  # format 2 leaves the process out of an undo's key

    def _rewind(self, token: Token) -> Data:
        undone, record = token.old["undone"], token.record
        splits = [row["id"] for one in record.txn.records for row in self._marks[one.id] if row["kind"] == "split"]
        rewind: Data = {"mark": max(splits, default=None) if undone["below"] else None}
        if "node" in undone:
            process = self.source.outline(undone["definition"]).process
            earlier = [one for one in record.txn.records if one.process == process]
            first = record if process == token.process or not earlier else earlier[-1]
            row = self._row(first, first.seed, process, undone["node"], "undone") | {
                "id": self.source.number() if first is record else 0,
                "definition": undone["definition"], "input": undone["input"],
                "status": undone.get("status") or record.txn.own_status,
                "anchor": self._anchor(first, undone["definition"], undone["node"]),
            }  # fmt: skip
            rewind["start"] = {name: row[name] for name in _UNDO_FIELDS}
        return rewind

    def _note_rows(self) -> None:
        """A row of a `MultipleResults` starts in the commit in which its step completes, so the history pairs them."""
        for txn in (txn for txn in self.family.txns.values() if "fanned_out" in txn.old):
            steps, latest = dict[int, str](), dict[str, Line]()
            for line in sorted(line for record in txn.records for line in record.lines):
                if line.kind == "step.completed":
                    latest[line.process] = line
                elif line.kind == "record.started" and (maker := latest.get(line.process)):
                    step = self.family.records[maker.record_id].origin(maker.step)
                    steps |= {line.record_id: step, maker.record_id: step}
            for record in (record for record in txn.records if record.process in txn.old["fanned_out"]):
                if (token := self.family.tokens.get(record.id)) and token.node != UNDO:
                    mark = max((row["id"] for row in self._marks[record.id] if row["kind"] == "rows"), default=0)
                    step = steps.get(record.id, "")
                    token.new["row"] = {"step": step, "mark": mark, "seed": token.seed, "has_siblings": True}

    # What the history says

    def add_past(self) -> None:
        for txn in self.family.txns.values():
            self._add_splits(txn.id)
        self._add_finished()
        for token in self.family.tokens.values():
            self._add_turns(token)

    def _seeds(self, record: Record) -> list[str]:
        """Its own seed, then those under which its steps may come again."""
        return list(dict.fromkeys([record.seed, record.txn.seed, *self._later_seeds.get(record.txn.id, ())]))

    def _add_splits(self, txn_id: int) -> None:
        splits = defaultdict[tuple[int, str, str], list[Record]](list)
        for child in (child for child in self.family.txns[txn_id].children if child.records):
            outline = self.source.outline(child.records[0].definition)
            if (node := outline.splits.get(child.old.get("entry", ""))) and "parent_token" in child.old:
                splits[child.old["parent_token"], outline.process, node].append(child.records[0])
        for (record_id, process, node), children in splits.items():
            if record := self.family.records.get(record_id):
                self._add_split(record, process, node, children)

    def _add_split(self, record: Record, process: str, node: str, children: list[Record]) -> None:
        """Name its rows, so that children of a later run know which transactions they follow."""
        ran = max((line.id for line in record.lines if (line.kind, line.step) == ("step.completed", node)), default=0)
        latest = [child for child in children if child.lines and child.lines[0].id > ran]
        rows = orjson.dumps([(n, [child.id], child.lines[0].detail, "") for n, child in enumerate(latest)]).decode()
        own = next((row for row in reversed(self._marks[record.id]) if row["node"] == node), None)
        for seed in dict.fromkeys([own["seed"] if own else record.seed, *self._seeds(record)]):
            name = f"{name_of(record, seed, process, node)} (rows)"
            row = self.by_step.get(name) or self.add(record, seed, process, node, "done", kind="split")
            row["result"], own = row["result"] or rows, own or row
            for number, child in enumerate(latest):
                later = blake2b(f"{seed} {process} {node} {number}".encode(), digest_size=12).hexdigest()
                self._later_seeds.setdefault(child.txn.id, []).append(later)
        for child in children:
            child.txn.new["child"]["mark"] = own and own["id"]

    def _finished(self) -> Iterator[tuple[Record, Line, bool]]:
        """Each step's last completion in each record, and whether it was undone.

        The history names an undone step, but not its record. It is each one that has lost its row in `undo`.
        """
        standing = {(undo.record_id, undo.node) for undo in self.family.undos.values()}
        undone = defaultdict[tuple[int, str], int](int)
        for record in self.family.records.values():
            for line in (line for line in record.lines if line.kind == "step.undone"):
                key = record.txn.root_id, line.detail["undone"]
                undone[key] = max(undone[key], line.id)
        for record in self.family.records.values():
            last = {(line.process, line.step): line for line in record.lines if line.kind == "step.completed"}
            for line in sorted(last.values(), reverse=True):
                is_gone = (record.id, line.step) not in standing
                yield record, line, is_gone and undone.get((record.txn.root_id, line.step), 0) > line.id

    def _add_finished(self) -> None:
        """Rows for the steps of which the history alone would mislead: undone ones, and those that a fallback did."""
        finished = list(self._finished())
        for record, line, is_undone in finished:
            step = (record, record.seed, line.process, line.step)
            if (is_undone or record.origin(line.step) != line.step) and name_of(*step) not in self.by_step:
                stage = "done" if not is_undone else "open" if self._has_new_key(record, line) else "undone"
                anchor = self._anchor(record, record.definition, line.step)
                self.add(*step, stage, passed=int(stage != "open"), anchor=anchor)
        later = [
            ((record, seed, line.process, line.step), is_undone)
            for record, line, is_undone in (finished if any(one[2] for one in finished) else ())
            for seed in self._seeds(record)[1:]
        ]
        standing = {name_of(*step) for step, is_undone in later if not is_undone}
        for step, is_undone in later:
            if is_undone and name_of(*step) not in standing and name_of(*step) not in self.by_step:
                self.add(*step, "undone", anchor=self._anchor(step[0], step[0].definition, step[3]))

    def _has_new_key(self, record: Record, line: Line) -> bool:
        """Whether an undone step's record has started again since, for which format 1 gave it a new seed."""
        token = self.family.tokens.get(record.id)
        if not token or token.rewinds or token.node == UNDO or token.seed == str(record.id):
            return False
        is_at_it = record.origin(token.node) == record.origin(line.step)
        return is_at_it or not self.source.outline(record.definition).is_bpmn

    def _add_turns(self, token: Token) -> None:
        """A BPMN token now keeps its seed through a merge, so the steps behind it must count as a turn that is over."""
        record, outline = token.record, self.source.outline(token.record.definition)
        if not outline.is_bpmn or token.node == UNDO or token.old.keys() & {"watching", "output"}:
            return
        behind = outline.behind_join(token.node) if "via" in token.old else outline.since_merge(token.node)
        kinds = self._got_past(record) if behind else {}
        for node in (node for node in behind if node in kinds):
            if row := self.by_step.get(name_of(record, token.seed, token.process, node)):
                row["passed"] = 1
            else:
                stage = "done" if "step.completed" in kinds[node] else "open"
                self.add(record, token.seed, token.process, node, stage, passed=1)

    def _got_past(self, record: Record) -> dict[str, set[str]]:
        if record.id not in self._kinds:
            kinds = self._kinds[record.id] = {}
            for line in (line for line in record.lines if line.kind in _GOT_PAST):
                kinds.setdefault(record.origin(line.step), set()).add(line.kind)
        return self._kinds[record.id]


def name_of(record: Record, seed: str, process: str, node: str) -> str:
    return f"{seed} {process} {record.origin(node)}"
