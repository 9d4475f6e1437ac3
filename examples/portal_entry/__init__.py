"""A scheduled job keys a sheet's rows into a web portal through one browser, and mails a report."""

from odf.core import OdfModule, Process, hookimpl
from odf.schedule import Cron
from portal_entry.browser import BrowserModule
from portal_entry.tasks import EnterClaim, MailReport, ReadClaims


@hookimpl
def odf_processes() -> list[Process]:
    weekday_mornings = Cron("0 6 * * 1-5", tz="Europe/Berlin", start_now=True)
    return [Process("claims", [ReadClaims, EnterClaim, MailReport], schedule=weekday_mornings, concurrency=1)]


@hookimpl
def odf_modules() -> list[OdfModule]:
    return [BrowserModule()]
