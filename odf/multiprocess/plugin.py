"""Registers the monitors and the multi-process module."""

from odf.core import OdfModule, hookimpl
from odf.engine import Builder, Engine, TaskNode
from odf.multiprocess.error_handling import MultiProcessErrorHandlingModule
from odf.multiprocess.monitors import Monitors
from odf.multiprocess.tasks import ErrorMonitorTask, FinalizeTask, StatusMonitorTask
from odf.transaction.current import Finalizes


@hookimpl
def odf_error_handling_modules() -> dict[str, type[OdfModule]]:
    return {"multi-process": MultiProcessErrorHandlingModule}


@hookimpl
def odf_setup(engine: Engine) -> None:
    monitors = Monitors()
    engine.step_kinds |= {StatusMonitorTask: monitors.add, ErrorMonitorTask: monitors.add}
    engine.listeners.append(monitors)
    engine.decorators.append(_mark_finalizer)


def _mark_finalizer(builder: Builder, node: TaskNode) -> None:
    if issubclass(node.step.task, FinalizeTask):
        node.parts[Finalizes] = Finalizes()
