import subprocess
import sys

import pytest
from click.testing import CliRunner

from odf.cli import main

USECASE = """
from pathlib import Path
from odf.core import *
from odf.recovery import *
from odf.transaction import CurrentTransaction

class Post(BotTask):
    recovery = (CircuitBreaker("bank"),)

    def __init__(self, record: TaskInput, current: CurrentTransaction):
        self.record, self.current = record, current

    def run(self):
        self.current.get().reference = "changed"
        rate = int(Path(__file__).with_name("rate").read_text())
        return {"total": self.record["amount"] // rate, "key": self.record.idempotency_key}

@hookimpl
def odf_processes():
    return [Process("p", [Post])]
"""


@pytest.fixture
def failed(start, database, tmp_path):
    folder = tmp_path / "posting"
    folder.mkdir()
    for name, text in {
        "__init__.py": USECASE,
        "usecase.properties": "errorHandlingModule=persisting",
        "rate": "0",
    }.items():
        (folder / name).write_text(text)
    odf = start(folder)
    odf.submit("p", [{"amount": 12}])
    odf.run_until_idle()
    options = ["-u", str(folder), *(f"-D{key}={value}" for key, value in database.items())]
    return odf, folder, lambda *words, **given: CliRunner().invoke(main, [*options, *words], **given)


def test_replay_warns_first_uses_the_stored_input_and_key_and_commits_nothing(failed):
    odf, folder, cli = failed
    [error] = odf.errors()
    before = odf.show(error.id)
    again = cli("replay", error.id[:8])
    assert (again.exit_code, "ZeroDivisionError" in again.stdout) == (1, True)
    assert again.output.startswith("Nothing will be committed, but the step's outside effects will be real.")

    (folder / "rate").write_text("4")
    replayed = odf.replay(error.id).output
    assert cli("replay", error.id).exit_code == 0
    assert odf.show(error.id) == before
    odf.retry(error.id)
    odf.run_until_idle()
    assert odf.records()[0].variables == {"amount": 12, "total": 3} | replayed


def test_pdb_stops_where_the_step_raised(failed, database):
    odf, folder, _ = failed
    options = ["-u", folder, *(f"-D{key}={value}" for key, value in database.items())]
    command = [sys.executable, "-m", "odf.cli", *options, "replay", odf.errors()[0].id, "--pdb"]
    assert (
        b"(0, 12)" in subprocess.run(command, input=b"p rate, self.record['amount']\nq\n", capture_output=True).stdout
    )


def test_a_breaker_is_opened_shown_and_closed_from_the_command_line(failed):
    odf, _, cli = failed
    assert cli("breaker", "open", "bank").exit_code == 0
    assert any("bank" in line and "open" in line.lower() for line in cli("status").stdout.splitlines())
    assert cli("breaker", "close", "bank").exit_code == 0
    assert odf.status().breakers["bank"].state == "CLOSED"
    assert cli("breaker", "open", "nobody").exit_code == 2
