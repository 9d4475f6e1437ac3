"""The `install` fixture: a distribution with entry points, found as if pip had installed it."""

import sys
import textwrap

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(group, name=(source, attribute))` adds the module `installed_<name>` and an entry point to it."""
    site, names = tmp_path / "site", []

    def install(group, **entries):
        info = site / f"{next(iter(entries))}-2.5.dist-info"
        info.mkdir(parents=True)
        lines = [f"[{group}]"]
        for name, (source, attribute) in entries.items():
            names.append(f"installed_{name}")
            (site / names[-1]).mkdir()
            (site / names[-1] / "__init__.py").write_text(textwrap.dedent(source))
            lines.append(f"{name} = {names[-1]}" + (f":{attribute}" if attribute else ""))
        (info / "entry_points.txt").write_text("\n".join(lines))
        (info / "top_level.txt").write_text(names[-1])
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {next(iter(entries))}\nVersion: 2.5\n")
        monkeypatch.syspath_prepend(site)
        return site / names[-1]

    yield install
    for name in names:
        sys.modules.pop(name, None)
