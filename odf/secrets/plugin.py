"""Makes secrets injectable, and protects those that settings hold."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin
from urllib.parse import unquote

import pluggy
from pydantic import BaseModel, SecretStr

from odf.core import hookimpl
from odf.engine import Container, Engine, Plan
from odf.secrets.log_records import MaskedRecords
from odf.secrets.sources import Secret, Secrets, variable_of

Resolver = Callable[[Any], Plan | None]


class SecretSettings(BaseModel):
    secrets_dir: Path | None = None
    """A folder with one file for each secret, such as `/run/secrets`."""
    database_url: str | None = None


@hookimpl
def odf_setup(engine: Engine) -> None:
    container = engine.container
    settings, hooks = container.get(SecretSettings), container.get(pluggy.PluginManager).hook
    secrets = Secrets(engine, settings.secrets_dir, lambda name: hooks.odf_secret(name=name))
    for password in _passwords(settings.database_url or ""):
        secrets.protect(password, storable=True)
    container.resolvers[:] = [partial(_protecting, secrets, resolve) for resolve in container.resolvers]
    container.resolvers += [{Secrets: Plan(lambda: secrets)}.get, partial(_by_name, container)]
    records = MaskedRecords(engine)
    engine.on_open.append(records.install)
    engine.on_close.append(records.remove)


def _passwords(url: str) -> Iterator[str]:
    """Found by hand, since a URL that is too broken to parse is the one that an error will quote."""
    yield unquote(url.partition("://")[2].rpartition("@")[0].partition(":")[2])
    yield unquote(url.partition("password=")[2].partition("&")[0])


def _by_name(container: Container, wanted: Any) -> Plan | None:
    marks = [mark for mark in get_args(wanted) if isinstance(mark, Secret)] if get_origin(wanted) is Annotated else []
    if not marks:
        return None
    name, optional = marks[0].name, type(None) in get_args(get_args(wanted)[0])
    variable_of(name)  # a wrong name is found at the start; a missing secret only by a worker that needs it
    secrets = container.plan(Secrets).build
    return Plan(lambda: secrets().get(name, None) if optional else secrets().get(name))


def _protecting(secrets: Secrets, resolve: Resolver, wanted: Any) -> Plan | None:
    plan = resolve(wanted)
    if plan and isinstance(wanted, type) and issubclass(wanted, BaseModel):
        for secret in _secret_fields(plan.build()):
            secrets.protect(secret)
    return plan


def _secret_fields(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict | list | tuple | set):
        for item in dict(value).values() if isinstance(value, BaseModel | dict) else value:
            yield from _secret_fields(item)
