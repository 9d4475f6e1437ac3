import json
import random
from decimal import Decimal

import pytest

from odf.app import Odf


@pytest.fixture
def stored(odf, database):
    def stored():
        with Odf.load(odf.folder, **database) as opened:
            return [record.variables for record in opened.records()]

    return stored


def write(odf, content, name="rows.json"):
    (odf.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    "text",
    [
        '[{"n": "é"}, {"n": 2}]',
        '\ufeff[\r\n {"n": "é"},\r\n {"n": 2}\r\n]\r\n',
        '{"n": "é"}\n{"n": 2}',
        '\ufeff\r\n{"n": "é"}\r\n\r\n{"n": 2}  \r\n',
        '{\n "n": "é"\n}\n{\n "n": 2\n}\n',
    ],
)
def test_an_array_and_lines_give_the_same_records(odf, stored, text):
    assert odf("submit", "orders", write(odf, text)).stdout == "Submitted 2 records to orders.\n"
    assert stored() == [{"n": "é"}, {"n": 2}]


def test_every_digit_is_kept(odf, stored):
    odf("submit", "orders", "-", input='{"a": 12345678901234567.89, "b": 12.50, "c": 123456789012345678901234567890}')
    [row] = stored()
    assert row == {"a": Decimal("12345678901234567.89"), "b": Decimal("12.50"), "c": 123456789012345678901234567890}
    assert str(row["b"]) == "12.50"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": 1}\n{"id": 2,}\n', "rows.json, line 2: not valid JSON"),
        ('[\n{"id": 1},\n{\n"id": tru}]', "line 4: not valid JSON (Expecting value before `tru}]`)"),
        ('[{"id": 1},\n{"id": 2}', "line 2: the file ends before its list does"),
        ('[{"id": 1} {"id": 2}]', "expected ',' or ']'"),
        ('[{"id": 1}]\n[{"id": 2}]', "line 2: there is more after the end of the list"),
        ('{"id": 1}\n"two"', "line 2: a row is an object with named fields, not a text"),
        ("\n", "rows.json is empty"),
        ('{"id": 1, "id": 2}', "the field 'id' is given twice"),
        ('{"id": 1}\n\n{"id": 2, "n": NaN}', "line 3: field 'n' is nan"),
        ('{"id": 1}\n{"di": 2}', "line 2: it has no column 'id'"),
        ('{"id": 1, "n": 1e99999999999999999999}', "too large"),
        ('{"id": 1, "n": "\\ud800"}', "not valid Unicode"),
        pytest.param('{"n": ' + "[" * 100_000, "nested too deep", id="deep"),
        pytest.param('{"n": ' + "9" * 5000 + "}", "4300 digits", id="long"),
        ('{"id": "é"}'.encode("utf-16"), "--encoding"),
    ],
)
def test_a_bad_row_is_named_and_none_is_taken(odf, stored, text, message):
    assert message in odf.refuses("submit", "orders", write(odf, text), "--key", "id")
    assert stored() == []


def test_an_endless_row_is_refused_at_the_limit(odf, monkeypatch):
    monkeypatch.setattr("odf.cli.json_rows.MAX_SIZE", 1000)
    assert "1,000 bytes at most" in odf.refuses("submit", "orders", "-", input='{"n": "' + "x" * 300_000)


@pytest.mark.parametrize("piece", [1, 7, 64])
def test_rows_may_be_cut_anywhere_between_two_reads(odf, stored, monkeypatch, piece):
    monkeypatch.setattr("odf.cli.json_rows._PIECE", piece)
    pick = random.Random(piece).choice
    values = [None, True, False, -17, 10**30, "", 'q"\\\n', "é😀" * 30, [1, [{}]], {"a": {"b": "]},"}}]
    rows = [{f"k{n}": pick(values) for n in range(pick(range(5)))} for _ in range(60)]
    odf("submit", "orders", "-", input=json.dumps(rows, indent=pick([None, 1])))
    odf("submit", "orders", "-", input="\n".join(map(json.dumps, rows)))
    assert stored() == rows * 2


def test_another_encoding_is_read_when_it_is_named(odf, stored):
    odf("submit", "orders", write(odf, '{"n": "é"}'.encode("utf-16")), "--encoding", "utf-16")
    assert stored() == [{"n": "é"}]


def test_a_key_is_taken_once_within_its_batch(odf):
    name = write(odf, '{"id": "A"}\n{"id": "B"}\n{"id": "A"}')
    assert "Left out 1 row whose key was seen before: A" in odf("submit", "orders", name, "--key", "id").stdout
    assert odf.json("submit", "orders", name, "--key", "id") == {
        "accepted": 0,
        "ids": [],
        "duplicates": ["A", "B", "A"],
    }
    assert odf.json("submit", "orders", name, "--key", "id", "--batch", "May")["accepted"] == 2


def test_priority_and_ordering_reach_the_engine(odf):
    odf.submit(
        "orders",
        {"say": "1st of A", "account": "A"},
        {"say": "2nd of A", "account": "A"},
        options=["--order-by", "account"],
    )
    odf.submit("orders", {"say": "urgent"}, options=["--priority", 5])
    assert [record["state"] for record in odf.json("records")] == ["ready", "waiting", "ready"]
    assert [line.rpartition("] ")[2] for line in odf("run").stderr.splitlines()] == ["urgent", "1st of A", "2nd of A"]


def test_not_before_takes_a_time(odf):
    odf.submit("orders", {}, options=["--not-before", "2099-01-31T08:00+01:00"])
    assert odf.json("records")[0]["positions"][0]["due"] == "2099-01-31T07:00:00Z"


def test_a_table_is_read_with_its_options(odf, stored):
    name = write(odf, "Orders\nid|name\n1|Zoë\nTotal|1\n".encode("cp1252"), "rows.CSV")
    odf("submit", "orders", name, "--encoding", "cp1252", "--header", 2, "--footer", 1, "--delimiter", "|")
    assert stored() == [{"id": "1", "name": "Zoë"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["orders", "absent.json"], "does not exist"),
        (["ordres", "rows.json"], "did you mean 'orders'?"),
        (["orders", "rows.json", "--sheet", "May"], "--sheet is for tables"),
        (["orders", "rows.json", "--encoding", "klingon"], "no encoding is named"),
        (["orders", "rows.json", "--not-before", "tomorrow"], "or a delay such as"),
        (["orders", "rows.json", "--batch", "May" * 99], "at most 150 characters"),
    ],
)
def test_a_wrong_argument_is_named(odf, stored, arguments, message):
    write(odf, "{}")
    assert message in odf.refuses("submit", *arguments)
    assert stored() == []


@pytest.mark.parametrize("name", ["export.dat", "ORDERS", "orders.csv.20300131", "rows.txt"])
@pytest.mark.parametrize("text", ["[n];m\nx;y\n", '[{"[n]": "x", "m": "y"}]'])
def test_the_content_tells_a_table_from_json_under_any_name(odf, stored, name, text):
    odf("submit", "orders", write(odf, text, name))
    assert stored() == [{"[n]": "x", "m": "y"}]


def test_a_table_without_a_header_keeps_its_first_row(odf, stored):
    odf("submit", "orders", write(odf, "4711;A\n4712;B\n", "ledger.csv"), "--no-header", "--key", "A")
    assert stored() == [{"A": "4711", "B": "A"}, {"A": "4712", "B": "B"}]
