"""Format 1's loose keys as format 2's pieces. A key that is not odf's own is kept as it is."""

from odf.store.format1.rows import NORMAL, PASSING, UNDO, Data, Family, Token, Txn

# By old key: the piece, and its field that takes the value. A piece without a field only says that something is so.
_OF_TXN = {
    "asked": ("asked", None),
    "before": ("covered", "status"),
    "entries": ("entries", "count"),
    "entry": ("entry", "step"),
    "forget": ("forgotten", None),
    "handler": ("handler", "token"),
    "inbox": ("flow.inbox", "messages"),
    "inherited": ("inherits", "status"),
    "input_key": ("input key", "key"),
    "last_status": ("last status", "status"),
    "marks": ("marks", "count"),
    "order": ("ordered", "cell"),
    "schedule": ("schedule", "process"),
    "split": ("split", None),
    "starts_over": ("revisits", None),
    "successor": ("recovered", "successor"),
    "undos": ("undos", None),
}
_OF_TOKEN = {
    "answer": ("bpmn.answer", "form"),
    "cancelled": ("bpmn.run", "cancelled"),
    "completed": ("bpmn.instances", "completed"),
    "conflicts": ("mishaps", "conflicts"),
    "deaths": ("mishaps", "deaths"),
    "delayed": ("delayed", "not_before"),
    "detour": ("bpmn.detoured", "boundary"),
    "enough": ("bpmn.enough", None),
    "error": ("error", "id"),
    "first_child": ("children", "first"),
    "first_undo": ("bpmn.run", "first_undo"),
    "instances": ("bpmn.instances", "total"),
    "interrupted": ("bpmn.run", "interrupted"),
    "joining": ("bpmn.joining", "joins"),
    "last": ("last step", None),
    "last_child": ("children", "last"),
    "locals": ("locals", "variables"),
    "lost": ("mishaps", "lost"),
    "path": ("bpmn.run", "path"),
    "priority": ("queued", "priority"),
    "rounds": ("flow.rounds", "count"),
    "schedule": ("slot", "schedule"),
    "settled": ("bpmn.instances", "settled"),
    "slot": ("slot", "slot"),
    "starter": ("bpmn.started", "starter"),
    "via": ("bpmn.arrived", "via"),
    "watchers": ("flow.hosting", "watchers"),
    "watching": ("flow.watching", None),
}
# These take more than a new name: below, or in the modules beside this one.
_REST_OF_TXN = {
    "aborted_by", "arrived", "draining", "ending", "fanned_out", "parent_token", "recovery", "sent_back", "undoing",
}  # fmt: skip
_REST_OF_TOKEN = {
    "aborts", "failure", "given", "held", "inner", "joined", "journal", "manual", "manual_due", "marks", "output",
    "pass", "recovery", "scope", "timer", "undo", "undone",
}  # fmt: skip


def of_txn(family: Family, txn: Txn) -> None:
    old, new = txn.old, txn.new
    _rename(old, new, _OF_TXN, _REST_OF_TXN)
    if "parent_token" in old:
        parent = waiting_parent(family, txn)
        new["child"] = {
            "parent_token": old["parent_token"], "top": family.top.id, "mark": 0,
            "joined": bool(parent and parent.old["joined"]), "arrived": old.get("arrived", False),
        }  # fmt: skip
    seeds = [token.seed for record in txn.records for token in record.tokens]
    if "sent_back" in old:
        rows = seeds if "fanned_out" in old else []
        new["sent back"] = {"times": dict.fromkeys(["", *rows], old["sent_back"])}
    if left := {f"{seed} {node}": _climb(state) for node, state in old.get("recovery", {}).items() for seed in seeds}:
        new["recoveries"] = {"left": left}


def waiting_parent(family: Family, child: Txn) -> Token | None:
    parent = family.tokens.get(child.old.get("parent_token", 0))
    return parent if parent and parent.old.get("first_child", child.id + 1) <= child.id else None


def of_token(token: Token) -> None:
    old, new = token.old, token.new
    probes = [key for key, value in old.items() if key.startswith("breaker:") and value == "probe"]
    _rename(old, new, _OF_TOKEN, _REST_OF_TOKEN.union(probes))
    if probes:
        new["probing"] = {"breakers": probes}
    if "failure" in old:
        new["routed"] = old["failure"]
    if "marks" in old:
        new["marks"] = {"count": 1}
    if "manual" in old:
        new["manual"] = {"id": old["manual"], "has_due": "manual_due" in old}
    if "pass" in old and token.role == NORMAL:
        token.role = PASSING
    if token.node == UNDO:
        new["undoing"] = {"scope": old.get("scope"), "aborts": "aborts" in old, "tries": old.get("recovery", 0)}
    elif old.get("recovery"):
        new["recovery"] = _climb(old["recovery"])
    _of_bpmn(token)


def _of_bpmn(token: Token) -> None:
    old, new = token.old, token.new
    if "timer" in old:
        new["bpmn.timing"] = dict(zip(("text", "since"), old["timer"], strict=True))
    if "held" in old:
        new["bpmn.condition"] = {"holds": bool(old["held"])}
    if "output" in old:
        new["bpmn.collected"] = dict(zip(("index", "value"), old["output"], strict=True))
    if "inner" in old:
        new["bpmn.handled"] = {"locals": old.get("locals", {}), "inner": old["inner"]}
    if "given" in old:
        new["flow.calling"] = {"given": old["given"], "record": next((child.id for child in token.children), 0)}
    if journal := old.get("journal"):
        calls = [
            call | {"key": call["key"] and f"{call['key']} {token.process} {token.node}"} for call in journal["calls"]
        ]
        new["bpmn.journal"] = journal | {"calls": calls}


def _rename(old: Data, new: Data, names: dict[str, tuple[str, str | None]], rest: set[str]) -> None:
    for key, value in old.items():
        if key in names:
            piece, field = names[key]
            if field:
                new.setdefault(piece, {})[field] = value
            elif value:
                new[piece] = {}
        elif key not in rest:
            new.setdefault(key, value)


def _climb(state: Data) -> Data:
    climb: Data = {"used": {}, "attempts": {}}
    for key, value in state.items():
        if key in ("resume at", "waiting since"):
            climb[key.replace(" ", "_")] = value
        elif key.endswith(":attempts"):
            climb["attempts"][key.removesuffix(":attempts")] = value
        elif not key.endswith(":cut off"):
            climb["used"][key] = value
    return climb
