"""The ways in which a secret shows in a text, as regular expressions."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

_LONG_LINE = 16


def anywhere(secret: str) -> Iterator[str]:
    """For masking, where hiding too much is the lesser harm."""
    if len(secret) < 4:
        yield rf"(?<![^\W_]){_escaped(secret)}(?![^\W_])"
        return
    yield _escaped(secret)
    yield from _in_base64(secret.encode(errors="surrogateescape"))
    if "\n" in secret:  # a key's lines may be indented, or shown alone
        yield from (_escaped(line.strip()) for line in secret.splitlines() if len(line.strip()) >= _LONG_LINE)


def unmistakably(secret: str) -> Iterator[str]:
    """For refusing data. A secret that is a mere word or number may be in honest text, so it counts only when alone:
    between NULs, which part the texts that are searched, or as a value in JSON.
    """
    if len(secret) < 6 or (len(secret) < 12 and (secret.isalpha() or secret.isdigit())):
        yield rf'(?<![^\0]){re.escape(secret)}(?![^\0])|(?<=[:,\[])"{re.escape(secret)}"(?=[,\]}}])'
    else:
        yield _escaped(secret)
        yield from _in_base64(secret.encode(errors="surrogateescape"))


def _escaped(secret: str) -> str:
    """Each character as itself or any escape of it, since encoders differ in which they leave alone."""
    return "".join(map(_character, secret))


def _character(char: str) -> str:
    if char.isascii() and char.isalnum():
        return char
    raw = char.encode(errors="surrogateescape")
    percent = "".join(f"%{byte:02X}" for byte in raw)
    slashed = {repr(char)[1:-1], ascii(char)[1:-1], repr(raw)[2:-1], json.dumps(char)[1:-1], f"\\{char}"}
    forms = {char, percent, percent.lower(), quote(percent), html.escape(char), "+" if char == " " else char}
    forms |= slashed | {form.replace("\\", "\\\\") for form in slashed} | {f"\\\\\\{char}"}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"


def _in_base64(raw: bytes) -> Iterator[str]:
    """Its digits depend on how many bytes come before it, such as the user's name in Basic authentication."""
    for before in range(3):
        digits = base64.b64encode(bytes(before) + raw).decode()
        own = digits[(before * 8 + 5) // 6 : (before + len(raw)) * 8 // 6]
        yield own.replace("+", "(?:[-+]|%2B)").replace("/", "(?:[_/]|%2F)") + r"[\w+/]?={0,2}"
