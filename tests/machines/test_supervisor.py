import sys
import time

import psutil
import pytest
from fleet import eventually

from odf.system.supervisor import Backoff, Program, Supervisor


def python(code, **options):
    return Program([sys.executable, "-IS", "-c", code], **options)


def test_the_wait_doubles_to_its_limit_and_starts_anew_after_a_steady_run(tmp_path):
    exits = []
    code = "import os, time; n = len(os.listdir()); os.mkdir(str(n)); time.sleep(1.2 * (n == 4)); os._exit(3)"
    with Supervisor(exits.append, Backoff(first=0.01, longest=0.04, steady=1.2)) as supervisor:
        supervisor.start("flaky", python(code, folder=tmp_path))
        eventually(lambda: len(exits) >= 6)
    assert [one.wait for one in exits[:6]] == [0.01, 0.02, 0.04, 0.04, 0.01, 0.02]
    assert [one.restarts for one in exits[:3]] == [0, 1, 2]
    assert {(one.name, one.code, one.reason) for one in exits} == {("flaky", 3, "exited with code 3")}


def test_a_program_that_cannot_start_or_will_not_stop_harms_no_other(tmp_path):
    exits = []
    deaf = "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); os.mkdir('deaf'); time.sleep(300)"
    with Supervisor(exits.append, Backoff(first=300)) as supervisor:
        supervisor.start("missing", Program([str(tmp_path / "missing")]))
        supervisor.start("deaf", python(deaf, folder=tmp_path))
        supervisor.start("good", python("import time; time.sleep(300)"))
        with pytest.raises(ValueError, match="'good' is running already"):
            supervisor.start("good", python(""))
        eventually(lambda: exits and (tmp_path / "deaf").exists() and supervisor.pids()["good"])
        before, began = supervisor.pids(), time.monotonic()
        supervisor.stop("deaf", patience=0.1)
        assert time.monotonic() - began >= 0.1
        assert not psutil.pid_exists(before["deaf"])
        assert supervisor.pids() == {"missing": None, "good": before["good"]}
    assert not psutil.pid_exists(before["good"])
    [failed] = exits
    assert (failed.name, failed.code) == ("missing", None)
    assert "could not be started" in failed.reason
