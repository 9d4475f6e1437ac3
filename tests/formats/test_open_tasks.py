"""Manual tasks that the earlier release opened and answered."""

import json
import os
import subprocess
import sys

import old_release
import pytest
from bots import task, throw
from pydantic import BaseModel

from odf.app import InvalidAnswer
from odf.core import ManualTask, Process, UsageError
from odf.recovery import Escalate

EARLIER = """
import json, sys
from pydantic import BaseModel
from odf.app import Odf
from odf.core import BotTask, ManualTask, Process
from odf.recovery import Escalate

class Approval(BaseModel):
    approved: bool = False
    centre: str = ""

class Book(BotTask):
    recovery = (Escalate(["IT"]),)
    def run(self):
        raise ValueError("down")

steps = [ManualTask(name, Approval, teams=["Finance"]) for name in ("First", "Second")]
with Odf.of(Process("p", steps), Process("q", [Book]), **json.loads(sys.argv[1])) as odf:
    odf.submit("p", [{}])
    odf.complete(odf.tasks()[0].id, {"approved": True, "centre": "Law"}, by="ann")
    odf.submit("q", [{}])
    odf.run_until_idle()
"""


class Approval(BaseModel):
    approved: bool = False
    centre: str = ""


@pytest.mark.slow
def test_they_are_listed_claimed_and_answered_under_todays_rules(tmp_path, database, start):
    release = old_release.unpack(tmp_path / "release")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (release, release / "plugins")))}
    command = [sys.executable, "-P", "-c", EARLIER, json.dumps(database)]
    subprocess.run(command, cwd=release, env=environment, check=True)
    second = ManualTask("Second", Approval, teams=lambda one: ["Others"], not_by=["First"])
    book = task("Book", lambda bot: throw(ValueError()), recovery=(Escalate(),))
    odf = start(Process("p", [ManualTask("First", Approval), second]), Process("q", [book]))
    [open_task], [review] = odf.tasks(teams=["finance"]), odf.tasks(team="it")
    assert (odf.task_form(open_task.id).values, review.is_review) == ({"approved": None, "centre": "Law"}, True)
    with pytest.raises(UsageError, match="someone else"):
        odf.complete(open_task.id, {"approved": True}, by="Ann")
    odf.claim(open_task.id, by="bob")
    with pytest.raises(InvalidAnswer, match="answered again"):
        odf.complete(open_task.id, by="bob")
    odf.complete(open_task.id, {"approved": False}, by="bob")
    odf.complete(review.id, {"decision": "SKIP"}, by="ann")
    assert [record.state for record in odf.records()] == ["completed"] * 2
    assert odf.records("p")[0].variables.items() >= {"approved": False, "centre": "Law"}.items()
