"""Tries the sign-ins that plugins offer."""

from collections.abc import Callable
from dataclasses import dataclass

import pluggy

from odf.engine import Engine
from odf.loading import hook_calls


@dataclass(frozen=True)
class SignIn:
    """The result of signing in to one server. `message` says what was reached, or why it was not."""

    works: bool
    message: str


def try_sign_ins(engine: Engine) -> dict[str, SignIn]:
    offers = hook_calls.named(engine.container.get(pluggy.PluginManager).hook.odf_sign_ins, engine=engine)
    return {name: _try(engine, sign_in) for name, sign_in in offers.items()}


def _try(engine: Engine, sign_in: Callable[[], str]) -> SignIn:
    try:
        return SignIn(True, engine.mask(sign_in()))
    except Exception as error:
        return SignIn(False, engine.mask(str(error) or type(error).__name__))
