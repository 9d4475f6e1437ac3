"""Keeps a refresh token's successor. Microsoft gives one at each use, and lets the old one expire after 90 days."""

from base64 import urlsafe_b64encode
from hmac import digest
from pathlib import Path
from uuid import uuid4

from cryptography.fernet import Fernet, InvalidToken


class RefreshToken:
    """The successor's file is encrypted with the `given` token, so without that secret it is of no use."""

    def __init__(self, folder: Path, given: str) -> None:
        self.given = given
        self._file = folder / "mail-sign-in" / digest(given.encode(), b"name", "sha256").hex()[:32]
        self._cipher = Fernet(urlsafe_b64encode(digest(given.encode(), b"key", "sha256")))

    def successor(self) -> str | None:
        try:
            return self._cipher.decrypt(self._file.read_bytes()).decode()
        except (OSError, InvalidToken):
            return None

    def keep(self, successor: str) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(f".{uuid4().hex}")
        draft.write_bytes(self._cipher.encrypt(successor.encode()))
        draft.replace(self._file)
