"""Random edits to a tree match a plain dict, during a step and after its commit. `ODF_SEEDS=200` looks harder."""

import os
import random
from contextlib import contextmanager, nullcontext

import pytest
from sqlalchemy import ForeignKey, event
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from odf.core import BotTask, Process
from odf.entities import Repository, TransactionalEntity

pytestmark = pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")


class BothWays(TransactionalEntity):
    up: Mapped[str | None] = mapped_column(ForeignKey("both_ways.uuid"))
    parent: Mapped["BothWays | None"] = relationship(remote_side="BothWays.uuid", back_populates="children")
    children: Mapped[list["BothWays"]] = relationship(back_populates="parent", cascade="all")


class Owning(TransactionalEntity):
    up: Mapped[str | None] = mapped_column(ForeignKey("owning.uuid"))
    parent: Mapped["Owning | None"] = relationship(remote_side="Owning.uuid", back_populates="children")
    children: Mapped[list["Owning"]] = relationship(back_populates="parent", cascade="all, delete-orphan")
    view: Mapped[list["Owning"]] = relationship(viewonly=True)


class Downward(TransactionalEntity):
    up: Mapped[str | None] = mapped_column(ForeignKey("downward.uuid"))
    children: Mapped[list["Downward"]] = relationship(cascade="all, delete-orphan", lazy="selectin", join_depth=2)


class Upward(TransactionalEntity):
    up: Mapped[str | None] = mapped_column(ForeignKey("upward.uuid", ondelete="CASCADE"))
    parent: Mapped["Upward | None"] = relationship(remote_side="Upward.uuid")


class Tree:
    def __init__(self, model, seed):
        self.model, self.chance, self.parents = model, random.Random(seed), {}

    def below(self, name):
        return {name}.union(*(self.below(child) for child, parent in self.parents.items() if parent == name))

    def edit(self, nodes):
        name, other = self.chance.choice("01234567"), self.chance.choice([*sorted(self.parents), None])
        way = self.chance.choice(["up", *(one for one in ("parent", "children") if other and hasattr(self.model, one))])
        action = (
            self.chance.choice(["move"] * 4 + ["look"] * 3 + ["delete", "detour"]) if name in self.parents else "add"
        )
        if action == "look":
            self.look(nodes.get(name))
        elif action == "delete":
            nodes.delete(nodes.get(name))
            self.parents = {child: parent for child, parent in self.parents.items() if child not in self.below(name)}
        elif action == "add":
            self.parents[name] = other
            if way == "children":
                nodes.get(other).children.append(self.model(uuid=name))
            elif way == "parent" and (child := f"{name}+") not in self.parents:  # several arrive together
                self.parents[child], new = name, self.model(uuid=name, up=self.chance.choice([other, None]))
                first = self.model(uuid=child, parent=new)
                new.parent = nodes.get(other)
                nodes.create(first)
            else:
                nodes.create(self.model(uuid=name, **{way: other if way == "up" else nodes.get(other)}))
        elif other not in (*self.below(name), self.parents[name], None):
            node = nodes.get(name)
            if action == "detour" and node.up and hasattr(self.model, "children"):
                nodes.get(node.up).children.remove(node)
            self.parents[name] = other
            if way == "children":
                nodes.get(other).children.append(node)
            else:
                setattr(node, way, other if way == "up" else nodes.get(other))

    def look(self, node):
        children = sorted(child for child, parent in self.parents.items() if parent == node.uuid)
        for name in ("children", "view"):
            if hasattr(self.model, name):
                assert sorted(child.uuid for child in getattr(node, name)) == children
        if hasattr(self.model, "parent"):
            assert (node.parent and node.parent.uuid) == self.parents[node.uuid]


@contextmanager
def always_flushing():
    """A listener keeps a step from taking the shortcut past SQLAlchemy's flush."""
    event.listen(Session, "before_flush", listener := lambda *arguments: None)
    yield
    event.remove(Session, "before_flush", listener)


@pytest.mark.parametrize("model", [BothWays, Owning, Downward, Upward])
def test_random_edits_match_a_plain_dict(start, model):
    class Edit(BotTask):
        def __init__(self, nodes: Repository[model]):
            self.nodes = nodes

        def run(self):
            for _ in range(tree.chance.choice([2, 5, 25])):
                tree.edit(self.nodes)
            assert {one.uuid: one.up for one in self.nodes.find_all()} == tree.parents

    odf = start(Process("p", [Edit]))
    nodes = odf.repository(model)
    for seed in range(int(os.environ.get("ODF_SEEDS", 2))):
        results = []
        for flushing in (nullcontext, always_flushing):
            tree = Tree(model, seed)
            nodes.delete_all(nodes.find_all())
            for _ in range(6):
                odf.submit("p", [{}])
                with flushing():
                    odf.run_until_idle()
                assert {one.uuid: one.up for one in nodes.find_all()} == tree.parents, f"seed {seed}"
            results.append([(one.uuid, one.row_version) for one in nodes.find_all()])
        assert results[0] == results[1], f"seed {seed}"
