"""A short run of benchmarks/faults.py, with each kind of fault once."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import servers

pytestmark = pytest.mark.slow

FAULTS = Path(__file__).parents[2] / "benchmarks" / "faults.py"


def trial(tmp_path, *options):
    """The report, and all that the run has printed."""
    servers.Postgres(), "--celery" in options and servers.Broker()  # skip here if they are not installed
    command = [sys.executable, FAULTS, "--seed=6", "--json", f"--log={tmp_path / 'log'}", *options]
    run = subprocess.run(command, capture_output=True, text=True)
    output = run.stdout + run.stderr + (tmp_path / "log").read_text()[-5000:]
    assert run.stdout, output
    return json.loads(run.stdout) | {"exit code": run.returncode}, output


@pytest.mark.parametrize("celery", [False, True], ids=["serve", "celery"])
def test_no_record_or_effect_is_lost_or_doubled_under_faults(tmp_path, celery):
    report, output = trial(tmp_path, "--records=420", "--rounds=1", *["--celery"] * celery)
    assert report["exit code"] == 0, output
    assert report["orders completed"] + report["orders undone"] == report["joins"] == 420
    assert (report["outside effects"], report["promote standby"]) == (840, 1)
    met = ["orders undone", "failed attempts", "steps taken over", "doubts reconciled", "repeated keys"]
    assert min(report[name] for name in met) > 0


@pytest.mark.parametrize(("flaw", "harm"), [("repeating", "doubled"), ("trusting", "lost")])
def test_the_ledger_shows_a_payment_that_the_database_does_not(tmp_path, flaw, harm):
    report, output = trial(tmp_path, "--records=100", "--rounds=0", f"--flaw={flaw}")
    assert (report["exit code"], report["orders lost or ended wrongly"]) == (1, 0), output
    assert report[f"outside effects {harm}"] > 0
