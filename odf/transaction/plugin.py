"""Registers this package's step kinds, listener and error-handling module."""

from odf.core import OdfModule, hookimpl
from odf.engine import Engine
from odf.transaction.current import LastStatus
from odf.transaction.marks import Unmarking
from odf.transaction.monitor import InputMonitorTask, add_monitor
from odf.transaction.persisting import PersistingErrorHandlingModule
from odf.transaction.split import JoinTask, SplitTask, add_split, refuse_join


@hookimpl
def odf_error_handling_modules() -> dict[str, type[OdfModule]]:
    return {"persisting": PersistingErrorHandlingModule}


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.step_kinds |= {SplitTask: add_split, JoinTask: refuse_join, InputMonitorTask: add_monitor}
    engine.listeners += [Unmarking(), LastStatus()]
