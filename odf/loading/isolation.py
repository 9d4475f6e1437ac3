"""Keeps a test from reaching the servers that a use case's own settings name."""

from pydantic import BaseModel

from odf.core import UseCase
from odf.engine import Engine
from odf.loading.keys import normal
from odf.loading.wiring import Recipe


def is_shut_out(engine: Engine, settings: BaseModel, key: str) -> bool:
    """Under `odf.testing`, an address counts only if the test has given it, since a use case's own is a real one."""
    if engine.container.get(UseCase).test_folder is None:
        return False
    recipe = engine.container.get(Recipe)
    return normal(key) not in map(normal, recipe.defines) and type(settings) not in recipe.bindings
