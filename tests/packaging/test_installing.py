"""Real installs into new virtual environments. They download every dependency, so they run only with CI=true."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.skipif(os.environ.get("CI") != "true", reason="slow, and needs a package index; set CI=true"),
    pytest.mark.timeout(900),
]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository that holds the working tree as it is now."""
    folder = tmp_path_factory.mktemp("source") / "odf"
    left_out = shutil.ignore_patterns(".git", ".venv*", ".odf", "__pycache__", ".*_cache")
    shutil.copytree(ROOT, folder, ignore=left_out)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def requirements(source, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, source)  # the wheel is built from the sdist
    return {"wheel": next(dist.glob("*.whl")), "git": f"git+{source.as_uri()}", "odfpy": "odfpy"}


@pytest.mark.parametrize("order", [("wheel", "odfpy"), ("odfpy", "git")], ids=" then ".join)
def test_the_installed_example_runs_from_another_folder_beside_odfpy(requirements, order, tmp_path):
    venv, elsewhere, home = tmp_path / "venv", tmp_path / "elsewhere", tmp_path / "home"
    elsewhere.mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": venv}))
    for name in order:
        run(sys.executable, "-m", "pip", "--python", venv, "install", "--no-compile", requirements[name])

    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ODF_", "PYTHONPATH"))}
    own_home = dict.fromkeys(("HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(home))
    options = {"cwd": elsewhere, "env": environment | own_home}
    status = json.loads(run(scripts / "odf", "-u", "example_usecase", "run", "--json", **options))
    assert status["transactions"] == {"COMPLETED": 3, "ABORTED": 3, "ERROR_IN_PROGRESS": 1}
    assert len(list(home.glob("**/outbox/*.json"))) == 3
    assert list(elsewhere.iterdir()) == []
    run(scripts / "python", "-c", "from odf.opendocument import OpenDocumentText as T; T().save('a.odt')", **options)
