"""python dev.py simulate FIRST LAST --teeth: put each mended fault back, alone, and see how soon a seed finds it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ODF = Path(__file__).parents[2] / "odf"
# Each fault is one or more edits: a file, its text, and what takes that text's place.
FAULTS = {
    "starting over repeats a finished payment": [
        ("engine/family/effects.py", "effect.stands = row.digest is not None or", "effect.stands = False and"),
    ],
    "a later failure wipes out a doubt": [
        ("engine/worker/admission.py", "True\n\n\ndef _claim", "data.pop(Doubt) or True\n\n\ndef _claim"),
    ],
    "an abort undoes completed independent children": [
        ("engine/family/lifecycle.py", "undo_log.finalize(changes, txn)", "pass"),
        ("engine/family/lifecycle.py", "(takes_all and kin.is_open(member.root))", "takes_all"),
        ("engine/family/undo_log.py", " and member.root.status not in FINAL", ""),
    ],
    "an abort drops a step that is running": [
        ("engine/family/stopping.py", "if token.owner and (doubt or Claim in token.data):", "if False:"),
    ],
    "an abort drops a doubt": [
        ("engine/family/effects.py", "return not (self.waived or", "return False and not (self.waived or"),
    ],
    "resume repeats a payment in doubt": [
        ("engine/family/actions.py", "retry(changes, token, named=False)", "retry(changes, token)"),
    ],
    "corrected data gives a step in doubt a new key": [
        ("engine/family/actions.py", "if doubt and (corrected or at):", "if doubt and at:"),
    ],
    "an undo ignores repeatable = False": [
        ("engine/worker/admission.py", "Claim(node.repeatable,", "Claim(node.repeatable or token.node == UNDO,"),
        ("engine/worker/admission.py", " and changes.acting(token).repeatable", ""),
    ],
    "an undo ignores its task's limits": [("engine/commit/settling.py", "if gate.limits]", "if False]")],
    "a restore gives new records old keys": [
        ("engine/commit/changes.py", "seed or next(self._seeds)", "seed or str(self.number())"),
    ],
    "a rewind gives every step a new key": [
        ("engine/family/restart.py", "variables = seed,", "variables = str(changes.number()),"),
    ],
    "a step that was undone runs again with its old key": [("engine/family/effects.py", "effect.times += 1", "pass")],
    "a loop's turn after a failure has a new key": [
        ("engine/family/effects.py", " if _is_held(changes, row)}", "}"),
    ],
    "rows that are split again in another order swap keys": [
        ("engine/family/row_numbers.py", "if not known:", "if True:"),
    ],
    "a call returns before its rows end": [
        ("engine/family/children.py", "token.priority, caller, birth.seed", "token.priority, None, birth.seed"),
    ],
    "a parent is undone before its running child": [
        ("engine/family/lifecycle.py", "(takes_all and kin.is_open(member.root))", "False"),
    ],
    "a result that comes after an interrupt is not undone": [
        ("engine/commit/settling.py", "if scope := undo_log.set_apart(changes, token, first):", "if scope := None:"),
    ],
    "a failing timer kills the worker": [
        ("engine/commit/timers.py", 'changes.fail(token, failure, "module")', "raise RuntimeError(failure.message)"),
    ],
    "a removed plugin's alarm kills the worker": [
        ("engine/commit/timers.py", "changes.cell(timer).due = None", "changes.engine.alarms[timer.partition(':')[0]]"),
    ],
    "a removed binding kills the worker": [
        ("engine/definition/catalog.py", "except Exception as error:", "except ZeroDivisionError as error:"),
    ],
    "a wrong clock blocks a rate": [
        ("recovery/limits.py", 'min(cell.value["next"], changes.now + self._gap)', 'cell.value["next"]'),
    ],
    "a step that is stopped gives up its slot at once": [
        ("engine/commit/changes.py", " UNION SELECT token_id FROM {{abandoned}}", ""),
    ],
    "the worker that takes over decides whether a step may repeat": [
        ("engine/family/doubts.py", "terms = token.data.get(Claim) or node", "terms = node"),
    ],
    "a recovered transaction jumps its ordering key": [
        ("engine/commit/ordering.py", "            queue_up(changes, token, ordered.cell)", "            pass"),
    ],
    "a second start over pays a loop's turns again": [("engine/family/restart.py", "coalesce(passed_at, id)", "id")],
    "one row's history hides another's doubt": [("engine/family/effects.py", " and not self.guessed", "")],
    "a split waits for ever for its row's successor": [
        ("engine/family/lifecycle.py", "member.parent_id or Revisits in member.data", "member.parent_id"),
    ],
    "a recovered row's loop is paid again": [("engine/family/children.py", "top_id = ?, passed = 0", "top_id = ?")],
    "rows that change content and order swap keys": [
        ("engine/family/row_numbers.py", "if len(found) < min(len(rows), len(known)):", "if False:"),
    ],
    "a time limit that a worker lacks outlives its steps": [
        ("flow/plugin.py", 'MissingWithin(id, "within")', "None"),
    ],
    "one person gives both approvals": [("manual/four_eyes.py", "return bool(self.not_by) and", "return False and")],
    "recover leaves an earlier process undone": [
        ("transaction/restart.py", "min(restart.first_undone(changes, txn), default=records[-1][0])", "records[-1][0]"),
    ],
}  # fmt: skip


def put_back(edits, odf):
    for name, old, new in edits:
        text = (odf / name).read_text()
        assert text.count(old) == 1, f"{name} no longer has this exactly once: {old}"
        (odf / name).write_text(text.replace(old, new))


def bite(seeds, jobs):
    """Whether any fault went unnoticed."""
    missed = False
    for name, edits in FAULTS.items():
        with tempfile.TemporaryDirectory() as folder:
            put_back(edits, shutil.copytree(ODF, Path(folder, "odf")))
            play = [
                "-m",
                "simulator",
                str(seeds[0]),
                str(seeds[-1]),
                "--until-broken",
                *["--jobs", str(jobs)] * (jobs is not None),
            ]
            played = subprocess.run(
                [sys.executable, *play], env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True
            )
        found = re.search(r"^seed (\d+): ([^:]+)", played.stdout, re.MULTILINE)
        print(f"| {name} | {f'{int(found[1]) - seeds[0] + 1} | {found[2]}' if found else 'missed | '} |", flush=True)
        missed |= not found
    return missed
