"""The three steps: split the sheet, enter each row, report on all."""

from collections import Counter

from odf_files import SheetSplitTask
from odf_mail import Mailer

from odf.core import BotTask, Logger, TaskInput
from odf.recovery import Escalate, Retry
from odf.transaction import Child, Files, JoinTask

from .claim import Claim
from .portal import Portal
from .settings import PortalSettings


class ReadClaims(SheetSplitTask):
    read_only = True
    independent = True  # a bad row holds up neither the other rows nor the report
    model = Claim
    recovery = (Escalate(on="INVALID_ROW", teams=["Accounts"]),)

    def __init__(self, settings: PortalSettings) -> None:
        self.path = settings.sheet


class EnterClaim(BotTask):
    recovery = (Retry(retries=2), Escalate(teams=["Accounts"]))

    def __init__(self, row: TaskInput, portal: Portal, files: Files) -> None:
        self.row, self.portal, self.files = row, portal, files

    def run(self) -> dict[str, str]:
        claim = Claim.model_validate(dict(self.row))
        try:
            if self.portal.has(claim):  # from an earlier run, or from an attempt that was cut off after it saved
                return {"result": "already there"}
            self.portal.enter(claim)
        except Exception:
            if picture := self.portal.screenshot():
                self.files.attach(f"claim-{claim.claim}.png", picture)
            raise
        return {"result": "entered"}


class MailReport(JoinTask):
    recovery = (Retry(),)

    def __init__(self, settings: PortalSettings, mailer: Mailer, log: Logger) -> None:
        self.settings, self.mailer, self.log = settings, mailer, log

    def join(self, children: list[Child]) -> dict[str, str]:
        results = Counter("failed" if row.error else row.get("result", "left out") for row in children)
        summary = ", ".join(f"{count} {result}" for result, count in results.items()) or "no rows"
        bad = [
            f"Claim {row.get('claim')} (row {row['_sys_row']}): {row.error.message}" for row in children if row.error
        ]
        text = "\n".join([f"{self.settings.sheet.name}: {summary}.", *bad])
        self.mailer.send(self.settings.report_to, f"Expense claims: {summary}", text)
        self.log.info("{}", text)
        return {"summary": summary}
