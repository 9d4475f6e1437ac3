"""The standard library's mail message, made to put up with headers as senders really write them."""

import re
from contextlib import suppress
from email import policy
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage, Message
from email.utils import collapse_rfc2231_value
from typing import Any

MAX_HEADER = 20_000
MAX_PARAMETERS = 100
"""What lies past these in one header is not read, since the library's time grows with their square."""
_AS_TEXT = HeaderRegistry(use_default_map=False)["text"]
_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:")
_NEEDED = re.compile(rb"(content-[\w-]+|mime-version|from|to|subject|date|message-id)[ \t]*:", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _Lenient(policy.EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        if name.lower() == "content-transfer-encoding" and (word := re.search(r"[\w-]+", value)):
            value = word[0]  # with anything beside it, base64 would stay undecoded
        try:
            return super().header_fetch_parse(name, value)
        except Exception:  # its parsers raise all sorts of errors on malformed text
            return _AS_TEXT(name, decoded(value).replace("=?", "= ?"))


POLICY = _Lenient(refold_source="none")


class Entity(EmailMessage):
    """A mail or one of its parts. MIME's parameters are read leniently, so a file's name is not cut at a space."""

    def header(self, name: str) -> str:
        """Its text on one line, or "" if there is none."""
        return decoded(self.raw_header(name))

    def raw_header(self, name: str) -> str:
        """Unfolded, and with its encoded words as they are."""
        value = next((str(value) for key, value in self.raw_items() if key.lower() == name.lower()), "")
        return _as_utf8(re.sub("[\r\n]", "", value[:MAX_HEADER])).strip()

    @property
    def declared_type(self) -> str:
        """The content type that its header names, such as `text/plain`."""
        declared = self.raw_header("Content-Type").lower()
        if found := re.match(r"[\"']?([\w.+-]+)\s*/\s*([\w.+-]+)", declared, re.ASCII):
            return f"{found[1]}/{found[2]}"
        is_text = not declared or declared.startswith(("text", ";", "charset"))
        return self.get_default_type() if is_text else "application/octet-stream"

    @property
    def transfer_encoding(self) -> str:
        """The encoding that its header names, such as `base64`, or an empty text."""
        return "".join(re.findall(r"[\w-]+", self.raw_header("Content-Transfer-Encoding").lower())[:1])

    def get_content_type(self) -> str:
        """A mail that is attached in an encoding can be parsed only once it is decoded. Until then it is a file."""
        kind = self.declared_type
        is_encoded = kind.startswith("message/") and self.transfer_encoding in ("base64", "quoted-printable")
        return "application/octet-stream" if is_encoded else kind

    def get_param(self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True) -> Any:
        plain = Message()
        plain[header] = ";".join(self.raw_header(header).split(";")[:MAX_PARAMETERS])
        with suppress(TypeError, ValueError):  # numbered pieces of a value that don't fit together
            if (value := plain.get_param(param, None, header, unquote)) is not None:
                return _collapsed(value) if isinstance(value, tuple) else value
        found = re.search(rf'(?i)(?<![\w-]){re.escape(param)}\s*=\s*(?:"([^"]*)|([^;]*))', plain[header])
        return (found[1] or found[2] or "") if found else failobj

    def get_filename(self, failobj: Any = None) -> Any:
        name = self.get_param("filename", header="content-disposition") or self.get_param("name")
        return decoded(name) if name else failobj


def _collapsed(value: tuple[str | None, str | None, str]) -> str:
    return collapse_rfc2231_value((value[0] or "utf-8", value[1], value[2]))


def decoded(text: str) -> str:
    """A header's text without its encoded words, and without what would break or disguise a line."""
    text = _as_utf8(text[:MAX_HEADER])
    if "=?" in text:
        with suppress(Exception):
            text = str(_AS_TEXT("text", re.sub("[\r\n]", "", text)))
    return _UNPRINTABLE.sub(" ", text).strip()


def _as_utf8(text: str) -> str:
    """The parser keeps bytes outside ASCII as surrogates."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]+", _from_surrogates, text)


def _from_surrogates(run: re.Match[str]) -> str:
    return run[0].encode(errors="surrogateescape").decode(errors="replace")


def with_whole_headers(raw: bytes) -> bytes:
    """The parser takes the first line that is no header for the body, and with it all headers after that."""
    end = found.start() if (found := re.search(rb"\n\r?\n", raw)) else len(raw)
    lines = raw[:end].split(b"\n")
    last = max((number for number, line in enumerate(lines) if _NEEDED.match(line)), default=-1)
    for number, line in enumerate(lines):
        if field := _FIELD.match(line):
            lines[number] = field[1] + b":" + line[field.end() :]
        elif line.startswith((b" ", b"\t")) or (not number and line.startswith(b"From ")):
            continue
        elif number and _is_unfinished(lines[number - 1]):
            lines[number] = b" " + line
        elif number < last:
            lines[number] = b"X-Odd-Line: " + line
        else:
            break
    return b"\n".join(lines) + raw[end:]


def _is_unfinished(line: bytes) -> bool:
    return line.rstrip().endswith(b";") or (b'name="' in line and line.count(b'"') == 1)
