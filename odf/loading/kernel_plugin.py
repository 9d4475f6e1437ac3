"""The kernel's own plugin: the default error-handling module and ordering keys."""

from odf.core import DefaultErrorHandlingModule, OdfModule, hookimpl
from odf.engine import Engine, Ordering


@hookimpl
def odf_error_handling_modules() -> dict[str, type[OdfModule]]:
    return {"fail-fast": DefaultErrorHandlingModule}


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.listeners.append(Ordering())
