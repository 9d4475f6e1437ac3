"""The variable that says who answered. Only a real answer changes it: no input, message, output or correction does."""

import orjson

from odf.core import TaskVariable, values

NAME = str(TaskVariable.ANSWERED_BY)


def carried(variables: str, before: str = "{}") -> str:
    """These variables, with that one as it was `before`."""
    if NAME not in variables and NAME not in before:
        return variables
    return values.dump(without(orjson.loads(variables)) | orjson.loads(alone(before)))


def alone(variables: str) -> str:
    """Nothing but that one, if they have it."""
    held = orjson.loads(variables) if NAME in variables else {}
    return values.dump({NAME: held[NAME]} if NAME in held else {})


def without(patch: values.Variables) -> values.Variables:
    return {name: value for name, value in patch.items() if name != NAME} if NAME in patch else patch
