"""Public ids.

Rows are keyed by rising numbers, which keeps every index cheap at any size. Users see a UUID whose first eight digits
are the number scrambled, so that a short prefix tells records apart and is found without an index of its own.
"""

import re

from odf.core import UsageError

_LOW = 2**32
_SCRAMBLE = 0x9E3779B1
_UNSCRAMBLE = pow(_SCRAMBLE, -1, _LOW)
SHORTEST = 4


class Ids:
    def __init__(self, salt: str) -> None:
        self.salt = salt
        self._low, self._high, self._rest = int(salt[:8], 16), int(salt[9:13], 16), salt[13:]

    def public(self, number: int) -> str:
        return f"{(number * _SCRAMBLE + self._low) % _LOW:08x}-{(number >> 32) ^ self._high:04x}{self._rest}"

    def number(self, public: str) -> int:
        return (int(public[9:13], 16) ^ self._high) << 32 | self._unscramble(int(public[:8], 16))

    def candidates(self, prefix: str, highest: int) -> list[int]:
        """The numbers up to `highest` whose public id starts with `prefix`."""
        prefix = prefix.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{0,8}(?:(?<=.{8})-[0-9a-f-]*)?", prefix):
            return []
        if len(prefix) < SHORTEST:
            raise UsageError(f"'{prefix}' is too short for an id: give at least its first {SHORTEST} characters")
        first, last = int(prefix[:8].ljust(8, "0"), 16), int(prefix[:8].ljust(8, "f"), 16)
        numbers = (n for head in range(first, last + 1) for n in range(self._unscramble(head), highest + 1, _LOW))
        return [number for number in numbers if self.public(number).startswith(prefix)]

    def _unscramble(self, head: int) -> int:
        return (head - self._low) * _UNSCRAMBLE % _LOW
