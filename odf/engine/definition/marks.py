"""What tells a step's code from another's when their names have changed."""

import inspect
from collections.abc import Iterator
from hashlib import blake2b
from types import CodeType, FunctionType

_PLAIN = (str, int, float, type(None))


def function_mark(function: object, depth: int = 3) -> str:
    """What tells a function from others after a redeploy: its name, or a lambda's code and plain values."""
    name: str = getattr(function, "__qualname__", "")
    if not isinstance(function, FunctionType) or not depth:
        return name
    held = [*(function.__defaults__ or ()), *inspect.getclosurevars(function).nonlocals.values()]
    told = [repr(one) if isinstance(one, _PLAIN) else function_mark(one, depth - 1) for one in held]
    return _digest([*_parts(function.__code__), *told] if function.__name__ == "<lambda>" else [name, *told])


def class_mark(task: type) -> str:
    """The same for two classes that differ in nothing but their names. Empty if that can't be told."""
    parts, has_code = [base.__qualname__ for base in task.__bases__], False
    for name, member in vars(task).items():
        if isinstance(member, FunctionType):
            if set(member.__code__.co_freevars) - {"__class__"}:
                return ""
            parts, has_code = [*parts, name, *_parts(member.__code__)], has_code or name != "__init__"
        elif not name.startswith("_"):
            parts += [name, repr(member) if isinstance(member, _PLAIN) else type(member).__name__]
    return _digest(parts) if has_code else ""


def _parts(code: CodeType) -> Iterator[str]:
    yield from (code.co_code.hex(), *code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)
        else:
            yield repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _digest(parts: list[str]) -> str:
    return blake2b("\n".join(parts).encode(errors="replace"), digest_size=6).hexdigest()
