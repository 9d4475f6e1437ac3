"""What makes two mails the same one.

A UID changes with the folder's UIDVALIDITY, and a Message-ID may be missing or shared. Servers and scanners add,
fold and tag headers, and Exchange builds the MIME anew and guesses its size. So a key is a digest of what the sender
wrote. Keys are stored: a change to how they are made must list the old ones as former keys.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256

from odf.core import TaskError
from odf_mail.entity import decoded
from odf_mail.parsing import Mail, bytes_of, parse_mail

START = 65_536
"""How many bytes of its body stand for a mail that is too large to download."""
_PLUMBING = ("content-", "mime-", "x-")
_WARNING = r"\b(ext|extern\w*|spam|junk|bulk|phish\w*|suspect\w*|suspicious|caution|warning|virus|scan\w*|unverified)\b"
_TAG = re.compile(r"\[[^\[\]]{1,60}\]|\{[^{}]{1,60}\}|\*{2,9}[^*]{1,60}\*{2,9}|^(ext|extern\w*|spam) ?:", re.I)


def split(raw: bytes) -> tuple[bytes, bytes]:
    """The header with its empty line, and the body."""
    end = found.end() if (found := re.search(rb"\n\r?\n", raw)) else len(raw)
    return raw[:end], raw[end:]


def message_id(head: Mail) -> str:
    text = head.raw_header("Message-ID")
    return "".join((found[1] if (found := re.search(r"<([^<>]*)>", text)) else text).split())


def head_digest(head: Mail) -> str:
    name, date = message_id(head), _instant(head.header("Date"))
    facts = [name, date, head.sender.lower(), _untagged(head.subject, surely=bool(name and date))]
    if not name:
        facts += sorted(re.findall(r"[^\s<>,;]+@[^\s<>,;]+", f"{head.header('To')} {head.header('Cc')}"[:2000].lower()))
    if not (name or date):  # only the first server's stamp tells such mails apart
        facts += [" ".join(value.split()) for key, value in head.raw_items() if key.lower() == "received"][-1:]
    return _digest(fact.encode(errors="replace") for fact in facts)


def body_digest(raw: bytes) -> str:
    try:
        return _digest(_pieces(parse_mail(raw)))
    except (TaskError, RecursionError):
        return _digest([split(raw)[1]])


def start_digest(body: bytes) -> str:
    return _digest([body[:START]])


def first_key(size: int, section: str, content: bytes) -> str:
    """As version 0.1.0 stored it."""
    return f"{size}:{section}:{sha256(content).hexdigest()[:40]}"


def _pieces(mail: Mail) -> Iterator[bytes]:
    """Its content, whatever its boundaries and transfer encodings."""
    for part in mail.walk():
        assert isinstance(part, Mail)
        if part is not mail:  # the headers of a forwarded mail or a delivery report are content
            named = [(name.lower(), decoded(" ".join(value.split()))) for name, value in part.raw_items()]
            yield " ".join(f"{name}: {text}" for name, text in sorted(named) if not name.startswith(_PLUMBING)).encode()
        if not part.is_multipart():
            content = bytes_of(part)
            yield part.get_filename("").encode()
            yield content.replace(b"\r\n", b"\n").rstrip() if part.declared_type.startswith("text/") else content


def _untagged(subject: str, surely: bool) -> str:
    """Without a scanner's marks. If other headers `surely` name the mail, that is any mark without a number."""

    def kept(tag: re.Match[str]) -> str:
        return "" if re.search(_WARNING, tag[0], re.I) or (surely and not re.search(r"\d", tag[0])) else tag[0]

    return "".join(_TAG.sub(kept, subject).split())


def _instant(date: str) -> str:
    with suppress(ValueError, OverflowError, IndexError):
        if parts := parsedate_tz(date):
            return str(mktime_tz((*parts[:9], parts[9] or 0)))
    return date


def _digest(pieces: Iterable[bytes]) -> str:
    return sha256(b"".join(sha256(piece).digest() for piece in pieces)).hexdigest()[:32]
