"""A mail's text, in a form that any database can store."""

import re
from collections import Counter

# What mail programs mean by these labels, as in the WHATWG's Encoding Standard. ASCII is a part of UTF-8.
_MEANT = {
    "us-ascii": "utf-8", "iso-8859-1": "cp1252", "iso-8859-8-i": "iso-8859-8", "gb2312": "gb18030", "gbk": "gb18030",
    "ks_c_5601-1987": "cp949", "euc-kr": "cp949", "shift_jis": "cp932", "windows-874": "cp874",
}  # fmt: skip
_BLOCKS = ("p", "div", "br", "tr", "li", "table", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "pre")


def text_of(content: bytes, charset: str) -> str:
    try:
        text = content.decode(_MEANT.get(charset, charset), "replace")
    except (LookupError, ValueError):
        text = content.decode(errors="replace")
    return re.sub("[\0\ufeff\ud800-\udfff]", "", text).replace("\r\n", "\n")


def without_markup(html: str) -> str:
    """A line for each paragraph and each row of a table."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", target=(page := _Page()), huge_tree=True)  # type: ignore[arg-type]
    etree.fromstring(html.encode() + b" ", parser)
    return "\n".join(" ".join(words) for line in "".join(page.pieces).split("\n") if (words := line.split()))


class _Page:
    """Takes the parser's events. A tree would be cut off where too many tags are left open."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._open = Counter[str]()

    def start(self, tag: str, attributes: object) -> None:
        self._mark(tag, 1)

    def end(self, tag: str) -> None:
        self._mark(tag, -1)

    def data(self, text: str) -> None:
        if not any(self._open[tag] for tag in ("title", "script", "style")):
            self.pieces.append(text if self._open["pre"] else text.replace("\n", " "))

    def close(self) -> None:
        pass

    def _mark(self, tag: str, change: int) -> None:
        self._open[tag] += change
        self.pieces.append("\n" if tag in _BLOCKS else " " if tag in ("td", "th") else "")
