"""Tries the sign-ins that plugins offer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import cast

import pluggy

from odf.engine import Engine
from odf.loading.plugins import Plugins


@dataclass(frozen=True)
class SignIn:
    """`message` says what was reached, or why not."""

    works: bool
    message: str


def try_sign_ins(engine: Engine) -> dict[str, SignIn]:
    plugins = cast(Plugins, engine.container.get(pluggy.PluginManager))
    offers = plugins.gather("odf_sign_ins", Mapping, engine=engine)
    return {name: _try(engine, sign_in) for offer in offers for name, sign_in in offer.items()}


def _try(engine: Engine, sign_in: Callable[[], str]) -> SignIn:
    try:
        return SignIn(True, engine.mask(sign_in()))
    except Exception as error:
        return SignIn(False, engine.mask(str(error) or type(error).__name__))
