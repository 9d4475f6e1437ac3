"""Typed state for tokens and transactions. Each piece is a dataclass, and belongs to the module that defines it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import orjson
from pydantic import TypeAdapter

_KINDS: dict[str, type["Piece"]] = {}


class Lifetime(Enum):
    """When the kernel drops a piece."""

    STEP = auto()
    """When its token moves on. On a transaction, never."""
    FAILURE = auto()
    """Also when an operator acts on its token's error, or when its transaction is aborted or ended by its handler."""
    TOKEN = auto()
    """With its token."""
    BRANCH = auto()
    """The same, and the token's children get it too. They share it, so it is replaced and never changed."""


class Piece:
    """Typed state that is stored with a token or a transaction. Derive a dataclass of JSON's types from it.

    `stored_as` is its name in the database, so it must never change.
    """

    __slots__ = ()
    stored_as: ClassVar[str]
    lifetime: ClassVar[Lifetime] = Lifetime.STEP
    steps: ClassVar[tuple[str, ...]] = ()
    """The fields that hold a step's id, a list of them, or a dict by them. A migration renames those."""

    def __init_subclass__(cls) -> None:
        if "stored_as" in vars(cls):
            _KINDS[cls.stored_as] = cls


P = TypeVar("P", bound=Piece)


@cache
def _reader(name: str) -> Any:
    return TypeAdapter(_KINDS[name]).validate_python


@dataclass(slots=True)
class Boxed:
    """A piece whose class is not known to whoever stores it."""

    kind: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, piece: Piece) -> Self:
        return cls(piece.stored_as, orjson.loads(orjson.dumps(piece)))

    def open(self) -> Any:
        return _reader(self.kind)(self.fields)

    @classmethod
    def text(cls, piece: Piece) -> str:
        """For a column of its own."""
        return orjson.dumps(cls.of(piece)).decode()

    @classmethod
    def read(cls, text: str) -> Any:
        return cls(**orjson.loads(text)).open()


def _renamed(held: Any, names: Mapping[str, str]) -> Any:
    if isinstance(held, dict):
        return {names.get(id, id): value for id, value in held.items()}
    return [names.get(id, id) for id in held] if isinstance(held, list) else names.get(held, held)


class State:
    """The pieces of a token or a transaction, by class. One that nobody asks for is stored again as it was."""

    __slots__ = ("_pieces",)

    def __init__(self, text: str | None = None) -> None:
        self._pieces: dict[str, Any] = orjson.loads(text) if text else {}

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def __contains__(self, kind: type[Piece]) -> bool:
        return kind.stored_as in self._pieces

    def __getitem__(self, kind: type[P]) -> P:
        piece = self._pieces[kind.stored_as]
        if type(piece) is dict:
            piece = self._pieces[kind.stored_as] = _reader(kind.stored_as)(piece)
        return piece  # type: ignore[no-any-return]

    def get(self, kind: type[P]) -> P | None:
        return self[kind] if kind.stored_as in self._pieces else None

    def need(self, kind: type[P]) -> P:
        """The piece, added with its defaults if it is missing."""
        return self[kind] if kind.stored_as in self._pieces else self.put(kind())

    def put(self, piece: P) -> P:
        self._pieces[piece.stored_as] = piece
        return piece

    def pop(self, kind: type[P]) -> P | None:
        if (piece := self.get(kind)) is not None:
            del self._pieces[kind.stored_as]
        return piece

    def without(self, *lifetimes: Lifetime, but: type[Piece] | None = None) -> "State":
        kept = State()
        kept._pieces = {
            name: piece
            for name, piece in self._pieces.items()
            if (kind := _KINDS.get(name, Piece)).lifetime not in lifetimes or kind is but
        }
        return kept

    def inherited(self) -> list[Piece]:
        kinds = [_KINDS.get(name, Piece) for name in self._pieces]
        return [self[kind] for kind in kinds if kind.lifetime is Lifetime.BRANCH]

    def rename(self, names: Mapping[str, str]) -> None:
        for kind in [_KINDS.get(name, Piece) for name in self._pieces]:
            if kind.steps:
                piece: Any = self[kind]
                self.put(replace(piece, **{field: _renamed(getattr(piece, field), names) for field in kind.steps}))

    def text(self) -> str | None:
        return orjson.dumps(self._pieces).decode() if self._pieces else None
