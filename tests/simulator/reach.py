"""python dev.py simulate FIRST LAST --reach: which of the kernel's branches these seeds take."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

KERNEL = Path(__file__).parents[2] / "odf" / "engine"


def measure(seeds, shows_missing):
    with tempfile.TemporaryDirectory() as folder:
        data, report = f"--data-file={folder}/data", Path(folder, "report.json")
        coverage = [sys.executable, "-m", "coverage"]
        play = ["-m", "simulator", str(seeds[0]), str(seeds[-1]), "--jobs", "0"]
        subprocess.run([*coverage, "run", data, "--branch", "--concurrency=greenlet", f"--source={KERNEL}", *play])
        subprocess.run([*coverage, "json", data, "--quiet", "-o", report], check=True)
        if shows_missing:
            subprocess.run([*coverage, "report", data, "--show-missing", "--skip-covered"], check=True)
        files = json.loads(report.read_text())["files"]
    taken, there = Counter(), Counter()
    for name, file in files.items():
        for part in ("all", Path(name).parent.name):
            taken[part] += file["summary"]["covered_branches"]
            there[part] += file["summary"]["num_branches"]
    for part in sorted(there):
        print(f"{part:12} {taken[part]:4} of {there[part]:4} branches, {taken[part] / there[part]:.1%}")
