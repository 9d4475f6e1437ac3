"""BPMN scripts on a busy machine, and on one without their engine."""

import hashlib
import subprocess
import sys
import threading
import time

import pytest

pytestmark = pytest.mark.slow

MODEL = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p" isExecutable="true">
    <startEvent id="start"/><sequenceFlow sourceRef="start" targetRef="count"/>
    <scriptTask id="count"><script>for (let left = context.turns; left; left--);</script></scriptTask>
</process></definitions>"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "counting").mkdir()
    (folder / "usecase.properties").write_text("errorHandlingModule=persisting")
    (folder / "model.bpmn").write_text(MODEL)
    return folder


def test_busy_neighbours_neither_stop_a_script_within_its_limit_nor_save_one_beyond_it(start, folder):
    with start(folder) as odf:
        odf.submit("p", [{"turns": 3_000_000}])
        began = time.process_time()
        odf.run_until_idle()
        limit = round(2.5 * (time.process_time() - began), 2)

    def keep_busy():
        while not done.is_set():
            hashlib.sha256(block)

    done, block = threading.Event(), bytes(10_000_000)
    odf = start(folder, scriptTimeout=limit)
    odf.submit("p", [{"turns": 3_000_000}, {"turns": -1}])
    neighbours = [threading.Thread(target=keep_busy) for _ in range(5)]
    [one.start() for one in neighbours]
    try:
        odf.run_until_idle()
    finally:
        done.set()
    assert [record.state for record in odf.records()] == ["completed", "completed", "failed"]
    [error] = odf.errors()
    assert error.code == "SCRIPT_TIMEOUT"
    assert f"after {limit:g} s" in error.message


def test_without_quickjs_only_bpmn_is_refused(folder, tmp_path):
    def odf(*arguments):
        program = "import sys; sys.modules['quickjs'] = None; from odf.cli import main; main()"
        command = [sys.executable, "-c", program, "-D", f"dataDir={tmp_path / 'data'}", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    for command in ("run", "diagram"):
        done = odf("-u", "example_usecase", command, *["--help"] * (command == "diagram"))
        assert done.returncode == 0, done.stderr
    refused = odf("-u", str(folder), "check")
    assert refused.returncode == 2
    assert "BPMN needs the package quickjs-ng" in refused.stderr
