"""The peers, pinned, in an environment of their own, so that they can't change what odf runs on."""

import json
import subprocess
import sys
import venv
from pathlib import Path

PINS = ["huey==3.6.1", "SpiffWorkflow==3.2.0", "dbos==3.9.0", "pgqueuer[asyncpg]==1.6.0", "uvloop"]
PINS += ["restate-sdk", "granian", "aiohttp"]
RESTATE = "@restatedev/restate-server@1.8.1"
FOLDER = Path(__file__).parents[1] / ".venv-peers"
DRIVERS = Path(__file__).with_name("drivers")


def peer_python() -> Path:
    """The environment's interpreter. The first call installs it."""
    python = FOLDER / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    stamp = FOLDER / "pins.txt"
    if not stamp.is_file() or stamp.read_text() != "\n".join(PINS):
        print(f"Installing the peers into {FOLDER}", file=sys.stderr)
        venv.create(FOLDER, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PINS], check=True)
        stamp.write_text("\n".join(PINS))
    return python


def restate_server() -> Path:
    """The program itself, and not the script of Node's that starts it. The first call installs it, with npm."""
    home = peer_python().parents[1] / "restate"
    if not home.is_dir():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, RESTATE], check=True)
    return next(home.glob("node_modules/@restatedev/restate-server-*/bin/restate-server"))


def drive(driver: str, *arguments: object, env: dict[str, str] | None = None) -> dict[str, float]:
    """Run `drivers/<driver>.py` in a process of its own, and return the JSON that it prints last."""
    python = sys.executable if driver.endswith("odf") else peer_python()
    command = [python, DRIVERS / f"{driver}.py", *map(str, arguments)]
    command += ["--variant", restate_server()] if driver == "on_restate" else []
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if done.returncode:
        raise RuntimeError(f"{driver} failed:\n{done.stderr[-3000:]}")
    result: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return result
