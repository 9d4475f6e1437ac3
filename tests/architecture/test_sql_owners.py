"""SQL stays in the modules that docs/architecture.md names for each table. That page's table is the rule."""

import ast
import re
from functools import cache

import pytest
from source_files import ROOT, modules, nodes

SQL = re.compile(r"\b(SELECT|INSERT INTO|DELETE FROM|ORDER BY|UPDATE \S+ SET) |\{in\}|\w [=<>]=? \?|\bIS (NOT )?NULL\b")
WRITE = re.compile(r"\b(?:INSERT INTO|DELETE FROM|UPDATE) \{+(\w+)\}")
TABLES = {
    name for file in ROOT.glob("odf/store/*.sql") for name in re.findall(r"CREATE TABLE \{(\w+)\}", file.read_text())
}


@cache
def rules():
    """For each path in the page's table: the tables that it may write, and those that it may read."""
    section = (ROOT / "docs/architecture.md").read_text("utf-8").split("### Who may use SQL")[1].split("\n#")[0]
    found = {}
    for paths, *cells in re.findall(r"(?m)^\| (`.*?) \|(.*?)\|(.*?)\|$", section):
        writes, reads = (TABLES if "any" in cell.split() else set(re.findall(r"`(\w+)`", cell)) for cell in cells)
        found |= dict.fromkeys(re.findall(r"`(.*?)`", paths), (writes, writes | reads))
    return found


def usage(tree):
    """Whether a module has any SQL, the tables that it writes, and the tables that it names."""
    has_sql, written, named = False, set(), set()
    prose = {node.value for node in nodes(tree) if isinstance(node, ast.Expr)}
    for node in nodes(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in prose:
            has_sql |= bool(SQL.search(node.value))
            written |= set(WRITE.findall(node.value))
            named |= set(re.findall(r"(?:FROM|JOIN|^) ?\{+(\w+)\}+(?: |$|\n|\))", node.value))
        elif isinstance(node, ast.Call) and node.args and getattr(node.args[0], "value", None) in TABLES:
            is_write = re.search(r"(changes|link)\.(add|insert|update)$", ast.unparse(node.func))
            written |= {node.args[0].value} if is_write else set()
    written &= TABLES
    return has_sql or bool(written), written, named & TABLES


def breaches(path, tree):
    has_sql, written, named = usage(tree)
    owner = max((one for one in rules() if f"{path}/".startswith(f"{one}/")), key=len, default=None)
    if owner is None:
        return [f"{path} has SQL, and owns no table"] * has_sql
    may_write, may_read = rules()[owner]
    return [f"{path} writes {name}" for name in written - may_write] + [
        f"{path} reads {name}" for name in named - may_read
    ]


def test_sql_is_only_where_the_architecture_allows_it():
    assert [breach for path, tree in modules().items() for breach in breaches(path, tree)] == []


def test_each_path_in_the_rule_exists():
    assert [path for path in rules() if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    ("path", "code", "breach"),
    [
        ("odf/cli/new.py", 'link.all(f"SELECT id FROM {{txn}} WHERE {test}")', "has SQL, and owns no table"),
        ("odf/app/services/new.py", 'changes.tokens("t.wait_key = ?", key)', "has SQL, and owns no table"),
        ("plugins/odf_mail/new.py", 'changes.update("manual", 1, state="open")', "has SQL, and owns no table"),
        ("odf/app/queries/new.py", 'link.run("DELETE FROM {error}")', "writes error"),
        ("odf/manual/new.py", 'link.all("SELECT 1 FROM {manual} m JOIN {effect} e")', "reads effect"),
    ],
)
def test_a_breach_is_found(path, code, breach):
    assert breaches(path, ast.parse(code)) == [f"{path} {breach}"]
