"""Where secrets come from: the environment, a folder, then the `odf_secret` hook."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

from odf.core import TaskError, UsageError
from odf.engine import Engine
from odf.secrets.masking import Masking

T = TypeVar("T")
PREFIX = "ODF_SECRET_"
MAX_SECRET = 65_536
VAULT_MEMORY = 60
"""For how many seconds a vault's answer is used, so that it isn't asked at every step."""
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
_REQUIRED: Any = object()


@dataclass(frozen=True)
class Secret:
    """Marks an argument to inject: `password: Annotated[str, Secret("portal_password")]`."""

    name: str


class Secrets:
    """Gives secrets by name. Inject it for a name that is known only at run time.

    The environment and the folder are read at every `get`, so a changed secret needs no restart.
    """

    def __init__(self, engine: Engine, folder: Path | None, vault: Callable[[str], str | None]) -> None:
        self._engine, self._folder, self._vault = engine, folder, vault
        self._masking = Masking(engine)
        self._answers: dict[str, tuple[float, str | None]] = {}
        for value in self._at_hand():
            self._masking.hide(value)

    @overload
    def get(self, name: str) -> str: ...
    @overload
    def get(self, name: str, default: T) -> str | T: ...
    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        """The secret, or `default`. Without a default, a missing or empty secret fails with `SECRET_MISSING`."""
        variable = variable_of(name)
        value = os.environ.get(variable) or self._from_folder(name) or self._from_vault(name)
        if value:
            return self.protect(value)
        if default is not _REQUIRED:
            return default
        file = f"put it in {self._folder / name}" if self._folder else "name a folder of secrets with secretsDir"
        raise TaskError("SECRET_MISSING", f"the secret '{name}' is not set; set {variable}, or {file}", retryable=False)

    def protect(self, value: str, *, storable: bool = False) -> str:
        """Treat a value from elsewhere, such as an access token, as a secret. If `storable`, it is only masked."""
        (self._masking.hide if storable else self._masking.guard)(value)
        return value

    def forget(self, value: str) -> None:
        """Stop protecting a value that has expired. Each one that is protected slows every step a little."""
        self._masking.forget(value)

    def mask(self, text: str) -> str:
        """The text with `***` for each secret, to put in a mail or a variable."""
        return self._engine.mask(text)

    def _from_folder(self, name: str) -> str | None:
        return _read(self._folder / name) if self._folder and (self._folder / name).is_file() else None

    def _from_vault(self, name: str) -> str | None:
        now = self._engine.clock.time()
        until, value = self._answers.get(name, (now, None))
        if now >= until:
            value = self._vault(name)
            if not isinstance(value, str | None):
                raise UsageError(f"odf_secret must return text or None, and gave {type(value).__name__} for '{name}'")
            self._answers[name] = (now + VAULT_MEMORY, value)
        return value

    def _at_hand(self) -> Iterator[str]:
        """Masked from the start, so that the console and exports hide what only a worker was handed."""
        yield from (value for variable, value in os.environ.items() if variable.startswith(PREFIX))
        for file in self._folder.glob("[!.]*") if self._folder else ():
            with suppress(UsageError):  # it is reported to whoever asks for it
                yield self._from_folder(file.name) or ""


def variable_of(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"a secret's name is made of letters, digits and _ . - /, and {name!r} is not")
    return PREFIX + re.sub(r"\W", "_", name).upper()


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_SECRET:
            raise UsageError(f"the secret in {file} is longer than {MAX_SECRET:,} bytes, which is the limit")
        return file.read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise UsageError(f"can't read the secret in {file}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"the secret in {file} is not UTF-8 text") from None
