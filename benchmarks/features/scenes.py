"""Each scene fills a database, yields the actions to time in turn, and checks what they did."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import old_release
from interfaces import Action, get, post, send
from odf_console.searches import MAX_PAGE
from odf_files import write_csv
from odf_files.export import errors_table, records_table

from odf.app import Odf

FEW = 23
"""So many are taken one by one, among all the others."""
STEPS = {
    "A plain step": "Work",
    "Not repeatable": "Guarded",
    "With an undo": "Book",
    "A lost reply, reconciled": "Reconciled",
    "`retry_transaction` once": "StartsOver",
    "A step's own `concurrency`": "Limited",
    "A step's `rate`": "Paced",
    "Typed `Input`": "Typed",
    "`When`": "when",
    "`Switch`": "switch",
    "`Parallel`, two tasks": "parallel",
    "`Sleep`": "sleep",
    "`Within`": "within",
    "`Within`, run out": "overrun",
    "`Call`": "call",
    "`due`": "due",
}


def orders(count, **fields):
    return [{"number": f"SO-{n}", "turn": 0, "region": n % 7, **fields} for n in range(count)]


def fill(stage, process, rows=None, **terms):
    odf = stage.deploy()
    odf.submit(process, rows or orders(stage.size), key="number", batch="today", **terms)
    odf.run_until_idle()
    return odf


def few(items):
    return items[:: len(items) // FEW][:FEW]


def run(title, odf, cli=None):
    return Action(title, lambda: odf.run_until_idle(60), cli)


def expect(odf, **counts):
    assert odf.count_transactions() == counts, odf.count_transactions()


def step(title, process, rows=lambda size: orders(size), end="COMPLETED", **terms):
    def scene(stage):
        if process in (odf := stage.deploy()).processes():
            count = len(odf.submit(process, rows(stage.size), **terms))
            yield run(title, odf, "run" if process in ("Work", "compensate") else None)
            expect(odf, **{end: count})

    scene.__name__ = f"step {process}"
    return scene


def intake(stage):
    odf, rows = stage.deploy(), orders(stage.size)
    (file := stage.folder / "rows.json").write_text(json.dumps(rows))
    ways = (
        lambda: odf.submit("approve", rows, key="number", batch="today"),
        f"submit approve {file} --key number --batch today",
        post("/api/processes/approve/records", rows=rows, key="number", batch="today"),
    )
    yield Action("Submit, with a key", *ways)
    yield Action("Submit what was seen", *ways)
    odf.abort(batch="today")
    yield Action("Give aborted inputs again", *ways)
    expect(odf, ABORTED=stage.size, IN_PROGRESS=stage.size)


def lists(stage):
    odf = fill(stage, "Check")
    records = few(odf.records())

    def export(table):
        with Path(os.devnull).open("w") as file:
            write_csv(file, *table(odf))

    yield Action("Status (ms)", odf.status, "status", get("/api/status"), get("/"), items=1000)
    yield Action("Batches (ms)", odf.batches, "batches", get("/api/batches"), get("/batches"), items=1000)
    yield Action(
        "Find a reference", lambda one: odf.records(reference=one), "records --reference {}",
        get("/api/records?reference={}"), get("/records?reference={}"), each=[one.reference for one in records],
    )  # fmt: skip
    yield Action(
        "Show a record", odf.show, "show {}", get("/api/records/{}"), get("/records/{}"),
        each=[one.id for one in records],
    )  # fmt: skip
    yield Action(
        "`--where`, each record searched", lambda: odf.records(where={"number": "SO-0"}), "records --where number=SO-0",
        get("/api/records?where=number=SO-0"), get("/records?where=number=SO-0"),
    )  # fmt: skip
    yield Action("List records", odf.records, "records --json", get("/api/records?limit=1000"))
    yield Action("List errors", odf.errors, "errors --json", get("/api/errors?limit=1000"))
    yield Action("Export records", lambda: export(records_table), "export -", None, get("/export/records.csv"))
    yield Action("Export errors", lambda: export(errors_table), "export --errors -", None, get("/export/errors.csv"))


def errors(stage):
    odf = fill(stage, "Check")
    [group], fixed = (one.group for one in odf.error_groups()), {"fixed": True}
    ids = [error.id for error in odf.errors(limit=min(stage.size // 2, MAX_PAGE))]
    yield Action(
        "Retry, as a dry run", lambda: odf.retry(group=group, dry_run=True), f"retry --group {group} --dry-run",
        post("/api/errors/retry", group=group, dry_run=True), get(f"/errors/confirm?action=retry&group={group}"),
    )  # fmt: skip
    yield Action(
        "Skip, by id", lambda: odf.skip(*ids), f"skip {' '.join(ids)}", post("/api/errors/skip", ids=ids),
        send(f"/errors/confirm?{urlencode({'action': 'skip', 'id': ids}, doseq=True)}"), items=len(ids),
    )  # fmt: skip
    yield Action(
        "Retry a group", lambda: odf.retry(group=group, set=fixed), f"retry --group {group} --set fixed=true",
        post("/api/errors/retry", group=group, set=fixed), send(f"/errors/confirm?action=retry&group={group}"),
        items=stage.size - len(ids),
    )  # fmt: skip
    assert not odf.count_errors()


def doubts(stage):
    odf = fill(stage, "Pay")
    yield Action(
        "Settle one", lambda id: odf.settle(id, happened=True), "settle {} --happened",
        lambda client, id: post("/api/errors/settle", ids=[id], happened=True)(client),
        send("/errors/confirm?action=happened&id={}"), each=[error.id for error in few(odf.errors())],
    )  # fmt: skip
    yield Action(
        "Settle all", lambda: odf.settle(all=True, happened=True), "settle --all --happened",
        post("/api/errors/settle", all=True, happened=True), send("/errors/confirm?action=happened&all=true"),
        items=stage.size - FEW,
    )  # fmt: skip
    odf.run_until_idle()
    expect(odf, COMPLETED=stage.size)


def abort(title, odf, dry_run=False):
    return Action(
        title, lambda: odf.abort(batch="today", dry_run=dry_run), "abort --batch today" + " --dry-run" * dry_run,
        post("/api/errors/abort", batch="today", dry_run=dry_run),
        get(page) if (page := "/change?action=abort&batch=today") and dry_run else send(page, confirmed="true"),
    )  # fmt: skip


def aborts(stage):
    odf = fill(stage, "approve")
    yield abort("Abort a batch, as a dry run", odf, dry_run=True)
    yield abort("Abort a batch", odf)
    yield run("Its undos", odf)
    yield Action(
        "Recover one", odf.recover, "recover {}", post("/api/records/{}/recover"),
        send("/records/{}", "/records/{}/recover"), each=[record.id for record in few(odf.records())],
    )  # fmt: skip
    expect(odf, ABORTED=stage.size, IN_PROGRESS=FEW)


def answer_one(title, odf):
    return Action(
        title, lambda id: odf.complete(id, {"approved": True}, by="ada"), "complete {} approved=true",
        post("/api/tasks/{}/complete", approved=True), send("/tasks/{}", **{"field.approved": "true"}),
        each=[task.id for task in few(odf.tasks())],
    )  # fmt: skip


def answer_many(title, odf):
    ids = [task.id for task in odf.tasks(step="Approve", limit=MAX_PAGE)]
    return Action(
        title, lambda: odf.complete_all(ids, {"approved": True}, by="ada"), f"complete {' '.join(ids)} approved=true",
        post("/api/tasks/complete", ids=ids, answer={"approved": True}),
        send("/tasks/answer?step=Approve&team=*", "/tasks/answer?step=Approve&team=%2A", **{"field.approved": "true"}),
        items=len(ids),
    )  # fmt: skip


def family(stage):
    odf = fill(stage, "family", orders(1, lines=list(range(stage.size))))
    yield answer_one("Answer one of a family's tasks", odf)
    assert odf.count_tasks() == stage.size - FEW
    yield abort("Abort one wide family", odf)
    yield run("The family's undos", odf)
    assert "IN_PROGRESS" not in odf.count_transactions()


def family_answers(stage):
    odf = fill(stage, "family", orders(1, lines=list(range(stage.size))))
    yield answer_many("Answer many of a family's tasks", odf)
    assert odf.count_tasks() == max(stage.size - MAX_PAGE, 0)


def tasks(stage):
    odf = fill(stage, "four_eyes")
    yield Action("List tasks", odf.tasks, "tasks --json", get("/api/tasks?limit=1000"), get("/export/tasks.csv"))
    yield answer_one("Answer one task, with four eyes", odf)
    odf.run_until_idle()
    yield (many := answer_many("Answer many", odf))
    odf.run_until_idle()
    assert odf.count_tasks(step="Confirm") == FEW + many.items


def messages(stage):
    odf = fill(stage, "message")
    yield Action(
        "A message, to one of those that wait", lambda one: odf.send_message("paid", reference=one, key=one),
        "message paid --reference {0} --key {0}",
        lambda client, one: post("/api/messages", name="paid", reference=one, key=one)(client),
        each=[record.reference for record in few(odf.records())],
    )  # fmt: skip
    odf.run_until_idle()
    expect(odf, COMPLETED=FEW, IN_PROGRESS=stage.size - FEW)


def changes(stage):
    fill(stage, "approve")
    odf, page = stage.deploy(edited=True), "/change?action=migrate&process=approve"
    yield Action("`check --live`", odf.check_live, "check --live", get("/api/outlook"), get("/processes/approve"))
    yield Action(
        "Migrate, as a dry run", lambda: odf.migrate("approve", dry_run=True), "migrate approve --dry-run",
        post("/api/processes/approve/migrate", dry_run=True), get(page),
    )  # fmt: skip
    yield Action(
        "Migrate", lambda: odf.migrate("approve"), "migrate approve", post("/api/processes/approve/migrate"),
        send(page, confirmed="true"),
    )  # fmt: skip
    assert odf.check_live()["approve"].current == stage.size


def reruns(stage):
    odf, page = fill(stage, "Book"), "/change?action=rerun&batch=today"
    yield Action(
        "Rerun, as a dry run", lambda: odf.rerun(batch="today", dry_run=True), "rerun --batch today --dry-run",
        post("/api/reruns", batch="today", dry_run=True), get(page),
    )  # fmt: skip
    yield Action(
        "Rerun", lambda: odf.rerun(batch="today"), "rerun --batch today", post("/api/reruns", batch="today"),
        send(page, confirmed="true"),
    )  # fmt: skip
    yield run("The reruns' steps", odf)
    expect(odf, COMPLETED=2 * stage.size)
    yield Action(
        "Purge", lambda: odf.purge(0), "purge --older-than 0s", post("/api/purge", older_than="0s"),
        items=2 * stage.size,
    )  # fmt: skip
    assert not odf.records(limit=1)


def copies(stage):
    """The source is always SQLite, so `copy` needs `--postgresql` and the rest is timed without it."""
    target, stage.settings = stage.settings["databaseUrl"], {}
    fill(stage, "approve")
    odf, backup = stage.deploy(), stage.folder / "restored" / "odf.db"
    if target:
        yield Action("`copy` from SQLite", lambda: odf.copy(target), f"copy {target}")
        return
    backup.parent.mkdir()
    yield Action("Back up", lambda: odf.backup(backup), f"backup {backup}")
    stage.settings = {"dataDir": backup.parent}

    def restore():
        with Odf.load(stage.folder, **stage.settings) as restored:
            restored.steps_to_check()

    yield Action("Open the backup, and list the steps to check", restore, "steps-to-check")
    assert stage.deploy().halted()["approve"].state == "paused"


FORMAT_1 = """
import sys
from odf.app import Odf
from odf.core import BotTask, ManualTask, Process
from loguru import logger
class Book(BotTask):
    def run(self): ...
    def compensate(self, result): ...
logger.remove()
process = Process("approve", [Book, ManualTask("Approve")])
with Odf.of(process, code="features", dataDir="data", databaseUrl=sys.argv[1]) as odf:
    odf.submit("approve", [{"number": n} for n in range(int(sys.argv[2]))], key="number")
    odf.run_until_idle()
"""


def upgrade(stage):
    if stage.way not in ("Python", "CLI"):
        return
    release = old_release.unpack(stage.folder / ".release")
    command = [sys.executable, "-P", "-c", FORMAT_1, stage.settings["databaseUrl"], str(stage.size)]
    paths = {"PYTHONPATH": f"{release}{os.pathsep}{release / 'plugins'}"}
    subprocess.run(command, cwd=stage.folder, env=os.environ | paths, check=True)
    shutil.rmtree(release)
    stage.settings["dataDir"] = stage.folder / "data"
    yield Action("Upgrade from format 1", stage.deploy, "status")
    assert stage.deploy().count_tasks() == stage.size


WORK = [
    *(step(title, process) for title, process in STEPS.items()),
    step("Seven ordering keys", "Work", order_by="region"),
    step("`Compensate` of one step", "compensate", end="FAILED"),
    step("`While`, a turn", "loop", lambda size: orders(1, turns=size)),
    step("The same, with an undo", "undoable_loop", lambda size: orders(1, turns=size)),
]
ACTIONS = [
    intake, lists, errors, doubts, aborts, family, family_answers, tasks, messages, changes, reruns, copies, upgrade,
]  # fmt: skip
