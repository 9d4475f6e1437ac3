"""`python dev.py oldest` and `newest`: the example and a few tests, at either end of what pyproject.toml allows."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
NOT_FOR_TESTS = (
    "odf-framework", "build", "coverage", "import-linter", "lxml-stubs", "mypy", "ruff", "schemathesis", "types-", "uv",
    "furo", "myst-parser", "sphinx",
)  # fmt: skip
QUICK = [
    "example_usecase",
    "tests/kernel/test_running.py",
    "tests/machines/test_sqlite.py",
    "tests/machines/test_children.py",
    "tests/settings/test_settings.py",
    "tests/settings/test_properties.py",
    "tests/entities/test_queries.py",
    "tests/entities/test_models.py",
    "tests/entities/test_migrations.py::test_a_rebuilt_table_keeps_its_rows_and_rules_and_what_others_have_put_on_it",
    "tests/bpmn/test_scripts.py",
    "tests/schedule/test_schedules.py",
    "tests/cli/test_operating.py",
    "tests/console/test_api.py",
    "tests/console/test_access.py::test_a_request_past_the_limit_is_refused_with_or_without_a_length",
    "tests/console/test_access.py::test_five_wrong_passwords_lock_a_name_out_and_no_other",
    "tests/console/test_sso.py::test_groups_give_the_role_and_teams_and_the_wanted_page_opens",
    "tests/files/test_reading_xlsx.py",
    "tests/files/test_workbook_formats.py",
    "tests/files/test_export.py",
    "tests/http_client/test_http.py",
    "tests/mail/test_oauth.py::test_check_signs_in_only_on_request_and_changes_nothing",
    "tests/mail/test_parsing.py",
    "tests/mail/test_mailer.py",
    "tests/mail/test_invoices_by_imap.py",
    "tests/deployment/test_telemetry.py",
    "tests/deployment/test_celery.py::test_messages_alone_carry_a_record_from_queue_to_queue",
    "tests/machines/test_servers.py::test_through_a_session_pooler_a_killed_workers_record_is_taken_over",
    "tests/portal/test_portal_entry.py::test_one_command_enters_the_good_rows_and_reports_the_bad",
]
"""Something for each dependency."""
STRICT = [
    "error::DeprecationWarning",
    "error::PendingDeprecationWarning",
    "ignore:Uvicorn's native WSGI",  # from the tests' OpenID provider
]


def run(*command, **options):
    if code := subprocess.call(list(map(str, command)), cwd=ROOT, **options):
        sys.exit(code)


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def lowest_versions():
    """Each dependency, pinned to its lower bound."""
    extras = [line for name, lines in EXTRAS.items() if name != "dev" for line in lines]
    for wanted in map(Requirement, [*PROJECT["dependencies"], *extras]):
        bounds = [one.version for one in wanted.specifier if one.operator == ">="]
        if bounds:
            yield f"{wanted.name}=={bounds[0]}"
        elif wanted.name != PROJECT["name"]:
            sys.exit(f"pyproject.toml: give {wanted.name} a lower bound")


def newest_python():
    """From conda-forge where there is a program to fetch it. Otherwise the newest that is installed."""
    if conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        prefix = ROOT / ".venv-python"
        shutil.rmtree(prefix, ignore_errors=True)
        command = [conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", "python"]
        if subprocess.call(command, stdout=subprocess.DEVNULL) == 0:
            return prefix / ("python.exe" if os.name == "nt" else "bin/python")
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob("versions/*/bin")
    os.environ["PATH"] = os.pathsep.join([os.environ["PATH"], *map(str, pyenv)])
    found = json.loads(output(find_uv_bin(), "python", "list", "cpython", "--only-installed", "--output-format=json"))
    usual = [one for one in found if one["variant"] == "default"]
    return max(usual, key=lambda one: [one["version_parts"][part] for part in ("major", "minor", "patch")])["path"]


def main(which, *tests):
    venv, uv = ROOT / f".venv-{which}", [find_uv_bin(), "--quiet"]
    programs = venv / ("Scripts" if os.name == "nt" else "bin")
    run(*uv, "venv", "--seed", "--clear", "--python", newest_python() if which == "newest" else sys.executable, venv)
    wanted = [line for line in EXTRAS["dev"] if not line.startswith(NOT_FOR_TESTS)]
    wanted += lowest_versions() if which == "oldest" else []
    run(*uv, "pip", "install", "--python", venv, "--editable", ".[all]", *wanted)
    banner = "import sqlite3, sys; print('Python', sys.version.split()[0], 'with SQLite', sqlite3.sqlite_version)"
    run(programs / "python", "-c", banner)
    path = os.pathsep.join([str(programs), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "PYTHONWARNINGS": ",".join(STRICT)}
    with tempfile.TemporaryDirectory() as data:
        run(programs / "odf", "-u", "example_usecase", "-D", f"dataDir={data}", "run", env=env)
    options = [f"-W{rule}" for rule in STRICT]
    run(programs / "python", "-m", "pytest", "-q", *options, *(tests or ["-n", "auto", *QUICK]), env=env)


if __name__ == "__main__":
    main(*sys.argv[1:])
