import json
import subprocess
import sys

import pytest

from odf.store import Outage


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "odf.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "submit" in done.stdout
    assert "click" in imported
    assert not imported & {"odf.core", "pydantic", "pydantic_core", "loguru", "rich", "sqlalchemy", "fastapi"}


def test_shared_options_stand_before_or_after_the_command(odf, monkeypatch):
    monkeypatch.chdir(odf.folder.parent)
    before = odf("-u", "bakery", "-D", "name=Before", "--json", "status")
    after = odf("-D", "name=Before", "status", "-u", "bakery", "-DNAME=After", "--json")
    assert [json.loads(one.stdout)["usecase"] for one in (before, after)] == ["Before", "After"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stauts"], "did you mean 'status'?"),
        (["-D", "novalue", "status"], "-D takes KEY=VALUE"),
        (["-u", "nowhere", "status"], "'nowhere' is no folder, file or installed use case"),
        (["-u", "..", "status"], "has no usecase.properties"),
        (["-u", "__init__.py", "status"], "is no properties file"),
        (["-D", "concurrency=0", "run"], "-D concurrency"),
        (["-D", "logLevel=loud", "run"], "'WARNING'"),
        (["run", "--wait", "soon"], "--wait"),
        (["run", "--wait", "nan"], "nan"),
        (["serve", "--port", "80"], "needs --console"),
        (["records", "ordres"], "did you mean 'orders'?"),
        (["records", "--state", "done", "--json"], "no state is named 'done'"),
        (["errors", "--group", "abc"], "no open errors are in a group"),
        (["records", "--reference", "\udcff"], "is not text in this terminal's encoding"),
        (["-u", "~no-such-user", "status"], "is no folder"),
        (["show", "ab"], "at least its first 4"),
        (["show", "not-an-id"], "not-an-id"),
        (["retry"], "say what to retry"),
        (["abort", "abcd", "--all"], "say what to abort"),
        (["retry", "--all", "--set", "quantity"], "is not KEY=VALUE"),
        (["complete", "abcd"], "no manual task"),
        (["pause", "nothing"], "no process is named 'nothing'"),
    ],
)
def test_a_mistake_gets_one_message(odf, arguments, message):
    assert message in odf.refuses(*arguments)


def test_an_outage_gets_one_message(odf, monkeypatch):
    def down(self):
        raise Outage("the database is out of reach")

    monkeypatch.setattr("odf.app.Odf.status", down)
    assert odf.refuses("status") == "Error: the database is out of reach\n"


def test_a_file_that_is_no_database_is_named_and_kept(odf):
    (odf.folder / "odf.db").write_text("my notes, which are long enough to pass for a header" * 5)
    assert "is not an odf database" in odf.refuses("status", "-D", "dataDir=.", "-D", "databaseUrl=")
    assert (odf.folder / "odf.db").read_text().startswith("my notes")


HOOK = """
    import click

    @hookimpl
    def odf_cli(cli):
        @cli.command()
        @click.argument("name")
        @click.pass_obj
        def greet(invocation, name):
            with invocation.open() as odf:
                invocation.say([name, odf.usecase.code], f"Hello, {name}")

        @cli.command()
        def status():
            click.echo("taken over")

        @cli.command()
        def crash():
            raise KeyError("unforeseen")
"""


def test_a_use_case_adds_commands_and_replaces_none(odf, monkeypatch):
    odf.extend(HOOK)
    assert odf("greet", "Ada").stdout == "Hello, Ada\n"
    assert "taken over" not in odf("status").stdout
    monkeypatch.chdir(odf.folder.parent)
    assert odf.json("greet", "Ada", "-u", "bakery") == ["Ada", "bakery"]
    assert "no command is named 'greet'" in odf.refuses("greet", "Ada")


def test_an_unforeseen_exception_keeps_its_traceback_and_has_its_own_exit_code(odf):
    odf.extend(HOOK)
    assert "in crash" in odf("crash", exit=70).stderr


def test_installed_commands_are_listed_and_a_broken_one_breaks_only_itself(odf, install):
    source = "import click\n@click.command()\ndef wave():\n    'Wave a hand.'\n    click.echo('o/')"
    install("odf.commands", wave=(source, "wave"), snag=("raise OSError('no driver')", "snag"))
    assert "Wave a hand." in odf("--help").stdout
    assert odf("wave").stdout == "o/\n"
    assert "'snag' can't be loaded: OSError: no driver" in odf.refuses("snag", "--now")


def test_check_runs_nothing_and_leaves_nothing(odf, tmp_path):
    assert odf("check").stdout.startswith("OK: 6 processes (orders, ")
    assert "errorHandlingModule" in odf.refuses("check", "-D", "errorHandlingModule=persistent")
    assert not [*tmp_path.rglob("*.db"), *tmp_path.rglob(".odf"), *tmp_path.glob("data")]


@pytest.mark.parametrize("name", ["parcels", "My-Parcels"])
def test_a_new_use_case_runs_and_passes_its_test(odf, name, tmp_path, monkeypatch):
    code = name.lower().replace("-", "_")
    odf("new", tmp_path / name)
    monkeypatch.chdir(tmp_path / name)
    odf("submit", code, "sample.jsonl")
    odf("run")
    assert [record["variables"]["total"] for record in odf.json("records")] == ["25.00", "125.00"]
    (tmp_path / "more.csv").write_text("ID,Quantity\n007,3\n")
    odf("submit", code, tmp_path / "more.csv")
    odf("run")
    assert odf.json("records")[-1]["variables"] == {"id": "007", "quantity": 3, "total": "37.50"}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("../bakery", "not empty"), ("email", "email_bot"), ("click", "click_bot"), ("2go", "a letter")],
)
def test_new_refuses_a_name_that_would_not_work(odf, name, message):
    before = sorted(odf.folder.iterdir())
    assert message in odf.refuses("new", name)
    assert sorted(odf.folder.iterdir()) == before
