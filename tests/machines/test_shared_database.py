"""Use cases with similar codes in one database."""

import re
from pathlib import Path

import pytest
from bpmn_models import definitions, flows, process
from sqlalchemy.orm import Mapped

import odf.store
from odf.core import BotTask, Process, UsageError
from odf.loading.wiring import MAX_CODE
from odf.transaction import TransactionalEntity


class Book(BotTask):
    def run(self): ...


class RecordNote(TransactionalEntity):
    text: Mapped[str]


class Remark(TransactionalEntity):
    __tablename__ = "note"
    text: Mapped[str]


BOOKING = Process("booking", [Book])
CODES = ["patient", "patient_record", "patient_txn"]


@pytest.mark.parametrize("codes", [CODES, CODES[::-1]])
def test_a_code_may_begin_with_another(start, codes):
    for code in codes:
        odf = start(BOOKING, code=code)
        odf.submit("booking", [{}])
        odf.run_until_idle()
        assert odf.status().transactions == {"COMPLETED": 1}


def test_no_two_codes_can_give_a_table_or_an_index_one_name():
    schema = "".join(file.read_text("utf-8") for file in Path(odf.store.__file__).parent.glob("*.sql"))
    names = re.findall(r"CREATE (?:UNIQUE )?(?:TABLE|INDEX) {(\w+)}", schema)
    assert len(names) > 40
    assert [(one, other) for one in names for other in names if one.endswith(f"_{other}")] == []
    assert [name for name in names if len(f"odf_{'c' * MAX_CODE}_{name}") > 63] == []  # PostgreSQL would cut it short


def test_a_name_that_something_else_has_taken_is_refused_in_plain_words(start):
    with start(BOOKING, code="first")._engine.database.write() as link:
        link.run("CREATE TABLE odf_second_token (id INTEGER)")
    with pytest.raises(UsageError, match=r"'second' needs a name that is taken .*odf_second_token.*Set another code"):
        start(BOOKING, code="second")


def test_two_use_cases_never_share_an_entity_table(start):
    start(BOOKING, code="patient").repository(RecordNote).create(RecordNote(text="confidential"))
    with pytest.raises(UsageError, match=r"ds_uc_patient_record_note .* belongs to the use case 'patient'"):
        start(BOOKING, code="patient_record").repository(Remark).find()
    assert start(BOOKING, code="patient").repository(RecordNote).count() == 1


@pytest.mark.parametrize("names", [[f"invoices of the northern region {end}" for end in "ab"], ("счета-7", "заказы-7")])
def test_two_folders_whose_names_give_one_code_do_not_share_its_data(start, tmp_path, names):
    first, second = (tmp_path / name for name in names)
    for folder in (first, second):
        folder.mkdir()
        (folder / "usecase.properties").touch()
        (folder / "model.bpmn").write_text(definitions(process(flows("start end"))))
    start(first).submit("p", [{}])
    with pytest.raises(UsageError, match=r"both give the code .* set code=(\w+) to go on"):
        start(second)
    assert len(start(first).records()) == len(start(second, code=start(first).usecase.code).records()) == 1
