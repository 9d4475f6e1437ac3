import csv
from datetime import UTC, datetime

import openpyxl


def work(odf):
    odf.submit("orders", {}, {}, {"quantity": 0})
    odf("run", exit=3)
    odf("abort", "--all")


def test_a_report_is_printed_and_outlives_a_purge(odf):
    assert "Transactions  0 (0 completed, 0 aborted)" in odf("report").stdout
    work(odf)
    odf("purge", "--older-than", "0s")
    lines = [" ".join(line.split()) for line in odf("report", "--days", 7, "--tz", "UTC").stdout.splitlines()]
    assert "Transactions 3 (2 completed, 1 aborted); 0 in the 7 days before" in lines
    assert {"With no person 66.7%", "INVALID_DATA orders Check 1 up from 0"} <= set(lines)
    report = odf.json("report", "--from", "2026-01-01", "--tz", "UTC", "--process", "orders")
    assert (report["first"], report["last"]) == ("2026-01-01", datetime.now(UTC).date().isoformat())
    assert report["totals"]["unattended"] == 2


def test_a_report_is_exported_whole_or_by_the_table(odf, tmp_path):
    work(odf)
    odf("report", "--export", book := tmp_path / "month.xlsx")
    assert openpyxl.load_workbook(book)["days"].max_row == 31
    steps = csv.DictReader(odf("report", "--export", "-", "--table", "steps").stdout.splitlines())
    assert [(row["step"], row["work_count"], row["failed_attempts"]) for row in steps] == [
        ("Check", "3", "1"),
        ("Book", "2", "0"),
    ]
    assert "--overwrite" in odf.refuses("report", "--export", book)
    assert "must end in .csv or .xlsx" in odf.refuses("report", "--export", "month.pdf")
    assert "needs --export" in odf.refuses("report", "--table", "steps")
    assert "is not a day" in odf.refuses("report", "--from", "31.03.2026")
