import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from click.testing import CliRunner
from odf_files import export, read_rows, write_csv, write_xlsx, writing
from openpyxl import load_workbook

from odf.cli import main

FORMULAS = ["=1+1", "+49 30 123", "-2+3", "@SUM(A1)", "\t=1", " =1", '=HYPERLINK("x")']
USECASE = """
from odf.core import BotTask, BusinessError, Process, TaskInput, hookimpl

class Check(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        if self.order["quantity"] <= 0:
            raise BusinessError("INVALID_DATA", "=quantity must be positive")
        return {"total": self.order["quantity"] * 2}

@hookimpl
def odf_processes():
    return [Process("orders", [Check])]
"""


def test_csv_text_never_starts_a_formula():
    stream = io.StringIO(newline="")
    write_csv(
        stream, ["=name"], [[value] for value in [*FORMULAS, "-5", -5, "007", "a=b", Decimal("1E+3"), ["=x"], True]]
    )
    cells = [cell for [cell] in csv.reader(io.StringIO(stream.getvalue(), newline=""))]
    assert cells == ["'=name", *(f"'{text}" for text in FORMULAS), "-5", "-5", "007", "a=b", "1000", '["=x"]', "true"]


def test_xlsx_text_stays_text_and_figures_stay_exact(tmp_path):
    texts = [*FORMULAS, "007", "{=1}", "http://example.com", "<r><t>a & b</t></r>", "<r>&</r>"]
    kept = [2, 1.5, True, datetime(2030, 1, 2, 3, 4)]
    spelled = {
        12345678901234567890: "12345678901234567890",
        Decimal("0.12345678901234567"): "0.12345678901234567",
        datetime(2030, 1, 2, tzinfo=UTC): "2030-01-02 00:00:00+00:00",
        date(1850, 1, 1): "1850-01-01",
    }
    write_xlsx(tmp_path / "out.xlsx", ["=value"], [[value] for value in [*texts, *kept, *spelled, "x" * 40_000]])
    *cells, long = (cell for [cell] in load_workbook(tmp_path / "out.xlsx").active.iter_rows())
    assert [cell.value for cell in cells] == ["=value", *texts, *kept, *spelled.values()]
    assert all(cell.data_type != "f" and not cell.hyperlink for cell in cells)
    assert long.value.endswith("(40,000 characters in all)")


def test_xlsx_holds_control_characters(tmp_path):
    write_xlsx(tmp_path / "out.xlsx", ["text"], [["a\x00\x1b[31mb"]])
    assert list(read_rows(tmp_path / "out.xlsx")) == [{"text": "a\x00\x1b[31mb"}]


def test_rows_that_a_sheet_cannot_hold_go_on_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    write_xlsx(tmp_path / "out.xlsx", ["n"], [[1], [2], [3]])
    assert [list(sheet.values) for sheet in load_workbook(tmp_path / "out.xlsx")] == [
        [("n",), (1,), (2,)],
        [("n",), (3,)],
    ]


@pytest.fixture
def odf(tmp_path, database, start, monkeypatch):
    """Runs `odf` on a use case with a completed, a failed, an aborted and a corrected record."""
    monkeypatch.setattr(export, "PAGE", 3)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text(USECASE)
    (tmp_path / "shop/usecase.properties").write_text("errorHandlingModule=persisting\n")
    shop = start(tmp_path / "shop")
    rows = [{"id": "007", "quantity": 2}, {"id": "008", "quantity": 0}, {"id": "009", "quantity": -1}]
    ids = shop.submit("orders", [*rows, {"id": "010", "quantity": 0, "error": "mine"}], key="id")
    shop.run_until_idle()
    shop.abort(ids[2])
    shop.retry(ids[3], set={"quantity": 1})
    shop.run_until_idle()
    defines = [f"-D{key}={value}" for key, value in database.items()]
    return lambda *arguments: CliRunner().invoke(main, ["-u", "shop", *defines, *arguments])


@pytest.mark.parametrize(("name", "guard"), [("out.csv", "'"), ("OUT.XLSX", "")])
def test_each_record_is_a_row_with_its_outcome_and_error(odf, name, guard):
    result = odf("export", name)
    assert (result.exit_code, result.stdout) == (0, f"Wrote 4 records to {name}\n")
    shown = ("id", "outcome", "error_code", "error", "total", "variables.error")
    assert [[str(row[column]) for column in shown] for row in read_rows(name)] == [
        ["007", "completed", "", "", "4", ""],
        ["008", "failed", "INVALID_DATA", f"{guard}=quantity must be positive", "", ""],
        ["009", "aborted", "INVALID_DATA", f"{guard}=quantity must be positive", "", ""],
        ["010", "completed", "", "", "2", "mine"],
    ]


def test_errors_are_exported_with_their_input(odf):
    def exported(*options):
        rows = csv.DictReader(io.StringIO(odf("export", "-", "--errors", *options).stdout))
        return [(row["id"], row["step"], row["resolution"]) for row in rows]

    assert exported() == [("008", "Check", "")]
    assert exported("--closed") == [("008", "Check", ""), ("009", "Check", "aborted"), ("010", "Check", "retried")]


def test_records_can_be_chosen(odf):
    assert json.loads(odf("export", "a.csv", "--state", "completed", "--json").stdout) == {"file": "a.csv", "rows": 2}
    assert odf("export", "b.csv", "--since", "2031-01-01").stdout == "Wrote 0 records to b.csv\n"


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_export(odf, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    before = sorted(tmp_path.iterdir())
    for arguments, message in {
        ("out.csv",): "--overwrite",
        ("out.csv", "--overwrite", "--process", "odres"): "did you mean 'orders'",
        ("out.pdf",): "must end in .csv or .xlsx",
        ("nowhere/out.csv",): "can't write",
        ("new.csv", "--closed"): "needs --errors",
    }.items():
        result = odf("export", *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert ((tmp_path / "out.csv").read_text(), sorted(tmp_path.iterdir())) == ("mine", before)
    assert odf("export", "out.csv", "--overwrite").exit_code == 0
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfrecord,process,")
