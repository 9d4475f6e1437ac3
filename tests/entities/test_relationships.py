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


def test_a_subclass_of_an_entity_that_cannot_tell_its_rows_apart_is_refused():
    with pytest.raises(UsageError, match=r"polymorphic_on.*__abstract__"):
        type("Special", (Folder,), {})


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


@pytest.mark.parametrize("seed", range(4))
def test_a_list_can_be_sorted_and_shuffled_and_drops_nothing(shelves, seed):
    root = shelves.get("root")
    random.Random(seed).shuffle(root.children)
    root.children.sort(key=lambda one: one.uuid, reverse=True)
    root.children[0], root.children[1] = root.children[1], root.children[0]
    assert [one.uuid for one in root.children] == ["b", "c", "a"]
    for child in root.children:
        child.colour = Colour.GREEN
    shelves.update(root)
    assert [one.uuid for one in shelves.get("root").children] == ["a", "b", "c"]


def test_ondelete_follows_a_foreign_key_to_a_unique_column(shop, shelves):
    labels = shop.repository(Label)
    labels.create(Label(shelf_code=UUID(int=1)))
    labels.create(Label())
    shelves.delete(shelves.get("root"))
    assert [one.shelf_code for one in labels.find()] == [None]
