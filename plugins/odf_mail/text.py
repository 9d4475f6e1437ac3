"""A mail's text, in a form that any database can store."""

import re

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

    page = etree.fromstring(html.encode(), etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True))
    if page is None:
        return ""
    etree.strip_elements(page, "head", "script", "style", with_tail=False)
    pieces = []
    for event, element in etree.iterwalk(page, ("start", "end")):
        text = (element.text if event == "start" else element.tail) or ""
        pieces.append("\n" if element.tag in _BLOCKS else " " if element.tag in ("td", "th") else "")
        pieces.append(text if (event, element.tag) == ("start", "pre") else text.replace("\n", " "))
    return "\n".join(" ".join(words) for line in "".join(pieces).split("\n") if (words := line.split()))
