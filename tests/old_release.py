"""Runs the use case of `upgrading.py` on the last release of format 1, taken from this repository's history."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

COMMIT = "e418d11"
TESTS = Path(__file__).parent


def unpack(folder):
    archive = subprocess.run(["git", "archive", COMMIT, "odf", "plugins"], cwd=TESTS.parent, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy has no git history with {COMMIT}; in a shallow clone, run git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def launch(release, jobs):
    """Each job is the name of a scene in `upgrading.py`, and the arguments of its `World`."""
    path = os.pathsep.join(map(str, (release, release / "plugins", TESTS)))
    command = [sys.executable, "-P", "-m", "upgrading", json.dumps(jobs)]
    return subprocess.Popen(command, cwd=release, env=os.environ | {"PYTHONPATH": path}, stderr=subprocess.PIPE)


def wait(process):
    errors = process.communicate()[1].decode()
    assert process.returncode == 0, errors[-5000:]
