"""Makes `Http` and `AsyncHttp` injectable."""

from functools import cache
from typing import Any

from odf.core import hookimpl
from odf.engine import Engine, Plan


@hookimpl
def odf_setup(engine: Engine) -> None:
    @cache
    def plans() -> dict[Any, Plan]:
        from odf_http.pools import Pools

        return Pools(engine).plans

    def resolve(wanted: Any) -> Plan | None:
        return plans().get(wanted) if getattr(wanted, "__module__", "") == "odf_http.client" else None

    engine.container.resolvers.append(resolve)
