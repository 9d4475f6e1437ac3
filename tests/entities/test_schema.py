import pytest

from odf.core import BotTask, Process, UsageError
from odf.engine import Engine

MODULE = """
from decimal import Decimal
from sqlalchemy import *
from sqlalchemy.orm import Mapped, mapped_column, relationship
from odf.core import BotTask, Process, hookimpl
from odf.transaction import Repository, TransactionalEntity

class Tag(TransactionalEntity):
    pass

class Note(TransactionalEntity):
    {fields}

class Write(BotTask):
    def __init__(self, notes: Repository[Note]):
        self.notes = notes

    def run(self):
        self.notes.create(Note(text=f"hello {{self.notes.count()}}"))

@hookimpl
def odf_processes():
    return [Process("notes", [Write])]
"""
TEXT = "text: Mapped[str]"


@pytest.fixture
def deploy(tmp_path_factory, start):
    """Open a release of a use case whose `Note` has these fields, and write one note."""

    def deploy(*fields, code="notes", name="Note", **settings):
        folder = tmp_path_factory.mktemp("release") / "notebook"
        folder.mkdir()
        (folder / "__init__.py").write_text(MODULE.format(fields="\n    ".join(fields)).replace("Note", name))
        (folder / "usecase.properties").write_text(f"code={code}")
        odf = start(folder, **settings)
        odf.submit("notes", [{}])
        odf.run_until_idle()
        return odf

    return deploy


def sql(odf, statement):
    with odf.get(Engine).database.write() as link:
        cursor = link.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_tables_are_named_by_the_code_and_a_new_version_hides_nothing(deploy):
    deploy(TEXT, version="1.0")
    deploy("body: Mapped[str | None]", TEXT, code="other")
    odf = deploy(TEXT, version="2.0")
    assert sql(odf, "SELECT text FROM ds_uc_notes_note ORDER BY uuid") == [("hello 0",), ("hello 1",)]
    assert sql(odf, "SELECT body, text FROM ds_uc_other_note") == [(None, "hello 0")]


def test_new_tables_indexes_and_nullable_columns_are_added(deploy):
    deploy(TEXT)
    fields = [
        "text: Mapped[str] = mapped_column(String(50), index=True)",
        "tag: Mapped[str | None] = mapped_column(ForeignKey('tag.uuid'), unique=True)",
        "price: Mapped[Decimal | None]",
    ]
    deploy(*fields)
    odf = deploy(*fields)
    assert sql(odf, "SELECT tag, price FROM ds_uc_notes_note") == [(None, None)] * 3
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        sql(odf, "UPDATE ds_uc_notes_note SET tag = uuid")


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ([TEXT], [TEXT, "rank: Mapped[int]"], "new column 'rank'"),
        ([TEXT, "old: Mapped[int | None]"], [TEXT], "no longer has the column 'old'"),
        ([TEXT], ["text: Mapped[Decimal]"], "'text' is .* in the model and TEXT NOT NULL in the table"),
        ([TEXT], ["text: Mapped[str | None]"], "'text' is TEXT in the model"),
        ([TEXT], [TEXT + " = mapped_column(unique=True)"], "CREATE UNIQUE INDEX uq_text_"),
        ([TEXT + " = mapped_column(unique=True)"], [TEXT], "no longer has uq_text_"),
        ([TEXT], [TEXT + " = mapped_column(ForeignKey('tag.uuid'))"], "FOREIGN KEY"),
        ([TEXT + " = mapped_column(CheckConstraint(\"text LIKE 'h%'\"))"], [TEXT], "no longer has ck_"),
    ],
)
def test_any_other_difference_is_refused_by_name_and_changes_nothing(deploy, before, after, named):
    deploy(*before)
    with pytest.raises(UsageError, match=f"(?s)Note.*{named}.*alter the table"):
        deploy(*after, "extra: Mapped[str | None]")
    assert sql(deploy(*before), "SELECT count(*) FROM ds_uc_notes_note") == [(2,)]


def test_a_table_that_was_altered_by_hand_is_accepted(deploy):
    odf = deploy(TEXT, "old: Mapped[int | None]")
    sql(odf, "ALTER TABLE ds_uc_notes_note RENAME COLUMN old TO new")
    sql(odf, "ALTER TABLE ds_uc_notes_note ADD COLUMN rank BIGINT NOT NULL DEFAULT 0")
    odf = deploy(TEXT, "new: Mapped[int | None]", "rank: Mapped[int] = mapped_column(default=1)")
    assert sql(odf, "SELECT rank FROM ds_uc_notes_note ORDER BY uuid") == [(0,), (1,)]


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ("twice: Mapped[str] = mapped_column(Computed('text || text'))", "'twice' is a column of a kind"),
        ("thing = mapped_column(PickleType)", "'thing' is a column of a kind"),
        ("tags = relationship('Nowhere')", "Nowhere"),
        ("tag: Mapped[str] = mapped_column(ForeignKey('nowhere.uuid'))", "nowhere"),
        ("__tablename__ = 'n' * 60", "longer than 63"),
    ],
)
def test_a_model_that_cannot_be_stored_is_refused_at_start(deploy, field, reason):
    with pytest.raises(UsageError, match=reason):
        deploy(TEXT, field)


def test_the_exception_view_shows_every_error_under_each_version(start):
    class Fail(BotTask):
        def run(self):
            raise ValueError("100% wrong")

    settings = {"code": "shop", "errorHandlingModule": "persisting"}
    odf = start(Process("p", [Fail]), version="1.0.0", **settings)
    odf.submit("p", [{}] * 5)
    odf.run_until_idle()
    odf = start(Process("p", [Fail]), version="2", **settings)
    expected = {(error.id, error.transaction, "100% wrong", error.trace) for error in odf.errors()}
    assert len(expected) == 5
    for view in ("ds_uc_shop_exception_v1_0_0", "ds_uc_shop_exception_v2"):
        assert set(sql(odf, f"SELECT uuid, transaction_uuid, message, trace FROM {view}")) == expected


def test_renaming_a_class_does_not_hide_its_rows(deploy):
    deploy(TEXT)
    with pytest.raises(UsageError, match=r'Memo .* looks like ds_uc_notes_note.* __tablename__ = "note"'):
        deploy(TEXT, "body: Mapped[str | None]", name="Memo")
    odf = deploy(TEXT, '__tablename__ = "note"', name="Memo")
    assert sql(odf, "SELECT text FROM ds_uc_notes_note ORDER BY uuid") == [("hello 0",), ("hello 1",)]
