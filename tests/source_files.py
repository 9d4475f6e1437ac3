"""The product's source, parsed, for the tests of its structure."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]


@cache
def modules():
    """Each module's syntax tree, by its path from the repository's root."""
    files = sorted(file for folder in ("odf", "plugins") for file in (ROOT / folder).rglob("*.py"))
    return {file.relative_to(ROOT).as_posix(): ast.parse(file.read_text("utf-8")) for file in files}


@cache
def nodes(tree):
    """Those of a tree that the tests look at, from one walk."""
    dull = ast.expr_context | ast.arg | ast.keyword | ast.operator
    return [node for node in ast.walk(tree) if not isinstance(node, dull)]
