"""The console's settings, and the mails that tell its users of their manual tasks."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from odf.core import hookimpl
from odf.engine import Cell, Changes, Engine
from odf.manual import notices
from odf_console.sso_settings import SsoSettings

ALARM = "task mail"


class ConsoleSettings(BaseModel):
    console_url: str = ""
    """The address at which people reach the console."""
    task_mail: bool = False
    """Whether people get mails about their manual tasks."""
    task_mail_every: float = Field(900, ge=1, le=7 * 86_400)
    """The least seconds between two mails to one person."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.console_url and not self.console_url.startswith(("http://", "https://")):
            raise ValueError("consoleUrl starts with https:// or http://")
        if self.task_mail and not self.console_url:
            raise ValueError("taskMail needs consoleUrl, for the links in its mails")
        return self


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.container.get(SsoSettings)  # so that `odf check` knows and checks these too
    engine.alarms[ALARM] = _forget
    if (settings := engine.container.get(ConsoleSettings)).task_mail:
        from odf_console.task_mail import mail_tasks

        mail_tasks(engine, settings)


def _forget(changes: Changes, cell: Cell) -> None:
    """The mails were turned off while some were waiting."""
    notices.drop_all(changes)
    cell.value = {}
