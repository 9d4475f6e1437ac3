import json
import os
import shutil

import old_release
import pytest
from upgrading import World

SEEDS = range(int(os.environ.get("ODF_UPGRADE_SEEDS", "3")))
COMPARED = {
    "parked": ("parked", {}),
    "staged": ("staged", {"module": "multi-process"}),
    **{f"killed{seed}": ("killed", {"seed": seed}) for seed in SEEDS},
}
SCENES = COMPARED | {
    "aborting": ("aborting", {}),
    "draining": ("draining", {}),
    "stopped": ("stopped", {"module": "fail-fast"}),
    "given_up": ("given_up", {}),
    "batch": ("batch", {}),
    "interrupted": ("batch", {}),
    "schema": ("stopped", {}),
    "figures": ("given_up", {}),
}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", SEEDS)


class Written:
    """What the earlier release has left of each scene, and a twin of that in which it has gone on to the end."""

    def __init__(self, folder, server):
        self.release, self.server = old_release.unpack(folder / "release"), server
        self.own = {"folder": str(folder / "own"), "url": server and server.create()}
        jobs = [(scene, self.own | terms | {"code": code}) for code, (scene, terms) in SCENES.items()]
        old_release.wait(old_release.launch(self.release, jobs))
        self.twin = {"folder": str(shutil.copytree(folder / "own", folder / "twin")), "url": server and self._clone()}
        jobs = [("finish", self.twin | terms | {"code": code}) for code, (_, terms) in COMPARED.items()]
        self.finishing = old_release.launch(self.release, jobs)

    def _clone(self):
        import psycopg

        base, _, name = self.own["url"].rpartition("/")
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}_twin TEMPLATE {name}")
        return f"{base}/{name}_twin"

    def world(self, code):
        return World(code=code, **self.own, **SCENES[code][1])

    def unchanged(self, code):
        """The twin, and its outcome."""
        if self.finishing.returncode != 0:
            old_release.wait(self.finishing)
        twin = World(code=code, **self.twin)
        return twin, json.loads((twin.folder / "outcome").read_text())


@pytest.fixture(scope="session")
def written(request, tmp_path_factory):
    server = request.getfixturevalue("postgres") if request.config.getoption("--database") == "postgresql" else None
    written = Written(tmp_path_factory.mktemp("formats"), server)
    yield written
    with written.finishing:
        written.finishing.kill()


@pytest.fixture
def upgraded(written):
    """Open a scene with this release, two days later."""
    opened = []

    def upgraded(code):
        opened.append(written.world(code).open(days=2))
        return opened[-1]

    yield upgraded
    for world in opened:
        world.odf.close()
