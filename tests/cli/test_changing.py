def test_a_wrong_batch_is_previewed_taken_back_and_submitted_again(odf):
    (odf.folder / "bills.csv").write_text("supplier,invoice,amount\nA,1001,999\nB,1001,888\n")
    submit = ["submit", "ask", "bills.csv", "--key", "supplier", "--key", "invoice"]
    assert "Submitted 2 records" in odf(*submit).stdout
    assert odf("abort", "--batch", "bills.csv", "--dry-run").stdout == "Would abort 2 records.\n"
    assert "Aborted 2 records" in odf("abort", "--batch", "bills.csv").stdout
    assert "Submitted 2 records" in odf(*submit).stdout
    assert [(one["open"], one["aborted"]) for one in odf.json("batches")] == [(2, 0), (0, 2)]
    assert len(odf.json("records", "--where", "amount=888", "--state", "waiting")) == 1
    assert "no batch has the name" in odf.refuses("records", "--batch", "april")


def test_check_live_migrate_and_rerun(odf):
    odf.extend("""
        @hookimpl
        def odf_processes():
            return [Process("ask", [ManualTask("Anything"), *[Book] * (HERE / "edited").exists()])]
    """)
    assert "No record is live" in odf("check", "--live").stdout
    odf.submit("ask", {"id": "A"}, options=["--key", "id"])
    (odf.folder / "edited").touch()
    assert "1 will miss the new step 'Book', unless you run: odf migrate ask" in odf("check", "--live").stdout
    assert odf("migrate", "ask", "--dry-run").stdout == "Would migrate 1 record.\n"
    assert odf("migrate", "ask").stdout == "Migrated 1 record.\n"
    odf("complete", "A")
    assert "'Anything' was completed by" in odf.refuses("complete", "A")
    odf("run")
    assert odf("rerun", "--where", "booked=true", "--from", "Book").stdout == "Started 1 transaction.\n"
    assert "say what to rerun" in odf.refuses("rerun")
