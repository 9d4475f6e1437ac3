"""A short run of benchmarks/faults.py, with each kind of fault once."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import servers

FAULTS = Path(__file__).parents[2] / "benchmarks" / "faults.py"


@pytest.mark.parametrize("celery", [False, True], ids=["serve", "celery"])
def test_no_record_is_lost_or_doubled_under_faults(tmp_path, celery):
    servers.Postgres(), celery and servers.Broker()  # skip here if they are not installed
    options = ["--records=420", "--rounds=1", "--seed=6", "--json", f"--log={tmp_path / 'log'}", *["--celery"] * celery]
    run = subprocess.run([sys.executable, FAULTS, *options], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr + (tmp_path / "log").read_text()[-5000:]
    report = json.loads(run.stdout)
    assert report["orders completed"] + report["orders undone"] == report["joins"] == 420
    assert min(report["orders undone"], report["failed attempts"], report["steps taken over"]) > 0
