"""The project's tasks. It needs only Python 3.11 or newer, and sets up `.venv` by itself.

python dev.py example [ARGS]  run the invoice example; or with ARGS, that odf command on it
python dev.py site [ARGS]     run a site of all the examples, with some weeks of history; ARGS go to `odf site`
python dev.py test [ARGS]     run the quick tests on every core, or with -m "" all; ARGS go to pytest
python dev.py simulate A [B]  play the simulator's seeds from A to B, or tell the story of A
python dev.py lint            check style, types (also as on Windows and macOS) and imports
python dev.py oldest [ARGS]   run the example and a few tests, or ARGS, on the lowest declared versions
python dev.py newest [ARGS]   the same on the newest Python at hand; both take deprecation warnings for errors
python dev.py format          fix what ruff can
python dev.py docs            write docs/cli.md from the commands' help
python dev.py manual [DIR]    build the manual as a site, with search and the API reference, in dist/manual or DIR
python dev.py setup           only make .venv, with every extra and the development tools
"""

import hashlib
import os
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
DEMO_SITE = ".demo-site"
_KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # the tests start hundreds of interpreters


def run(program: str, *arguments: str) -> None:
    path = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    folder = ROOT / "tests" if "simulator" in arguments[:2] else ROOT
    with subprocess.Popen(
        [str(BIN / program), *arguments], cwd=folder, env={**os.environ, "PATH": path, **_KEEP_BYTECODE}
    ) as child:
        while (code := child.poll()) is None:
            with suppress(KeyboardInterrupt):  # the program gets it too, and may first let running steps finish
                child.wait()
    if code:
        sys.exit(code)


def install(target: str = ".[dev]") -> None:
    """Install into .venv, unless that was done since pyproject.toml last changed."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / "installed"
    if stamp.is_file() and stamp.read_text() in (digest + target, digest + ".[dev]"):
        return
    print(f"Installing {target} into {VENV}", file=sys.stderr, flush=True)
    if not stamp.is_file():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", target)
    stamp.write_text(digest + target)


def main(task: str = "", *arguments: str) -> None:
    elsewhere = [["mypy", "--platform", name, "--cache-dir", f".mypy_cache/{name}"] for name in ("win32", "darwin")]
    commands = {
        "example": [["odf", "-u", "example_usecase", *(arguments or ["run"])]],
        "site": [["python", "examples/demo_site.py", DEMO_SITE], ["odf", "site", DEMO_SITE, *arguments]],
        "test": [["python", "-m", "pytest", "-n", "auto", *arguments]],
        "simulate": [["python", "-m", "simulator", *arguments]],
        "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], *elsewhere, ["lint-imports"]],
        "oldest": [["python", "tests/versions.py", "oldest", *arguments]],
        "newest": [["python", "tests/versions.py", "newest", *arguments]],
        "format": [["ruff", "check", "--fix-only"], ["ruff", "format"]],
        "docs": [["python", "tests/docs/cli_reference.py"]],
        "manual": [["python", "docs/sphinx/build.py", *arguments]],
        "setup": [],
    }
    if task not in commands:
        print(__doc__)
        sys.exit(0 if task in ("", "-h", "--help") else 2)
    install({"example": ".", "site": ".[all]"}.get(task, ".[dev]"))
    for command in commands[task]:
        run(*command)
    if task == "example" and not arguments:
        print("\nFor `odf COMMAND` on the example, type: python dev.py example COMMAND")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("odf needs Python 3.11 or newer, and this is " + sys.version.split()[0])
    main(*sys.argv[1:])
