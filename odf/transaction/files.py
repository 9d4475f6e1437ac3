"""Files attached to a record, such as a screenshot of what went wrong."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from injector import singleton

from odf.core import OdfFrameworkException
from odf.core.failure import Mask, text_of
from odf.engine import Attempt, Changes, Participant, Token, Write, current_attempt

MAX_FILE = 25_000_000


@singleton
class Files:
    """Attaches files, such as a screenshot, to the record. Inject it in a task."""

    def attach(self, name: str, content: bytes | str | Path) -> None:
        """Keep a file with this record. It is saved with the step, even if the step then fails."""
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        if size > MAX_FILE:
            raise OdfFrameworkException(f"'{name}' has {size:,} bytes, and an attached file may have {MAX_FILE:,}")
        if isinstance(content, Path):
            content = content.read_bytes()
        attempt = current_attempt()
        mask = attempt.engine.mask
        plain = text_of(PureWindowsPath(mask(name)).name, 200) or "file"
        attempt.part(_Attached).files.append(_File(plain, _masked(content, mask), attempt.token.attempt + 1))


def _masked(content: bytes | str, mask: Mask) -> bytes:
    """A saved page or log is text, however it is handed over."""
    try:
        text = content if isinstance(content, str) else bytes(content).decode()
    except UnicodeDecodeError:
        return bytes(content)  # type: ignore[arg-type]
    return mask(text).encode(errors="backslashreplace")


class _Attached(Participant):
    survives_failure = True

    def __init__(self, attempt: Attempt) -> None:
        self.files: list[Write] = []

    def writes(self) -> list[Write]:
        return self.files


@dataclass(slots=True)
class _File(Write):
    name: str
    content: bytes
    attempt: int

    def apply(self, changes: Changes, token: Token) -> None:
        changes.add(
            "file", id=changes.number(), record_id=token.record_id, step=token.node, attempt=self.attempt,
            name=self.name, time=changes.now, content=self.content,
        )  # fmt: skip
