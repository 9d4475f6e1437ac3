import random
from uuid import UUID

import pytest
from shop import Colour
from sqlalchemy import ForeignKey, TypeDecorator, Unicode
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from odf.core import BotTask, Process, UsageError
from odf.transaction import Repository, TransactionalEntity


class Words(TypeDecorator):
    impl, cache_ok = Unicode, True

    def process_bind_param(self, value, dialect):
        return value and " ".join(value)

    def process_result_value(self, value, dialect):
        return value and value.split()


class Named(TransactionalEntity):
    __abstract__ = True
    name: Mapped[str]

    @validates("name")
    def _trim(self, key, name):
        return name.strip()


class Folder(Named):
    parent_uuid: Mapped[str | None] = mapped_column(ForeignKey("folder.uuid"))
    parent: Mapped["Folder | None"] = relationship(remote_side="Folder.uuid", back_populates="children")
    children: Mapped[list["Folder"]] = relationship(back_populates="parent", cascade="all")
    cover: Mapped["Cover | None"] = relationship(backref="folder", cascade="all, delete-orphan")


class Cover(TransactionalEntity):
    words: Mapped[list[str]] = mapped_column(Words)
    folder_uuid: Mapped[str] = mapped_column(ForeignKey("folder.uuid"), unique=True)

    def __init__(self, *words):
        self.words = list(words)


class Shortcut(TransactionalEntity):
    target: Mapped[str] = mapped_column(ForeignKey("folder.uuid", ondelete="CASCADE"))
    shown_in: Mapped[str | None] = mapped_column(ForeignKey("folder.uuid", ondelete="SET NULL"))


@pytest.fixture
def step(start):
    """Run a function of the folders' repository as one step."""

    class Step(BotTask):
        def __init__(self, folders: Repository[Folder]):
            self.folders = folders

        def run(self):
            Step.work(self.folders)

    def step(work):
        Step.work = work
        step.odf.submit("p", [{}])
        step.odf.run_until_idle()

    step.odf = start(Process("p", [Step]))
    return step


def test_one_to_one_with_a_backref_a_validator_and_a_type_of_its_own(step):
    step(lambda folders: folders.create(Folder(name=" top ", uuid="top", cover=Cover("old"))))
    step(lambda folders: setattr(folders.get("top"), "cover", Cover("new")))
    step(lambda folders: folders.get("top").cover.words.append("er"))
    [cover] = step.odf.repository(Cover).find_all()
    assert (cover.words, cover.folder.name) == (["new", "er"], "top")


def test_ondelete_is_carried_out_without_a_relationship(step):
    step(lambda folders: [folders.create(Folder(uuid=name, name=name)) for name in "ab"])
    shortcuts = step.odf.repository(Shortcut)
    shortcuts.create(Shortcut(target="a", shown_in="b"))
    shortcuts.create(Shortcut(target="b", shown_in="a"))
    step(lambda folders: folders.delete(folders.get("a")))
    assert [(one.target, one.shown_in) for one in shortcuts.find_all()] == [("b", None)]


def test_a_subclass_of_an_entity_is_refused():
    with pytest.raises(UsageError, match="__abstract__"):
        type("Special", (Folder,), {})


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_to_a_tree_match_a_plain_dict_before_and_after_each_commit(step, seed):
    chance, parents, names = random.Random(seed), {}, (f"{number:04}" for number in range(9999))

    def below(name):
        return {name}.union(*(below(child) for child, parent in parents.items() if parent == name))

    def edit(folders):
        name, other = (chance.choice(sorted(parents)) if parents else None for _ in range(2))
        action = chance.choice(["add", "add", "add", "move", "move", "delete"]) if name else "add"
        if action == "add":
            new = next(names)
            parents[new] = name
            folders.create(Folder(uuid=new, name=new, parent=name and folders.get(name)))
        elif action == "delete":
            folders.delete(folders.get(name))
            for gone in below(name):
                del parents[gone]
        elif other not in below(name):
            parents[name] = other
            chance.choice([
                lambda: folders.get(other).children.append(folders.get(name)),
                lambda: setattr(folders.get(name), "parent", folders.get(other)),
                lambda: setattr(folders.get(name), "parent_uuid", other),
            ])()  # fmt: skip

    def check(folders):
        for name in chance.sample(sorted(parents), min(3, len(parents))):
            children = [child for child in sorted(parents) if parents[child] == name]
            assert [child.name for child in folders.get(name).children] == children

    for _ in range(15):
        step(lambda folders: [chance.choice([edit, edit, check])(folders) for _ in range(12)])
        assert {one.name: one.parent_uuid for one in step.odf.repository(Folder).find_all()} == parents


class Shelf(TransactionalEntity):
    code: Mapped[UUID | None] = mapped_column(unique=True)
    colour: Mapped[Colour] = mapped_column(default=Colour.RED)
    parent_uuid: Mapped[str | None] = mapped_column(ForeignKey("shelf.uuid"))
    parent: Mapped["Shelf | None"] = relationship(remote_side="Shelf.uuid", back_populates="children")
    children: Mapped[list["Shelf"]] = relationship(
        back_populates="parent", cascade="all, delete-orphan", order_by="Shelf.colour"
    )


class Label(TransactionalEntity):
    shelf_code: Mapped[UUID | None] = mapped_column(ForeignKey("shelf.code", ondelete="CASCADE"))


@pytest.fixture
def shelves(shop):
    shelves = shop.repository(Shelf)
    children = [Shelf(uuid="a"), Shelf(uuid="b", colour=Colour.GREEN), Shelf(uuid="c", code=UUID(int=1))]
    shelves.create(Shelf(uuid="root", children=children))
    return shelves


def test_a_root_that_is_given_no_parent_is_no_orphan(shelves):
    root = shelves.get("root")
    root.parent = None
    shelves.update(root)
    assert [one.uuid for one in shelves.get("root").children] == ["b", "a", "c"]


def test_a_swap_in_a_collection_is_refused_and_drops_nothing(shelves):
    root = shelves.get("root")
    with pytest.raises(TypeError, match="can't be reordered"):
        root.children[0], root.children[1] = root.children[1], root.children[0]
    shelves.update(root)
    assert shelves.count() == 4


def test_ondelete_follows_a_foreign_key_to_a_unique_column(shop, shelves):
    labels = shop.repository(Label)
    labels.create(Label(shelf_code=UUID(int=1)))
    labels.create(Label())
    shelves.delete(shelves.get("root"))
    assert [one.shelf_code for one in labels.find()] == [None]
