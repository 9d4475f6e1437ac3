"""A step that is renamed keeps its effects and their keys: a transaction remembers what each was first called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from odf.engine.commit.rows import Token, Txn
from odf.engine.commit.state import Piece

if TYPE_CHECKING:
    from odf.engine.commit.changes import Changes
    from odf.engine.definition.graph import Graph


@dataclass(slots=True)
class FirstNames(Piece):
    """On a transaction: by definition and step, the name that stands in its keys, where that is another."""

    stored_as = "first names"
    by_definition: dict[str, dict[str, str]] = field(default_factory=dict)


def first_name(token: Token, node: str) -> str:
    known = token.record.txn.data.get(FirstNames)
    return known.by_definition.get(token.record.definition, {}).get(node, node) if known else node


def known_as(token: Token, node: str) -> list[str]:
    """Every name under which the history may have this step."""
    first, known = first_name(token, node), token.record.txn.data.get(FirstNames) or FirstNames()
    return [first, *(id for names in known.by_definition.values() for id, name in names.items() if name == first)]


def inherit(child: Txn, forebears: list[Txn]) -> None:
    """From its parent, and from the child that had its row before."""
    known = [one.data[FirstNames].by_definition for one in forebears if FirstNames in one.data]
    if merged := {definition: names for each in known for definition, names in each.items()}:
        child.data.put(FirstNames(merged))


def follow(changes: "Changes", txn: Txn, old: "Graph", new: "Graph") -> None:
    """Carry the names between any two definitions of one process. Their steps are paired by way of today's."""
    if old is not new:
        today = changes.engine.catalog.graphs.get(new.name, new)
        there, here = ({id: id for id in one.nodes} if one is today else one.successors_in(today) for one in (old, new))
        back = {id: was for was, id in here.items()}
        pairs = {was: back[id] for was, id in there.items() if id in back}
        unpaired = set(new.own_steps()) - set(pairs.values())
        same = {id: id for id in old.own_steps() if id in unpaired}
        carry(txn, old, new, same | pairs)
        changes.save(txn)


def carry(txn: Txn, old: "Graph", new: "Graph", successors: Mapping[str, str]) -> None:
    """The transaction's business comes from one definition to another. The caller saves it."""
    known = txn.data[FirstNames].by_definition if FirstNames in txn.data else {}
    before = known.get(old.hash, {})
    names = {id: before.get(was, was) for was, id in successors.items()}
    taken = set(names.values())
    names |= {id: f"{id} {new.hash}" for id in new.own_steps() if id not in names and id in taken}
    if names := {id: name for id, name in names.items() if id != name}:
        txn.data.put(FirstNames(known | {new.hash: names | known.get(new.hash, {})}))
