import json
import random
import re
from pathlib import Path

import javaproperties
import pytest
from pydantic import BaseModel

from odf.core import UsageError
from odf.loading.properties import parse, read_properties

CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "properties" / "cases.json"


class Typed(BaseModel):
    inbox: Path = Path()
    note: str = ""
    tail: str = ""


def read(folder, text):
    (folder / "a.properties").write_bytes(text.encode())
    return {entry.key: entry.value for entry in read_properties(folder / "a.properties")}


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not beside the repository")
def test_the_corpus_is_read_as_it_expects_but_for_trailing_spaces(tmp_path):
    cases = json.loads(CORPUS.read_text("utf-8"))
    assert len(cases) > 100
    for case in cases:
        text, expected = case["text"], case["expected"]
        if expected is None:
            with pytest.raises(UsageError, match="backslash"):
                read(tmp_path, text)
            continue
        assert {entry.key: entry.value for entry in parse(text, tmp_path)} == expected, text
        if re.search("[\ud800-\udfff]", text):  # no file can hold it
            continue
        settings = read(tmp_path, text)
        assert settings.keys() == expected.keys(), text
        assert all(settings[key] in (value, value.rstrip(" \t\f")) for key, value in expected.items()), text


def test_a_file_means_what_its_writer_meant(start, usecase):
    text = "\ufeffname=Caf\\u00e9 \\: Zoë  \r\ntail=ends in \\\\\r\n! comment\r\nnote = one, \\\r\n    two\t \r\n"
    odf = start(usecase(text))
    assert (odf.usecase.name, odf.get(Typed).tail, odf.get(Typed).note) == ("Café : Zoë", "ends in \\", "one, two")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=Re:\\ \n", "Re: "),
        ("a=Re:\\   ", "Re: "),
        ("a=b\\u0020 ", "b "),
        ("a=b\\\n   \n", "b"),
        ("a=b\\\\  ", "b\\"),
    ],
)
def test_only_unescaped_spaces_are_trimmed(tmp_path, text, value):
    assert read(tmp_path, text) == {"a": value}


def test_whatever_java_writes_comes_back(tmp_path):
    pick = random.Random(1)
    for _ in range(300):
        values = {f"k{n}": "".join(pick.choices("aC:\\=# \t\nu0é😀", k=pick.randrange(8))) + "." for n in range(3)}
        assert read(tmp_path, javaproperties.dumps(values)) == values


@pytest.mark.parametrize(
    "line", [r"inbox=C:\temp\new", r"inbox = c:\users\ada", r"inbox C:\temp", "inbox=C:\\", r'inbox="D:\My Mail"']
)
def test_a_windows_path_with_single_backslashes_is_refused(usecase, refused, line):
    message = refused(usecase(f"# Mail\n{line}\nname=Shop\n"))
    assert "usecase.properties, line 2: 'inbox' has single backslashes" in message


@pytest.mark.parametrize(
    "path", [r"mail\new", r"C\:\temp", r"..\Mail", r"\\server\share", r"mail\u0009new", '"my mail"']
)
def test_a_path_that_would_come_out_wrong_is_refused(usecase, refused, path):
    assert "line 1: 'dataDir' " in refused(usecase(f"dataDir={path}"))


def test_a_path_with_a_control_character_is_refused_from_any_source(usecase, refused):
    assert "-D dataDir: 'dataDir' is a path with a control character" in refused(usecase(), dataDir="C:\temp")


def test_doubled_backslashes_and_text_escapes_are_fine(start, usecase, warnings):
    typed = start(usecase("note=C:\\\\temp\\\\new\ntail=one\\ttwo")).get(Typed)
    assert (typed.note, typed.tail, warnings) == ("C:\\temp\\new", "one\ttwo", [])


def test_a_backslash_that_the_format_drops_is_pointed_out(start, usecase, warnings):
    assert start(usecase(r"note=CORP\ada")).get(Typed).note == "CORPada"
    assert "'note' has single backslashes" in warnings[0]


def test_spaces_behind_a_continuation_are_refused(usecase, refused):
    assert "line 1: 'note' has spaces after its last backslash" in refused(usecase("note=a, \\ \n    b\n"))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused(usecase, refused, encoding):
    assert "save it as UTF-8" in refused(usecase("name=Café".encode(encoding)))


def test_a_huge_file_is_refused(usecase, refused):
    assert "larger than 1,000,000 bytes" in refused(usecase("#" * 1_000_001))
