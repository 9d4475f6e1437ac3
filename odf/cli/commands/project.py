"""`odf new` and `odf check`."""

import keyword
import re
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import click

from odf.cli.invocation import Invocation
from odf.cli.text import count, styled, table

_TEMPLATE = Path(__file__).parents[1] / "template"


@click.command()
@click.argument("folder", metavar="NAME", type=click.Path(path_type=Path))
@click.pass_obj
def new(invocation: Invocation, folder: Path) -> None:
    """Make a working use case, with a test, in the new folder NAME."""
    code = _code(folder)
    if folder.exists() and any(folder.iterdir()):
        raise click.UsageError(f"{str(folder)!r} exists and is not empty")
    files = {
        folder / file.name.replace("NAME", code).replace("dot-", ".").removesuffix(".txt"): file.read_text("utf-8")
        for file in sorted(_TEMPLATE.glob("*.txt"))
    }
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text.replace("NAME", code), "utf-8")
    steps = [f"cd {folder}", f"odf submit {code} sample.jsonl", "odf run", "pytest"]
    invocation.say(list(files), [f"Made the use case {code}. Try it:", *(f"  {step}" for step in steps)])


def _code(folder: Path) -> str:
    code = folder.resolve().name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", code):
        raise click.UsageError("a name starts with a letter, and has 30 Latin letters, digits, - or _ at most")
    installed = PathFinder.find_spec(code)
    if keyword.iskeyword(code) or code in sys.stdlib_module_names or code == "odf" or (installed and installed.origin):
        raise click.UsageError(f"'{code}' is a name that Python already uses; take another, such as {code}_bot")
    return code


@click.command()
@click.option("--live", is_flag=True, help="Also say what becomes of the records in flight, changing nothing.")
@click.option("--sign-in", is_flag=True, help="Also try to sign in to the mail servers, changing nothing.")
@click.pass_obj
def check(invocation: Invocation, live: bool, sign_in: bool) -> None:
    """Check settings, wiring and models, without running anything."""
    from odf.app import Odf
    from odf.cli.logs import Log

    with Log(str):
        warnings = Odf.check(invocation.usecase, **invocation.defines)
    lines: list[str] = [styled(f"{name}: {one}", "yellow") for name, some in warnings.items() for one in some]
    verdict = f"OK: {count(len(warnings), 'process', 'processes')} ({', '.join(warnings)})."
    lines.append(verdict)
    found: dict[str, object] = {}
    if live:
        with Log(str):
            found["live"] = outlooks = Odf.check_against_data(invocation.usecase, **invocation.defines)
        rows = [(name, one.current, one.unchanged, one.missing, one.held) for name, one in outlooks.items()]
        heads = ["PROCESS", "CURRENT", "UNCHANGED", "MISS A STEP", "HELD"]
        lines += table(heads, rows) if rows else ["No record is live."]
        lines += [line for name, one in outlooks.items() for line in one.remarks(name)]
    tried = {}
    if sign_in:
        with Log(str):
            found["sign_ins"] = tried = Odf.check_sign_ins(invocation.usecase, **invocation.defines)
        told = [f"{name}: {'' if one.works else 'FAILED: '}{one.message}" for name, one in tried.items()]
        lines += told or ["The settings name nothing to sign in to."]
    invocation.say({"warnings": warnings, **found} if found else warnings, lines)
    if not all(one.works for one in tried.values()):
        sys.exit(2)
