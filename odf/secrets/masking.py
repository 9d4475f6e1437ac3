"""Keeps known secrets out of texts, and out of what steps store."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache

from odf.core import TaskError
from odf.engine import Attempt, Engine, Outcome
from odf.secrets import spellings

HIDDEN = "***"


class _Finder:
    """Expressions are compiled on first use, so a command that needs none starts no slower."""

    def __init__(self, spell: Callable[[str], Iterable[str]]) -> None:
        self.secrets: list[str] = []
        self._compiled = cache(lambda secret: [re.compile(form) for form in spell(secret)])
        self._lock = threading.Lock()

    def add(self, secret: str) -> None:
        with self._lock:
            if secret not in self.secrets:  # longest first, since one may hold another
                self.secrets = sorted([*self.secrets, secret], key=len, reverse=True)

    def remove(self, secret: str) -> None:
        with self._lock:
            self.secrets = [other for other in self.secrets if other != secret]
            self._compiled.cache_clear()

    def patterns(self) -> list[re.Pattern[str]]:
        return [pattern for secret in self.secrets for pattern in self._compiled(secret)]


class Masking:
    """Takes secrets out of what is logged and stored.

    It hooks into the engine at the first secret, so a use case without any pays nothing.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._hidden, self._guarded = _Finder(spellings.anywhere), _Finder(spellings.unmistakably)

    def hide(self, secret: str) -> None:
        if secret.strip():
            self._hidden.add(secret.strip())
            self._engine.mask = self._mask

    def guard(self, secret: str) -> None:
        """Hide it, and let no step store it."""
        if secret.strip() and secret.strip() not in self._guarded.secrets:
            self.hide(secret)
            if self._check not in self._engine.checks:
                self._engine.checks.append(self._check)
            self._guarded.add(secret.strip())

    def forget(self, secret: str) -> None:
        self._hidden.remove(secret.strip())
        self._guarded.remove(secret.strip())

    def _mask(self, text: str) -> str:
        for pattern in self._hidden.patterns():
            text = pattern.sub(HIDDEN, text)
        return text

    def _check(self, attempt: Attempt, outcome: Outcome) -> None:
        """Storing the secret would leak it, and storing it masked would give the next step a wrong value."""
        texts = list(_texts([outcome.move, *outcome.writes], ""))
        whole = "\0".join(text for _, text in texts)
        for pattern in self._guarded.patterns():
            if pattern.search(whole) and not pattern.search(attempt.variables):  # else it came with the record
                name = next((name for name, text in texts if pattern.search(text)), "")
                where = f" in '{name}'" if name else ""
                advice = "nothing of it was saved. Leave the secret out, and inject it where it is needed"
                message = f"the output of step '{attempt.node.id}' holds a secret{where}; {advice}"
                raise TaskError("SECRET_IN_OUTPUT", message, retryable=False)


def _texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Every text in plain data, with the key that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, str(key))
            yield name, f"{key}:"
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, name)
    elif is_dataclass(value):
        for field in fields(value):
            yield from _texts(getattr(value, field.name), name)
