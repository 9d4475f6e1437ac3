"""What consoles remember for a day: the answers to forms, and forms that wait for their sender to sign in.

An answer may hold a new token, so a memo is encrypted with a secret that only its browser can give.
"""

import hashlib
import json
import zlib
from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet

from odf.app import Odf
from odf.engine import Engine
from odf_console.tickets import TICKET_SECONDS

_ADD = "INSERT INTO {memo} (name, expires, content) VALUES (?, ?, ?) ON CONFLICT (name) DO "
_EXPIRED = "DELETE FROM {memo} WHERE expires < ?"


class Memos:
    def __init__(self, odf: Odf) -> None:
        self._engine = odf.get(Engine)

    def get(self, secret: str) -> Any:
        with self._engine.database.read() as link:
            sql = "SELECT content FROM {memo} WHERE name = ? AND expires >= ?"
            content = link.value(sql, _name(secret), self._engine.clock.time())
        return json.loads(zlib.decompress(_cipher(secret).decrypt(content))) if content else None

    def add(self, secret: str, value: Any) -> bool:
        """False if there is such a memo already."""
        self._write(_EXPIRED, self._engine.clock.time())
        return self._write(_ADD + "NOTHING", *self._row(secret, value)) == 1

    def put(self, secret: str, value: Any) -> None:
        self._write(
            _ADD + "UPDATE SET expires = excluded.expires, content = excluded.content", *self._row(secret, value)
        )

    def drop(self, secret: str) -> None:
        self._write("DELETE FROM {memo} WHERE name = ?", _name(secret))

    def _row(self, secret: str, value: Any) -> tuple[str, float, str]:
        content = _cipher(secret).encrypt(zlib.compress(json.dumps(value).encode()))
        return _name(secret), self._engine.clock.time() + TICKET_SECONDS, content.decode()

    def _write(self, sql: str, *parameters: Any) -> int:
        def write() -> int:
            with self._engine.database.write() as link:
                return link.run(sql, *parameters)

        return self._engine.persist(write)


def _name(secret: str) -> str:
    return hashlib.sha256(f"name {secret}".encode()).hexdigest()


def _cipher(secret: str) -> Fernet:
    return Fernet(urlsafe_b64encode(hashlib.sha256(f"key {secret}".encode()).digest()))
