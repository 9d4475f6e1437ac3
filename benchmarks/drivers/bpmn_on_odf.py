"""odf with its defaults on a BPMN file.

The variants `service` and `script` are five tasks in a row. With `each-` before one of them, a single record has a
parallel multi-instance task over a list of `--records` items, and the value is items a second.
"""

from pathlib import Path

from workload import STEPS, args, folder, measure, work

from odf.app import Odf
from odf.core import hookimpl

EACH = """<multiInstanceLoopCharacteristics>
    <loopDataInputRef>lines</loopDataInputRef><inputDataItem name="line"/>
    <loopDataOutputRef>values</loopDataOutputRef><outputDataItem name="value"/>
</multiInstanceLoopCharacteristics>"""
SERVICE = """<serviceTask id="{id}"><extensionElements><properties xmlns="http://banklingo.com/schema/bpmn">
    <property name="ConnectorKey" value="add"/><property name="ResultVariable" value="value"/>
</properties></extensionElements>{loop}</serviceTask>"""
SCRIPT = '<scriptTask id="{id}">{loop}<script>value = {source} + 1</script></scriptTask>'

each, task = args.variant.startswith("each-"), SCRIPT if args.variant.endswith("script") else SERVICE
count, loop, source = (1, EACH, "line.value") if each else (STEPS, "", "value")
elements = ['<startEvent id="n0"/>', f'<endEvent id="n{count + 1}"/>']
elements += [f'<sequenceFlow sourceRef="n{n}" targetRef="n{n + 1}"/>' for n in range(count + 1)]
elements += [task.format(id=f"n{n}", loop=loop, source=source) for n in range(1, count + 1)]
Path(folder, "usecase.properties").write_text("code=benchmark")
Path(folder, "chain.bpmn").write_text(
    '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">'
    f'<process id="chain">{"".join(elements)}</process></definitions>'
)


def add(context):
    row = context["line"] if each else context
    return work(row["record"], row["value"] + 1, row["value"])


class Commands:
    @hookimpl
    def odf_commands(self):
        return {"add": add}


def run(records):
    rows = [{"record": record, "value": STEPS - count} for record in records]
    odf.submit("chain", [{"lines": rows}] if each else rows)
    odf.run_until_idle()


def succeeded():
    finished = [record.variables for record in odf.records(state="completed")]
    return (finished[0]["values"] if each else [variables["value"] for variables in finished]).count(STEPS)


with Odf.load(folder, plugins=[Commands()], databaseUrl=args.database) as odf:
    measure(run, succeeded)
