import json
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_run_complete_and_run_again(database, tmp_path):
    def odf(*arguments):
        settings = [f"-D{key}={value}" for key, value in database.items()]
        command = [sys.executable, "-m", "odf.cli", "-u", "example_usecase", *settings, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def sent():
        return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in outbox.iterdir()}

    outbox = tmp_path / "data" / "outbox"
    assert str(outbox) in odf("run").stderr
    first = sent()
    assert sorted(json.loads(content)["total"] for content, _ in first.values()) == ["12.50", "1249.90", "180.00"]
    [task] = json.loads(odf("tasks", "--json").stdout)
    odf("complete", task["id"][:8], "status=COMPLETED")
    status = json.loads(odf("run", "--json").stdout)
    assert (status["transactions"], status["open_tasks"], status["open_errors"]) == (
        {"COMPLETED": 4, "ABORTED": 3},
        0,
        0,
    )
    assert json.loads(odf("run", "--json").stdout)["transactions"] == status["transactions"]
    assert sent() == first
