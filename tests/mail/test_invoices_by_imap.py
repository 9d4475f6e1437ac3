from pathlib import Path

import example_usecase
from odf.app import Odf

MAILS = sorted(Path(example_usecase.__file__).with_name("inbox").glob("*.eml"))


def results(odf, outbox):
    odf.run_until_idle(wait=3600)
    status = odf.status()
    return status.transactions, status.open_tasks, sorted(e.code for e in odf.errors()), len(list(outbox.iterdir()))


def test_the_invoice_example_reads_a_mailbox_by_settings_alone(start, account, tmp_path, clock):
    with Odf.load("example_usecase", clock=clock, dataDir=tmp_path / "folder") as odf:
        from_folder = results(odf, tmp_path / "folder" / "outbox")
    (tmp_path / "empty").mkdir()
    account.receive(*[file.read_bytes() for file in MAILS])
    odf = start("example_usecase", inbox=tmp_path / "empty", outbox=tmp_path / "by imap", **account.settings)
    assert results(odf, tmp_path / "by imap") == from_folder
    assert sum(odf.status().transactions.values()) >= len(MAILS) > 0
    assert account.subjects("UNSEEN") == []
    assert results(odf, tmp_path / "by imap") == from_folder
