"""A real `odf` process, its signals and its terminal."""

import os
import re
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and terminals")

GATED = """
    import sys

    class Gated(BotTask):
        def run(self):
            print("running", flush=True)
            sys.stdin.readline()

    def odf_processes():
        return [Process("[b]gated", [Gated])]
"""


@pytest.fixture
def working(odf):
    """Starts a command, and returns once the first of two records is inside its step, waiting for a line of input."""
    odf.extend(GATED)
    odf.submit("[b]gated", {}, {})
    started = []

    def working(*command):
        pty = pytest.importorskip("pty")
        screen, terminal = pty.openpty()
        process = subprocess.Popen(
            [sys.executable, "-m", "odf.cli", *odf.defines, *command],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=terminal, text=True,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        )  # fmt: skip
        os.close(terminal)
        started.append((process, screen))
        assert process.stdout.readline() == "running\n"
        return process, screen

    yield working
    for process, screen in started:
        process.kill()
        process.communicate()
        os.close(screen)


def read_until(screen, text):
    seen = b""
    while text not in seen:
        seen += os.read(screen, 4096)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize(("command", "number", "code"), [("run", signal.SIGINT, 130), ("serve", signal.SIGTERM, 0)])
def test_a_signal_lets_the_running_step_finish_and_starts_no_other(odf, working, command, number, code):
    process, screen = working(command)
    assert f":{process.pid} " in odf("status").stdout
    process.send_signal(number)
    read_until(screen, b"Letting running steps finish")
    said, _ = process.communicate("go\n")
    assert process.returncode == code
    assert command == "serve" or said.startswith("Interrupted after 1 record")
    assert [record["state"] for record in odf.json("records")] == ["completed", "ready"]


@pytest.mark.slow
def test_run_draws_progress_and_a_second_ctrl_c_leaves_at_once_and_loses_nothing(odf, working):
    process, screen = working("run")
    drawn = read_until(screen, b"0/2")
    assert b"[b]gated" in drawn
    assert drawn.rfind(b"\x1b[?25h") >= drawn.rfind(b"\x1b[?25l"), "the cursor is hidden"
    process.send_signal(signal.SIGINT)
    read_until(screen, b"Letting running steps finish")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert odf.json("run", input="go\ngo\n")["transactions"] == {"COMPLETED": 2}  # whatever the task prints


@pytest.mark.slow
def test_serve_brings_the_console_along(odf):
    command = [sys.executable, "-m", "odf.cli", *odf.defines, "serve", "--console", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            with build_opener(ProxyHandler({})).open(f"{url}/healthz") as answer:
                assert answer.status == 200
        finally:
            process.terminate()
        assert process.wait() == 0
