"""A scheduled job keys a sheet's rows into a web portal through one browser, and mails a report."""

from datetime import timedelta

from odf.core import OdfModule, Process, UsageError, hookimpl
from odf.schedule import Cron

try:
    from .browser import BrowserModule
    from .tasks import EnterClaim, MailReport, ReadClaims
except ModuleNotFoundError as error:
    raise UsageError(f"this use case needs {error.name}: pip install 'odf-framework[portal]'") from error


@hookimpl
def odf_processes() -> list[Process]:
    return [
        Process(
            "claims",
            [ReadClaims, EnterClaim, MailReport],
            schedule=Cron("0 6 * * 1-5", tz="Europe/Berlin", start_now=True),
            pause_after=3,  # a wrong password must not be tried for every row
            saves=timedelta(minutes=3),
        )
    ]


@hookimpl
def odf_modules() -> list[OdfModule]:
    return [BrowserModule()]
