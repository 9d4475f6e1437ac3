import csv
import random

import pytest
from odf_files import InvalidFile, read_rows

from odf.core import UsageError

CLEAN = 'id,customer,quantity\n007,Zoë Müller,2\n008,"Smith, John",15\n'
ROWS = [
    {"id": "007", "customer": "Zoë Müller", "quantity": "2"},
    {"id": "008", "customer": "Smith, John", "quantity": "15"},
]
SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": "id;customer;quantity\n007;Zoë Müller;2\n008;Smith, John;15\n",
    "tabs": "id\tcustomer\tquantity\n007\tZoë Müller\t2\n008\tSmith, John\t15\n",
    "bars": "id|customer|quantity\n007|Zoë Müller|2\n008|Smith, John|15\n",
    "declared separator": "sep=;\nid;customer;quantity\n007;Zoë Müller;2\n008;Smith, John;15\n",
    "all quoted": '"id";"customer";"quantity"\n"007";"Zoë Müller";"2"\n"008";"Smith, John";"15"\n',
    "spaces": ' id , customer ,quantity \n007,  Zoë Müller , 2\n008, "Smith, John", 15\n',
    "unseen differences": CLEAN.replace("ë ", "e\u0308\xa0"),
    "empty rows": "\n" + CLEAN.replace("2\n", "2\n\n  \n,,\n") + ",,\n\n",
    "a title": "Orders for March\n" + CLEAN,
    "a padded title": "Orders for March,,\n,,\n" + CLEAN,
    "export details": "Report,Orders\nMade,2030-01-01\n\n" + CLEAN,
    "the header again": CLEAN.replace("2\n", "2\nid,customer,quantity\n"),
    "two files joined": "\ufeff" + CLEAN.replace("2\n", '2\n\ufeff"id",customer,quantity\n'),
    "ids guarded from Excel": CLEAN.replace("007", '="007"').replace("008", '"=""008"""'),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "an empty first column": "".join(f",{line}" for line in CLEAN.splitlines(keepends=True)),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(csv_file, text):
    assert list(read_rows(csv_file(text))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_names_the_encoding(csv_file, encoding):
    assert list(read_rows(csv_file(CLEAN, encoding))) == ROWS


def test_another_encoding_is_never_guessed(csv_file):
    path = csv_file(CLEAN, "cp1252")
    with pytest.raises(InvalidFile, match=r"orders.csv is not utf-8 text; .* --encoding"):
        list(read_rows(path))
    assert list(read_rows(path, encoding="cp1252")) == ROWS
    assert list(read_rows(csv_file(CLEAN, "utf-8-sig"), encoding="utf-8")) == ROWS


def test_rows_are_numbered_as_a_spreadsheet_shows_them(csv_file):
    rows = read_rows(csv_file('Orders\n\nid,note\na,"two\nlines"\n\nb,x\n'))
    assert [(row.origin, row["note"]) for row in rows] == [
        ("orders.csv, row 4", "two\nlines"),
        ("orders.csv, row 6", "x"),
    ]


DOUBTFUL = {
    "no header": (
        "007,Ann\n008,Bob\n",
        "'007' looks like data.*--header",
        {"header": 1},
        [{"007": "008", "Ann": "Bob"}],
    ),
    "two separators": ("a,b;c\nd,e;f\n", "',' or ';'.*--delimiter", {"delimiter": ";"}, [{"a,b": "d,e", "c": "f"}]),
    "one column with commas": (
        "name\nSmith, Ann\nDoe, Bob\n",
        "--delimiter",
        {"delimiter": ";"},
        [{"name": "Smith, Ann"}, {"name": "Doe, Bob"}],
    ),
    "one column of decimals": ("price\n1,5\n2,5\n", "--", {"delimiter": "tab"}, [{"price": "1,5"}, {"price": "2,5"}]),
    "group names": (
        "Who,,What\nid,name,sku\nx,Ann,A\n",
        "column B .* no name.*--header",
        {"header": 2},
        [{"id": "x", "name": "Ann", "sku": "A"}],
    ),
    "details as wide as the table": (
        "Report,Orders\nBy,Ann\n\nid,sum\nx,1\n",
        "row 4 looks like .*--header",
        {"header": 4},
        [{"id": "x", "sum": "1"}],
    ),
    "a title above one column": (
        "Guests\n\nname\nAnn\n",
        "row 3 looks like .*--header",
        {"header": 3},
        [{"name": "Ann"}],
    ),
    "an unnamed column": (
        ",id,sku\n0,x,A\n",
        "column A .* no name.*--header",
        {"header": 1},
        [{"A": "0", "id": "x", "sku": "A"}],
    ),
    "totals": ("id,sum\nx,1\nTotal,1\n", "row 3: 'Total' .*--footer 1", {"footer": 1}, [{"id": "x", "sum": "1"}]),
    "a firm named Total": ("id,sum\nTotal,1\n", "--footer 0", {"footer": 0}, [{"id": "Total", "sum": "1"}]),
    "a sum without a word": ("id,sum\nx,1\n,1\n", "row 3: '1' .*--footer 1", {"footer": 1}, [{"id": "x", "sum": "1"}]),
    "totals and a note": (
        "id,by,sum\nx,Ann,1\nInvoice total,,1\n,,\nPage 1 of 1,,\n",
        "row 3: 'Invoice total' .*--footer 2",
        {"footer": 2},
        [{"id": "x", "by": "Ann", "sum": "1"}],
    ),
    "a note set apart": ("id,sum\nx,1\n,\nDraft,\n", "'Draft' .*--footer 1", {"footer": 1}, [{"id": "x", "sum": "1"}]),
    "rows left in one cell": (
        '"id,sum"\n"x,1"\n',
        "each row is one cell.*--header",
        {"header": 1},
        [{"id,sum": "x,1"}],
    ),
    "a note below": (
        "id,sum\nx,1\nChecked by Ann\n",
        "row 3 has no ','.*--footer",
        {"footer": 1},
        [{"id": "x", "sum": "1"}],
    ),
}


@pytest.mark.parametrize(("text", "message", "option", "rows"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_what_is_ambiguous_names_the_option_that_settles_it(csv_file, text, message, option, rows):
    with pytest.raises(InvalidFile, match=message):
        list(read_rows(csv_file(text)))
    assert list(read_rows(csv_file(text), **option)) == rows


WRONG = {
    "empty": ("", "orders.csv is empty"),
    "an unquoted comma": ("id,name\nx,Ann\ny,Smith, John\n", "row 3 has 3 cells, and the header has 2"),
    "an open quote": ('id,name\nx,"Ann\ny,Bob\n', "row 2: a quote is left open"),
    "units": ("id,weight,price\n,kg,EUR\nx,1,2\ny,3,4\n", "row 2 looks like units"),
    "subtotals": ("id,by,sum\nx,Ann,1\nAnn Total,,1\ny,Bob,2\n", "row 3: 'Ann Total' .*delete such rows"),
    "a huge cell": ("id,note\nx," + "y" * 200_000, "row 2: a cell holds 131,072 characters at most"),
    "a huge line": ("x," * 600_000, "a line of more than 1,000,000 characters"),
    "too many columns": (",".join(f"c{number}" for number in range(2001)), "2,001 columns, and the limit is 2,000"),
}


@pytest.mark.parametrize(("text", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_file_is_refused_with_its_cause(csv_file, text, message):
    with pytest.raises(InvalidFile, match=message):
        list(read_rows(csv_file(text)))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(2_000_000_001)
    with pytest.raises(InvalidFile, match="the limit is 2,000,000,000"):
        next(read_rows(tmp_path / "big.csv"))


@pytest.mark.parametrize(
    "option", [{"encoding": "klingon"}, {"delimiter": ";;"}, {"header": 0}, {"header": 9}, {"decimal": ";"}]
)
def test_a_wrong_option_is_refused(csv_file, option):
    with pytest.raises(UsageError, match=next(iter(option))):
        list(read_rows(csv_file(CLEAN), **option))


def test_records_with_empty_cells_are_not_taken_for_a_footer(csv_file):
    text = "id,by,sum\nTotal,Ann,1\n,,2\nx,Ann,3\n\ny,,\nz,Bob,4\nTotal Energies,,5\nw,,\n"
    assert [row["sum"] for row in read_rows(csv_file(text))] == ["1", "2", "3", "", "4", "5", ""]


def test_rows_come_before_the_file_is_read_to_its_end(csv_file):
    rows = read_rows(csv_file("id,name\n" + "x,Ann\n" * 5000 + "é,Zoë\n", "cp1252"))
    assert next(rows) == {"id": "x", "name": "Ann"}
    with pytest.raises(InvalidFile):
        list(rows)


def test_a_one_column_list_keeps_its_first_row(csv_file):
    assert list(read_rows(csv_file('name\nAnn\n"Doe, Bob"\n'))) == [{"name": "Ann"}, {"name": "Doe, Bob"}]


def test_any_table_is_read_rightly_at_once_or_with_the_option_that_is_asked_for(tmp_path):
    chance, path, asked = random.Random(7), tmp_path / "t.csv", 0
    cells = ["", "", "007", "1,5", "a;b", "x, y", 'say "hi"', "two\nlines", "a|b", "é", "word", "12", "a\tb"]
    for _ in range(500):
        names = [f"c{number}" for number in range(chance.randint(2, 6))]
        rows = [[chance.choice(cells) for _ in names] for _ in range(chance.randint(0, 8))]
        title = chance.choice([[], [], [["Title"], []], [["Title"] + [""] * (len(names) - 1)]])
        options = {"header": len(title) + 1, "delimiter": chance.choice(",;\t|"), "footer": 0}
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=options["delimiter"]).writerows([*title, names, *rows])
        try:
            found = list(read_rows(path))
        except InvalidFile as doubt:
            asked += 1
            found = list(read_rows(path, **{name: one for name, one in options.items() if f"--{name}" in str(doubt)}))
        assert found == [dict(zip(names, row, strict=True)) for row in rows if any(row)]
    assert asked < 50
