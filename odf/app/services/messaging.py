"""Messages and signals."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from odf.app.services.actors import operator
from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import MAX_KEY, Changes, Engine, inputs
from odf.flow import messages

Payload = Mapping[str, Any] | BaseModel | None


def send_message(
    engine: Engine, name: str, variables: Payload, reference: str | None, key: str | None, by: str | None
) -> list[str]:
    wait_key, payload = messages.key_of("message", name), _packed(name, variables)
    reference, key = _plain("reference", reference), _plain("key", key)
    once = sha256(repr((name, reference, key)).encode()).hexdigest()

    def work(changes: Changes) -> list[int]:
        if key is not None:
            if inputs.lock_keys(changes.link, f"(message) {once[:4]}", [once]):
                return []
            inputs.keep_keys(changes.link, f"(message) {once[:4]}", {once: None})
        reached = messages.send_message(changes, wait_key, payload, values.dump(payload), reference)
        if not reached:
            messages.require_known(engine, wait_key)
            whose = "" if reference is None else f" with the reference '{reference}'"
            raise UsageError(f"no record{whose} waits for the message '{name}', so it was not sent")
        changes.log("operator.message", None, record=reached[0], message=name, variables=payload, key=key)
        return reached

    return [engine.ids.public(number) for number in engine.commit(work, operator(by))]


def send_signal(engine: Engine, name: str, variables: Payload, by: str | None) -> list[str]:
    key, payload = messages.key_of("signal", name), _packed(name, variables)

    def work(changes: Changes) -> list[int]:
        reached = messages.send_signal(changes, key, payload, values.dump(payload))
        if not reached:
            messages.require_known(engine, key)
        changes.log("operator.signal", None, message=name, variables=payload, reached=len(reached))
        return reached

    return [engine.ids.public(number) for number in engine.commit(work, operator(by))]


def _plain(what: str, given: object) -> str | None:
    text = None if given is None else str(given).strip()
    if text is not None and not (0 < len(text) <= MAX_KEY and text.isprintable()):
        raise UsageError(f"a {what} is 1 to {MAX_KEY} printable characters")
    return text


def _packed(name: str, variables: Payload) -> values.Variables:
    if not name.isprintable():
        raise UsageError(f"{name!r:.80} is not the name of a message or signal")
    if not isinstance(variables, Mapping | BaseModel | None):
        raise UsageError(f"the variables are a dict or a model, not a {type(variables).__name__}")
    try:
        return values.pack(values.of_model(variables) if isinstance(variables, BaseModel) else variables or {})
    except UnstorableValue as error:
        raise UsageError(f"the variables can't be stored: {error}") from None
