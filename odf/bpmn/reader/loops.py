"""Reads loop characteristics."""

from dataclasses import replace

from odf.bpmn.loops import LoopActivity, MultiInstance, Until
from odf.bpmn.reader.document import Tag
from odf.bpmn.reader.draft import Draft, Surroundings
from odf.bpmn.reader.extras import check_extras
from odf.bpmn.sandbox import Script
from odf.bpmn.variables import path_in


def add_loop(
    draft: Draft, activity: Tag, place: Surroundings
) -> tuple[LoopActivity | MultiInstance | None, Surroundings]:
    """The node that repeats the activity, if any does, and the place of what is repeated."""
    if tag := activity.child("standardLoopCharacteristics"):
        return _add_standard(draft, activity, tag, place), replace(place, feeds_inclusive=False)
    if tag := activity.child("multiInstanceLoopCharacteristics"):
        return _add_instances(draft, activity, tag, place)
    return None, place


def _add_standard(draft: Draft, activity: Tag, tag: Tag, place: Surroundings) -> LoopActivity:
    node, maximum = LoopActivity(f"{activity.id} loop", activity.name), tag.get("loopMaximum")
    if maximum and not (maximum.isdecimal() and len(maximum) < 19):
        raise tag.refuse(f"loopMaximum is a whole number from 0, not {maximum}")
    condition = tag.filled("loopCondition")
    if not condition and not maximum:
        raise tag.refuse("its loop needs a loopCondition or a loopMaximum")
    node.body, node.tests_before = activity.id, tag.flag("testBefore")
    script = draft.expression(condition) if condition else None
    node.condition, node.maximum = draft.test(script), int(maximum) if maximum else None
    return draft.add(node, place, scripts=(script,))


def _add_instances(draft: Draft, activity: Tag, tag: Tag, place: Surroundings) -> tuple[MultiInstance, Surroundings]:
    check_extras(draft, tag)
    behavior, events = tag.get("behavior"), tag.get("noneBehaviorEventRef")
    if behavior not in ("", "All") and (behavior != "None" or events):
        raise tag.refuse(f"the multi-instance behavior {behavior} is not supported")
    node = MultiInstance(f"{activity.id} loop", activity.name)
    node.body, node.scripts, node.sequential = activity.id, draft.scripts, tag.flag("isSequential")
    node.collection, node.item = (
        _collection(draft, activity, tag),
        _item(tag, "inputDataItem") or tag.vendor("elementVariable"),
    )
    if not node.collection:
        if not (cardinality := tag.filled("loopCardinality")):
            raise tag.refuse("a multi-instance activity needs a loopCardinality or a collection")
        node.count, node.item = draft.expression(cardinality), None
    elif tag.filled("loopCardinality"):
        raise tag.refuse("it has both a loopCardinality and a collection; keep one")
    if collected := tag.filled("loopDataOutputRef"):
        if not (each := _item(tag, "outputDataItem")):
            raise tag.refuse("its loopDataOutputRef needs an outputDataItem: the variable that each instance sets")
        node.output = each, _variable(activity, collected.text.strip())
    draft.model.concurrent |= not node.sequential
    path = node.collection if isinstance(node.collection, list) else []
    hidden = frozenset(path[:1] if node.item else ()) - {node.item}
    racing = place.racing or (not node.sequential and activity.kind in ("subProcess", "transaction"))
    inside = replace(place, instanced=True, racing=racing, hidden=place.hidden | hidden, feeds_inclusive=False)
    if condition := tag.filled("completionCondition"):
        until = Until(f"{activity.id} until", activity.name)
        until.scripts, until.condition = draft.scripts, draft.expression(condition)
        node.until = draft.add(until, inside, scripts=(until.condition,)).id
    computed = node.collection if isinstance(node.collection, Script) else None
    return draft.add(node, replace(place, hidden=place.hidden.difference(path)), scripts=(node.count, computed)), inside


def _collection(draft: Draft, activity: Tag, tag: Tag) -> Script | list[str] | None:
    reference = tag.filled("loopDataInputRef")
    text = _variable(activity, reference.text.strip()) if reference else tag.vendor("collection")
    if not text:
        return None
    if path := path_in(text[2:-1] if text.startswith(("${", "#{")) else text):
        return path
    return [text] if reference and "{" not in text else draft.expression(tag, text)


def _item(tag: Tag, kind: str) -> str | None:
    item = tag.child(kind)
    return item.name if item else None


def _variable(activity: Tag, reference: str) -> str:
    """The name of the data that an id stands for, through the activity's associations. Other text is a name already."""
    for association in activity.children("dataInputAssociation", "dataOutputAssociation"):
        ends = [one.text.strip() for one in association.children("sourceRef", "targetRef")]
        inner, outer = ends[:: -1 if association.kind == "dataInputAssociation" else 1] if len(ends) == 2 else ("", "")
        if inner == reference:
            reference = outer
            break
    data = activity.document.find(reference)
    return data.name if data and data.kind.startswith(("data", "property")) else reference
