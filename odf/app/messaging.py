"""Messages and signals."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from odf.app.facet import Facet, operator
from odf.core import UsageError, values
from odf.core.errors import UnstorableValue
from odf.engine import MAX_KEY, Changes, inputs
from odf.flow import messages

Payload = Mapping[str, Any] | BaseModel | None


class Messaging(Facet):
    """Each call returns the ids of the records that it reached or started. `variables` are merged into those."""

    def send_message(
        self, name: str, variables: Payload = None, *, reference: str | None = None, key: str | None = None,
        by: str | None = None,
    ) -> list[str]:  # fmt: skip
        """Deliver a message to one record: that of the transaction with this `reference`, or the oldest that waits.

        A referenced record that is not waiting yet gets it when it does. Failing that, a message start event starts a
        record. If there is no receiver at all, this raises `UsageError`. A message with the name, reference and `key`
        of an earlier one reaches nobody, and gives an empty list.
        """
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
                messages.require_known(self._engine, wait_key)
                whose = "" if reference is None else f" with the reference '{reference}'"
                raise UsageError(f"no record{whose} waits for the message '{name}', so it was not sent")
            changes.log("operator.message", None, record=reached[0], message=name, variables=payload, key=key)
            return reached

        return [self._engine.ids.public(number) for number in self._engine.commit(work, operator(by))]

    def send_signal(self, name: str, variables: Payload = None, *, by: str | None = None) -> list[str]:
        """Deliver a signal to every record that waits for it now, and start each process that starts with it."""
        key, payload = messages.key_of("signal", name), _packed(name, variables)

        def work(changes: Changes) -> list[int]:
            reached = messages.send_signal(changes, key, payload, values.dump(payload))
            if not reached:
                messages.require_known(self._engine, key)
            changes.log("operator.signal", None, message=name, variables=payload, reached=len(reached))
            return reached

        return [self._engine.ids.public(number) for number in self._engine.commit(work, operator(by))]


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
