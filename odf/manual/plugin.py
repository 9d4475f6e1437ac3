"""Registers what every manual task needs. The step itself is in `flow/steps/asking.py`."""

from functools import partial

from odf.core import hookimpl
from odf.engine import Engine
from odf.manual.four_eyes import check_rules
from odf.manual.inbox import Withdrawal, ring


@hookimpl
def odf_setup(engine: Engine) -> None:
    engine.listeners.append(Withdrawal())
    engine.alarms["manual"] = ring
    engine.on_compiled.append(partial(check_rules, engine))
