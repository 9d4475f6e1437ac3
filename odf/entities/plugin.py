"""Registers repositories, their writes and the exception view."""

from functools import partial

from injector import InstanceProvider

from odf.core import hookimpl
from odf.engine import Engine
from odf.entities.exception_view import ensure_view
from odf.entities.repository import Entities
from odf.entities.writes import EntityListener


@hookimpl
def odf_setup(engine: Engine) -> None:
    entities = Entities(engine)
    engine.container.binder.bind(Entities, InstanceProvider(entities))
    engine.container.resolvers.append(entities.resolve)
    engine.listeners.append(EntityListener())
    engine.on_open += [entities.open, partial(ensure_view, engine)]
