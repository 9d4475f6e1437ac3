import json
import subprocess
import sys

PROGRAM = """
import atexit, gc, json, sys
from odf.cli import main
before = gc.get_threshold()
atexit.register(lambda: print(json.dumps([sorted(sys.modules), gc.isenabled() and gc.get_threshold() == before])))
main()
"""
HEAVY = {
    "celery", "fastapi", "filelock", "httpx", "lxml", "odf.store.format1", "platformdirs", "psycopg",
    "quickjs", "rich", "sqlalchemy",
}  # fmt: skip


def test_status_loads_nothing_heavy_and_leaves_the_collector_as_it_was(odf, tmp_path):
    command = [sys.executable, "-c", PROGRAM, f"-DdataDir={tmp_path / 'own'}", "status"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    modules, collects = json.loads(said.splitlines()[-1])
    assert (HEAVY.intersection(modules), collects) == (set(), True)
