import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from loguru import logger

from simulator import teeth
from simulator.game import Game, Plan

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(autouse=True)
def quiet():
    logger.disable("odf")
    yield
    logger.enable("odf")


@pytest.mark.parametrize(
    "first", [pytest.param(first, marks=[pytest.mark.slow] * (first >= 100)) for first in range(0, 300, 25)]
)
def test_every_law_holds(first):
    for seed in range(first, first + 25):
        broken = Game(Plan.of(seed)).play()
        assert not broken, f"{broken}\nFor its story: python dev.py simulate {seed}"


ONCE_BROKEN = [1844, 3179, 3289, 4031, 4468, 5122, 6320, 12269, 14478, 19281, 20810, 20991, 23104, 23153, 25513]
ONCE_BROKEN += [30145, 33112, 33485, 35206, 40337, 41429]


@pytest.mark.parametrize("seed", ONCE_BROKEN)
def test_a_seed_that_once_broke_a_law_keeps_them_all(seed):
    assert not Game(Plan.of(seed)).play()


def simulate(*arguments, **environment):
    command = [sys.executable, "-m", "simulator", *map(str, arguments)]
    options = {"cwd": Path(__file__).parents[1], "env": os.environ | environment, "capture_output": True, "text": True}
    return subprocess.run(command, **options).stdout


@pytest.mark.slow
def test_a_seed_repeats_exactly_in_any_process():
    first, second = (simulate(300, 319, "--stories", PYTHONHASHSEED=hashing) for hashing in ("1", "2"))
    assert first.count("Every law held") == 20
    assert first == second


@pytest.mark.slow
def test_a_fault_that_is_put_back_is_found_and_shrinks_to_a_short_story(tmp_path):
    teeth.put_back(teeth.FAULTS["an abort drops a step that is running"], shutil.copytree(teeth.ODF, tmp_path / "odf"))
    found = simulate(0, 299, "--until-broken", "--jobs", 0, PYTHONPATH=str(tmp_path))
    seed = found.split()[1].removesuffix(":")
    whole, shrunk = (simulate(seed, *options, PYTHONPATH=str(tmp_path)) for options in (["--whole"], []))
    assert "BROKEN" in whole and "BROKEN" in shrunk
    assert len(shrunk) < len(whole) and shrunk.splitlines()[0].count(",") < 8


def test_each_fault_can_still_be_put_back():
    edits = [edit for edits in teeth.FAULTS.values() for edit in edits]
    assert [(name, old) for name, old, _ in edits if (teeth.ODF / name).read_text().count(old) != 1] == []
