from pathlib import Path

from mail_samples import mail

import example_usecase
from odf.app import Odf
from odf.multiprocess import FinalizeTask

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


def test_a_mail_that_error_handling_aborted_can_be_given_again(start, account, tmp_path):
    account.receive(mail("no total"))
    odf = start("example_usecase", outbox=tmp_path, **account.settings)
    odf.run_until_idle()
    with account.client() as client:
        client.remove_flags(client.search(), [rb"\Seen"])
    odf.run_until_idle()
    assert odf.status().transactions == {"ABORTED": 2}


def test_a_status_step_with_code_of_its_own_still_counts_as_an_effect():
    class Audit(FinalizeTask):
        finishes, sets = "IN_AUDIT", "COMPLETED"

    class Notifying:
        def do_with_transaction(self, transaction): ...

    class AuditAndNotify(Notifying, Audit):
        pass

    assert (Audit.read_only, AuditAndNotify.read_only) == (True, False)
