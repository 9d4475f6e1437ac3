"""Makes `Http` and `AsyncHttp` injectable, and posts alerts if `alertWebhook` is set."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from pydantic import BaseModel, SecretStr

from odf.core import UsageError, hookimpl
from odf.engine import Engine, Plan
from odf.loading.isolation import is_shut_out


class WebhookSettings(BaseModel):
    alert_webhook: SecretStr | None = None
    """The address that each alert is posted to. It is masked like any secret."""


@hookimpl
def odf_setup(engine: Engine) -> None:
    @cache
    def plans() -> dict[Any, Plan]:
        from odf_http.pools import Pools

        return Pools(engine).plans

    def resolve(wanted: Any) -> Plan | None:
        return plans().get(wanted) if getattr(wanted, "__module__", "") == "odf_http.client" else None

    engine.container.resolvers.append(resolve)
    settings = engine.container.get(WebhookSettings)
    if (address := settings.alert_webhook) and not is_shut_out(engine, settings, "alertWebhook"):
        if not find_spec("httpx"):
            raise UsageError("alertWebhook needs httpx: pip install 'odf-framework[http]'")
        from odf_http.alerts import post_alerts

        post_alerts(engine, address)
