"""Registers the monitors and the multi-process module."""

from odf.core import OdfModule, hookimpl
from odf.engine import Engine
from odf.multiprocess.error_handling import MultiProcessErrorHandlingModule
from odf.multiprocess.monitors import Monitors
from odf.multiprocess.tasks import ErrorMonitorTask, StatusMonitorTask


@hookimpl
def odf_error_handling_modules() -> dict[str, type[OdfModule]]:
    return {"multi-process": MultiProcessErrorHandlingModule}


@hookimpl
def odf_setup(engine: Engine) -> None:
    monitors = Monitors()
    engine.step_kinds |= {StatusMonitorTask: monitors.add, ErrorMonitorTask: monitors.add}
    engine.listeners.append(monitors)
