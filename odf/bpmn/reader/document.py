"""A BPMN file as elements that know their file and line."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lxml import etree

from odf.core import UsageError

MODEL = "{http://www.omg.org/spec/BPMN/20100524/MODEL}"
MAX_BYTES = 5_000_000
MAX_DEPTH = 64
_CAMUNDA = ("{http://camunda.org/schema/1.0/bpmn}", "{http://activiti.org/bpmn}", "{http://flowable.org/bpmn}")
_VALUE = re.compile(r"""(<\w+:property\s+name="\w+"\s+value=)("[^"<]*"|'[^'<]*')""")
_TOO_DEEP = etree.XPath(f"({'/*' * (MAX_DEPTH + 1)})[1]")


class Tag:
    """One XML element."""

    def __init__(self, xml: etree._Element, document: "Document") -> None:
        self.xml, self.document = xml, document
        self.kind = etree.QName(xml).localname
        self.id = self.get("id")
        self.name = " ".join(self.get("name").split()) or self.id
        self.line: int = int(xml.sourceline or 1)  # type: ignore[call-overload]

    def get(self, attribute: str) -> str:
        return self.xml.get(attribute, "").strip()

    def flag(self, attribute: str, default: bool = False) -> bool:
        text = self.get(attribute)
        if text not in ("", "true", "1", "false", "0"):
            raise self.refuse(f"{attribute} is true or false, not '{text}'")
        return text in ("true", "1") if text else default

    def reference(self, attribute: str) -> str:
        """The id that an attribute names, without a namespace prefix."""
        return self.get(attribute).rpartition(":")[2]

    def vendor(self, attribute: str) -> str:
        """An attribute of Camunda or its relatives."""
        return next(filter(None, (self.get(space + attribute) for space in _CAMUNDA)), "")

    @property
    def parent(self) -> "Tag":
        parent = self.xml.getparent()
        return self if parent is None else Tag(parent, self.document)

    @property
    def text(self) -> str:
        return "".join(self.xml.itertext())  # type: ignore[arg-type]

    def children(self, *kinds: str) -> list["Tag"]:
        return [Tag(child, self.document) for child in self.xml.iterchildren(*[MODEL + k for k in kinds or "*"])]

    def child(self, *kinds: str) -> "Tag | None":
        return next(iter(self.children(*kinds)), None)

    def filled(self, *kinds: str) -> "Tag | None":
        """A child that holds text. Modellers write empty ones for fields that were left blank."""
        return next((child for child in self.children(*kinds) if child.text.strip()), None)

    def extensions(self) -> Iterator["Tag"]:
        return (Tag(one, self.document) for one in self.xml.iterfind(f"{MODEL}extensionElements/*"))

    @cached_property
    def properties(self) -> dict[str, "Tag"]:
        """BankLingo's, or a modeller's extension properties, by name. Each one's `text` is its value."""
        found = {}
        for xml in self.xml.iterfind(f"{MODEL}extensionElements/{{*}}properties/{{*}}property"):
            if xml.get("value"):
                xml.text = xml.get("value")
            if (one := Tag(xml, self.document)).text.strip():
                found[one.name] = one
        return found

    def setting(self, name: str) -> str:
        return self.properties[name].text.strip() if name in self.properties else ""

    def where(self, line: int | None = None) -> str:
        owner = next((xml for xml in (self.xml, *self.xml.iterancestors()) if _is_nameable(xml)), self.xml)
        tag = Tag(owner, self.document)
        return f"{self.document.name}, line {line or self.line}: {tag.kind}" + (f" '{tag.id}'" if tag.id else "")

    def refuse(self, why: str, line: int | None = None) -> UsageError:
        return UsageError(f"{self.where(line)}: {why}")


def _is_nameable(xml: etree._Element) -> bool:
    """Whether a modeller shows it as a thing of its own."""
    parent = xml.getparent()
    holders = ("definitions", "process", "subProcess", "transaction")
    return parent is None or etree.QName(parent).localname in holders


class Document:
    """A parsed BPMN file. `source` is the file's text without its XML declaration, with each line where it was."""

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        self.root = Tag(_parse(name, _VALUE.sub(_keep_lines, source)), self)
        if self.root.xml.tag != f"{MODEL}definitions":
            raise self.root.refuse(f"this is not BPMN 2.0, whose root is <definitions> in namespace {MODEL[1:-1]}")
        if deep := _TOO_DEEP(self.root.xml):
            raise Tag(deep[0], self).refuse(f"elements are nested more than {MAX_DEPTH} deep")  # type: ignore[index, arg-type]

    @classmethod
    def read(cls, path: Path, name: str) -> "Document":
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"can't read {name}: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise UsageError(f"{name} is larger than the {MAX_BYTES:,} bytes that a BPMN file may have")
        encoding = _parse(name, data).getroottree().docinfo.encoding or "utf-8"
        try:
            text = data.decode(encoding)
        except (LookupError, UnicodeError):
            raise UsageError(f"{name}, line 1: the XML can't be read as {encoding}; save it as UTF-8") from None
        text = re.sub(r"\A\ufeff?(<\?xml\s.*?\?>)?", lambda found: "\n" * found[0].count("\n"), text, flags=re.S)
        return cls(name, text.replace("\r\n", "\n"))

    @cached_property
    def _named(self) -> dict[tuple[str, str], Tag]:
        kinds = [MODEL + kind for kind in ("error", "escalation", "message", "signal")]
        return {(tag.kind, tag.id): tag for tag in (Tag(xml, self) for xml in self.root.xml.iter(*kinds))}

    def named(self, kind: str, id: str) -> Tag | None:
        """An error, escalation, message or signal, wherever it is declared."""
        return self._named.get((kind, id))

    @cached_property
    def _by_id(self) -> dict[str | None, etree._Element]:
        return {xml.get("id"): xml for xml in self.root.xml.iter(f"{MODEL}*")}

    def find(self, id: str) -> Tag | None:
        return Tag(self._by_id[id], self) if id in self._by_id else None

    @cached_property
    def _associations(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for tag in (Tag(xml, self) for xml in self.root.xml.iter(f"{MODEL}association")):
            source, target = tag.reference("sourceRef"), tag.reference("targetRef")
            found.setdefault(source, set()).add(target)
            found.setdefault(target, set()).add(source)
        return found

    def associated(self, id: str) -> set[str]:
        return self._associations.get(id, set())

    @cached_property
    def shared(self) -> dict[str, Tag]:
        """What stands beside the processes, by id."""
        return {tag.id: tag for tag in self.root.children()}


def _keep_lines(value: re.Match[str]) -> str:
    """XML makes an attribute one line, in which a script's first `//` comment would swallow the rest."""
    return value[1] + value[2].replace("\n", "&#10;") + "\n" * value[2].count("\n")


def _parse(name: str, content: str | bytes) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        problem = re.sub(r", line \d+, column \d+$", "", error.msg or "")
        hint = "; wrap a script that has < or & in <![CDATA[ ]]>" if "name" in problem.lower() else ""
        raise UsageError(f"{name}, line {error.lineno}: the XML can't be read: {problem}{hint}") from None
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        raise UsageError(f"{name}, line 1: DOCTYPE: entities and DTDs are not allowed in a BPMN file")
    return root
