"""The weekly summary. An alarm starts one record a week, so one mail goes out, however many workers there are."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from html import escape
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from odf.alerts import add_delivery, start_delivery
from odf.core import BotTask, BusinessError, TaskInput, UsageError, UseCase
from odf.engine import Cell, Changes, Engine, naming
from odf.insights import Report, wording
from odf.insights.report import report
from odf.schedule import Cron
from odf_mail.mailer import Mailer
from odf_mail.message import parse_addresses
from odf_mail.plugin import SUMMARY, MailSummarySettings

DAYS = 7
_CELL = "padding:4px 12px 4px 0;border-bottom:1px solid #e1e4eb"


class _Console(BaseModel):
    console_url: str = ""


def mail_summaries(engine: Engine, settings: MailSummarySettings) -> None:
    try:
        parse_addresses(settings.report_mail)
    except BusinessError as error:
        raise UsageError(f"reportMail: {error}") from None
    with naming("reportMailAt and reportTimeZone"):
        schedule = Cron(settings.report_mail_at, settings.report_time_zone)
    weekly = _Weekly(add_delivery(engine, "summary", [MailSummary]), schedule)
    engine.alarms[SUMMARY] = weekly.ring
    engine.reviews.append(weekly.review)


@dataclass
class _Weekly:
    """Its cell has the next `slot`, and the `schedule` that gave it."""

    process: str
    schedule: Cron

    def review(self, changes: Changes) -> None:
        """Set the alarm if there is none, the schedule is another, or a wrong clock has put it too far ahead."""
        cell, coming = changes.cell(SUMMARY), self.schedule.after(changes.now)
        is_current = cell.value.get("schedule") == str(self.schedule)
        self._arm(cell, min(cell.value["slot"], coming) if is_current else coming)

    def ring(self, changes: Changes, cell: Cell) -> None:
        """After a pause of several weeks, only the last is sent."""
        slot = self.schedule.slot_to_run(cell.value["slot"], changes.now) or changes.now
        last = datetime.fromtimestamp(slot, ZoneInfo(str(self.schedule.tz))).date() - timedelta(1)
        start_delivery(changes, self.process, {"last": last.isoformat()})
        self._arm(cell, self.schedule.after(changes.now))

    def _arm(self, cell: Cell, slot: float) -> None:
        cell.value, cell.due = {"slot": slot, "schedule": str(self.schedule)}, slot


class MailSummary(BotTask):
    def __init__(
        self, week: TaskInput, settings: MailSummarySettings, engine: Engine, mailer: Mailer, usecase: UseCase
    ) -> None:
        self._last, self._settings, self._engine = date.fromisoformat(week["last"]), settings, engine
        self._mailer, self._name = mailer, usecase.name

    def run(self) -> None:
        week = report(self._engine, None, self._last, DAYS, self._settings.report_time_zone, None)
        totals, link = week.totals, self._link(week)
        share = f", {wording.percent(totals.unattended_share)} with no person" if totals.transactions else ""
        ended = wording.counted(totals.transactions, "transaction")
        subject = f"[{self._name}] The week to {wording.day(week.last)}: {ended}{share}"
        title = f"{self._name}: {wording.span(week)}, {week.zone}"
        self._mailer.send(self._settings.report_mail, subject, _text(title, week, link), html=_html(title, week, link))

    def _link(self, week: Report) -> str:
        console = self._engine.container.get(_Console).console_url.rstrip("/")
        return console and f"{console}/insights?{urlencode({'first': week.first, 'last': week.last, 'tz': week.zone})}"


def _text(title: str, week: Report, link: str) -> str:
    parts = [title, "\n".join(f"{name}: {value}" for name, value in wording.headlines(week))]
    parts += ["\n".join([one.title, *map("  ".join, one.aligned())]) for one in wording.sections(week)]
    return "\n\n".join([*parts, wording.PRECISION, *[f"The charts: {link}"] * bool(link)])


def _html(title: str, week: Report, link: str) -> str:
    """Mail programs drop style sheets, so each cell has its own style."""
    parts = [f"<h2>{escape(title)}</h2>", _table([_row("td", list(line), 2) for line in wording.headlines(week)])]
    parts += [f'<p><a href="{escape(link)}">See the charts</a></p>'] * bool(link)
    for one in wording.sections(week):
        rows = [_row("th", one.header, one.texts), *(_row("td", row, one.texts) for row in one.rows)]
        parts += [f"<h3>{escape(one.title)}</h3>", _table(rows)]
    body = "\n".join([*parts, f"<p><small>{escape(wording.PRECISION)}</small></p>"])
    return f'<div style="font:14px/1.4 system-ui,sans-serif">\n{body}\n</div>'


def _table(rows: list[str]) -> str:
    return "\n".join(['<table style="border-collapse:collapse;font:inherit">', *rows, "</table>"])


def _row(tag: str, cells: list[str], texts: int) -> str:
    sides = ["left"] * texts + ["right"] * (len(cells) - texts)
    written = (
        f'<{tag} align="{side}" style="{_CELL}">{escape(cell)}</{tag}>' for side, cell in zip(sides, cells, strict=True)
    )
    return f"<tr>{''.join(written)}</tr>"
