"""Queues each alert for every channel that a worker has, also in a program that lacks that channel's settings."""

from odf.alerts.delivery import Dispatch
from odf.core import UseCase, hookimpl
from odf.engine import Engine


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.listeners.append(Dispatch(engine.container.get(UseCase).name))
