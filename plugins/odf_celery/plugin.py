"""With `celeryBrokerUrl` set, every process that commits new work tells the fleet."""

from importlib.util import find_spec

from injector import InstanceProvider

from odf.core import UsageError, hookimpl
from odf.engine import Engine
from odf_celery.settings import CelerySettings


@hookimpl
def odf_setup(engine: Engine) -> None:
    url = engine.container.get(CelerySettings).celery_broker_url
    if url is None:
        return
    if not find_spec("celery"):
        raise UsageError("celeryBrokerUrl is set, but Celery is missing: pip install 'odf-framework[celery]'")
    from odf_celery.announcer import Announcer

    announcer = Announcer(engine, url)
    engine.container.binder.bind(Announcer, InstanceProvider(announcer))
    engine.on_news.append(announcer.ring)
    engine.on_close.append(announcer.close)
