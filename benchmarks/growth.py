"""Wide families at two widths: this process's processor time for each child."""

import argparse
import tempfile
import time
from pathlib import Path

from loguru import logger

from odf.app import Odf
from odf.core import BotTask, BusinessError, Process, TaskInput, hookimpl
from odf.transaction import JoinTask, SplitTask


class Rows(SplitTask):
    def __init__(self, batch: TaskInput) -> None:
        self.batch = batch

    def split(self):
        return self.batch["lines"]


class Pair(SplitTask):
    def split(self):
        return [{}, {}]


class Check(BotTask):
    def __init__(self, line: TaskInput) -> None:
        self.line = line

    def run(self):
        if self.line["amount"] == 10:
            raise BusinessError("INVALID_DATA", "one bad row")


class Total(JoinTask):
    def join(self, children): ...


class Book(BotTask):
    def run(self): ...
    def compensate(self, result): ...


class Processes:
    @hookimpl
    def odf_processes(self):
        return [Process("split", [Rows, Check, Total]), Process("book", [Book]), Process("pair", [Pair, Book, Total])]


def each(kind: str, inside: str = "", sequential: bool = False) -> str:
    return f"""<{kind} id="each"><multiInstanceLoopCharacteristics isSequential="{str(sequential).lower()}">
        <loopDataInputRef>lines</loopDataInputRef><inputDataItem name="line"/>
    </multiInstanceLoopCharacteristics>{inside}</{kind.split()[0]}>"""


ADD = "<script>total += line.amount</script>"
UNDO = """<callActivity id="book" calledElement="book"/><sequenceFlow sourceRef="book" targetRef="undo"/>
    <intermediateThrowEvent id="undo"><compensateEventDefinition/></intermediateThrowEvent>"""
SEND = '<intermediateThrowEvent id="send"><messageEventDefinition messageRef="news"/></intermediateThrowEvent>'
CASES = {
    "A split with one failure": (10_000, "split", {}, '<task id="none"/>'),
    "Calls that have an undo": (1000, "p", {}, each('callActivity calledElement="book"')),
    "Calls that split": (500, "p", {}, each('callActivity calledElement="pair"')),
    "Instances that compensate": (1000, "p", {}, each("subProcess", UNDO)),
    "Instances that send a message": (1000, "p", {}, each("subProcess", SEND)),
    "A script that adds to a shared total": (1000, "p", {}, each("scriptTask", ADD)),
    "The same, in sequence": (1000, "p", {}, each("scriptTask", ADD, sequential=True)),
    "The same, with `concurrency=4`": (1000, "p", {"concurrency": 4}, each("scriptTask", ADD)),
}


def microseconds(width: int, process: str, settings: dict[str, int], model: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "usecase.properties").write_text("code=benchmark\nerrorHandlingModule=persisting")
        Path(folder, "model.bpmn").write_text(
            '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">'
            f'<message id="news" name="news"/><process id="p">{model}</process></definitions>'
        )
        with Odf.load(folder, plugins=[Processes()], **settings) as odf:
            odf.submit(process, [{"total": 0, "lines": [{"sku": f"item-{n}", "amount": n} for n in range(width)]}])
            began = time.process_time()
            odf.run_until_idle()
            took = time.process_time() - began
            assert odf.status().processes[process].records["failed" if process == "split" else "completed"] == 1
            assert ADD not in model or odf.records()[0].variables["total"] == sum(range(width))
    return took / width * 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose titles hold this text")
    args = parser.parse_args()
    logger.remove()
    print("| Shape | Widths | µs a child |\n|---|--:|--:|")
    for title, (width, *case) in CASES.items():
        if args.only in title:
            narrow, wide = (microseconds(size, *case) for size in (width, 10 * width))
            print(f"| {title} | {width:,}; {10 * width:,} | {narrow:,.0f}; {wide:,.0f} |", flush=True)
