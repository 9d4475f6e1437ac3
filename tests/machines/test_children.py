"""Children die with their parent, and Ctrl-C spares them."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from fleet import eventually

PARENT = """
import os, signal, sys, time
from odf.system.children import ChildProcess

SLEEP = [sys.executable, "-c", "import time; time.sleep(300)"]
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
children = [ChildProcess(SLEEP), ChildProcess(SLEEP)]
for line in iter(lambda: print("ready", flush=True) or sys.stdin.readline(), ""):
    exec(line)
"""


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [one for one in processes if is_alive(one)]


@pytest.fixture
def parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with psutil.Popen([sys.executable, "-c", PARENT], start_new_session=True, **pipes) as parent:
        assert parent.stdout.readline() == "ready\n"
        yield parent


def tell(parent, statement):
    parent.stdin.write(statement + "\n")
    assert parent.stdout.readline() == "ready\n"


def test_ctrl_c_spares_the_children_and_their_guard_and_a_kill_ends_all(parent):
    below = parent.children()
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.stdout.readline() == "interrupted\n"
    tell(parent, "time.sleep(0.1)")
    assert len(alive(below)) == 3
    os.killpg(parent.pid, signal.SIGKILL)
    eventually(lambda: not alive(below), 30)


def test_a_fork_that_outlives_the_parent_does_not_keep_them_alive(parent):
    below = parent.children()
    tell(parent, "os.fork() or time.sleep(300)")
    [fork] = set(parent.children()) - set(below)
    parent.kill()
    try:
        eventually(lambda: not alive(below), 30)
    finally:
        fork.kill()


def test_a_guard_that_was_killed_is_replaced_with_the_next_child(parent):
    [guard] = [one for one in parent.children() if one.cmdline()[-1].endswith("guard.py")]
    guard.kill()
    eventually(lambda: not alive([guard]))
    tell(parent, "children.append(ChildProcess(SLEEP))")
    below = parent.children()
    parent.kill()
    assert len(below) == 4
    eventually(lambda: not alive(below), 30)


def test_the_guard_goes_with_the_last_child(parent):
    tell(parent, "[child.end() for child in children]")
    assert parent.children() == []
