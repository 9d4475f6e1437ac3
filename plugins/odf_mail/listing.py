"""A folder's mails as a monitor's inputs, and the way back from an input to its mail."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from odf.transaction import Input
from odf_mail import identity
from odf_mail.bookmark import Bookmark
from odf_mail.parsing import Mail, parse_mail

if TYPE_CHECKING:
    from odf_mail.folder import Folder

MAX_PER_POLL = 500
_HINT = "_sys_mail_uid"
_WHOLE, _LARGE = "mail", "large"


def list_new(folder: "Folder", bookmark: Bookmark, max_bytes: int) -> tuple[list[Input], Bookmark]:
    folder.refresh()
    if is_first := bookmark.validity != folder.validity:
        bookmark = Bookmark(bookmark.cell, folder.validity, folder.next_uid)
    waiting = folder.unread_or_from(bookmark.next_uid) | folder.among(bookmark.withheld)
    new = sorted(waiting.difference(bookmark.listed, bookmark.withheld))
    batch, later = new[:MAX_PER_POLL], new[MAX_PER_POLL:]
    sizes = folder.sizes([*sorted(waiting.intersection(bookmark.withheld)), *batch])
    found = {uid: _input(folder, uid, size, size > max_bytes) for uid, size in sizes.items()}
    withheld = sorted(waiting.intersection([*bookmark.withheld, *batch]) - {uid for uid in found if found[uid]})
    if later:
        next_uid = bookmark.next_uid and max(bookmark.next_uid, later[0])
    else:
        next_uid = folder.next_uid and max(folder.next_uid, max(waiting, default=0) + 1)
    inputs = [one for one in found.values() if one]
    if is_first:  # a mail that is still unread because it failed has not been given again
        firsts = {one.key: one for one in reversed(inputs)}
        inputs = [replace(one, until="acknowledged") if firsts[one.key] is one else one for one in inputs]
    listed = sorted(waiting.difference(later, withheld))
    return inputs, replace(bookmark, next_uid=next_uid, listed=listed, withheld=withheld)


def _input(folder: "Folder", uid: int, size: int, is_large: bool) -> Input | None:
    """`None` if the server withholds the mail."""
    raw = folder.fetch(uid, "HEADER" if is_large else "")
    start = folder.fetch(uid, "TEXT", identity.START) if is_large else b""
    if raw is None or start is None or (size and not raw):
        return None
    header, body = identity.split(raw)
    head = _head(header)
    digest = identity.head_digest(head)
    keys = [f"{_LARGE}:{digest}:{identity.start_digest(start or body)}", identity.first_key(size, "HEADER", header)]
    if not is_large:
        keys = [f"{_WHOLE}:{digest}:{identity.body_digest(raw)}", identity.first_key(size, "", raw), *keys]
    name, former = identity.message_id(head), [*keys[1:], f"{size}::{folder.validity}.{uid}"]
    return Input(keys[0], {_HINT: [folder.validity, uid, name[:300]]}, name or None, "polled", former)


def _head(header: bytes) -> Mail:
    return parse_mail(header[:1_000_000])


def locate(folder: "Folder", item: Input) -> dict[int, int]:
    """The UID and size of its mail: by the UID while that holds, else by its content, the newest copy first."""
    validity, uid, *name = item.variables.get(_HINT, (None, None))
    if validity == folder.validity and (sizes := folder.sizes([uid])):
        return sizes
    folder.refresh()
    is_large = item.key.startswith(_LARGE) or ":HEADER:" in item.key
    sizes = folder.sizes(sorted(_candidates(folder, item.key, *name), reverse=True))
    found = {uid: _input(folder, uid, size, is_large) for uid, size in sizes.items()}
    return {uid: sizes[uid] for uid, one in found.items() if one and item.key in (one.key, *one.former_keys)}


def _candidates(folder: "Folder", key: str, name: str = "") -> Iterator[int]:
    kind, digest, _ = key.split(":")
    if kind.isdigit():  # a key of version 0.1.0, which begins with the size
        yield from folder.search("NOT", "SMALLER", int(kind), "SMALLER", int(kind) + 1)
        return
    is_searchable = name and name.isascii() and name.isprintable()
    uids = folder.search("HEADER", "Message-ID", name) if is_searchable else folder.search()
    yield from (uid for uid, header in folder.headers(sorted(uids)) if identity.head_digest(_head(header)) == digest)
