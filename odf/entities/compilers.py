"""Additions to SQLAlchemy's compilers, so that a query has one meaning on both databases."""

import re
from copy import copy
from typing import Any

from sqlalchemy import (
    BindParameter,
    Case,
    Function,
    FunctionFilter,
    Grouping,
    Label,
    Over,
    ScalarSelect,
    bindparam,
    type_coerce,
    types,
)
from sqlalchemy.sql import operators as op
from sqlalchemy.sql.elements import ClauseList

from odf.core import OdfFrameworkException
from odf.entities.columns import kind_of

_ARITHMETIC = {op.add: "add", op.sub: "subtract", op.mul: "multiply"}
_MEMBERSHIP = (op.in_op, op.not_in_op)
_COMPARISONS = (op.eq, op.ne, op.lt, op.le, op.gt, op.ge, *_MEMBERSHIP)
_RANGES = (op.between_op, op.not_between_op)
_EXACT_FUNCTIONS = ("sum", "avg", "abs", "round")
_CHOICES = ("coalesce", "min", "max")
_ALIKE: dict[Any, type] = {types.Integer: types.Numeric, types.Float: types.Numeric, types.Enum: types.String}
_INEXACT = (types.Integer, types.Float)
_MOMENTS = (types.Date, types.DateTime)


def type_of(expression: Any) -> Any:
    """SQLAlchemy knows the type of few functions, and takes that of a choice from its first value."""
    declared = getattr(expression, "type", types.NULLTYPE)
    if not isinstance(declared, types.NullType | types.Integer):
        return declared
    if isinstance(expression, Function) and expression.name.lower() == "date":
        return types.Date()
    found = (one for one in map(type_of, _sources(expression)) if isinstance(one, types.Date) or _is_exact(one))
    return next(found, declared)


def _sources(expression: Any) -> list[Any]:
    """The parts that pass their type on."""
    if isinstance(expression, Function):
        return list(expression.clauses) if expression.name.lower() in (*_EXACT_FUNCTIONS, *_CHOICES) else []
    if getattr(expression, "operator", None) in _ARITHMETIC and isinstance(expression.type, types.NullType):
        return [expression.left, expression.right]
    if isinstance(expression, Case):
        return [*(value for _, value in expression.whens), expression.else_]
    if isinstance(expression, FunctionFilter):
        return [expression.func]
    return [expression.element] if isinstance(expression, Label | Over | Grouping) else []


def _is_exact(declared: Any) -> bool:
    return isinstance(declared, types.Numeric) and not isinstance(declared, types.Float)


def _kind(expression: Any) -> type | None:
    kind = kind_of(type_of(expression))
    return kind and kind.declared


def _check_comparable(left: Any, right: Any) -> None:
    """SQLite would compare their spellings, where PostgreSQL refuses."""
    one, other = (_ALIKE.get(kind, kind) for kind in map(_kind, (left, right)))
    if one and other and one is not other and types.JSON not in (one, other):
        wanted, given = (type_of(side).python_type.__name__ for side in (left, right))
        raise OdfFrameworkException(f"the query compares {left} ({wanted}) with a value of type {given}; convert it")


class _Shared:
    """Reads `email` from `ds_uc_<code>_email AS email`, and notes in `tables` which ones the statement reads."""

    dialect: Any
    preparer: Any
    process: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.tables: set[str] = set()
        self._retyped: dict[Any, Any] = {}
        super().__init__(*arguments, **options)

    def visit_table(self, table: Any, **options: Any) -> str:
        text: str = super().visit_table(table, **options)  # type: ignore[misc]
        if not text:
            return text
        self.tables.add(table.name)
        stored, alias = f'"{self.dialect.prefix}{table.name}"', options.get("enclosing_alias")
        return stored if alias is not None and alias.element is table else f"{stored} AS {text.split(' AS ')[-1]}"

    def visit_insert(self, insert: Any, **options: Any) -> str:
        text: str = super().visit_insert(insert, **options)  # type: ignore[misc]
        short = self.preparer.format_table(insert.table)
        return text.replace(f"INTO {short}", f'INTO "{self.dialect.prefix}{insert.table.name}"', 1)

    def visit_label(self, label: Any, add_to_result_map: Any = None, **options: Any) -> Any:
        """A result is read as the type that `type_of` finds."""

        def add(key: str, name: str, objects: Any, declared: Any) -> None:
            is_vague = isinstance(declared, types.NullType | types.Integer)
            add_to_result_map(key, name, objects, type_of(label.element) if is_vague else declared)

        return super().visit_label(label, add_to_result_map=add_to_result_map and add, **options)  # type: ignore[misc]

    def visit_now_func(self, function: Any, **options: Any) -> Any:
        return self.process(bindparam(None, callable_=self.dialect.clock.now, type_=types.DateTime), **options)

    def visit_binary(self, binary: Any, **options: Any) -> Any:
        if binary.operator in _COMPARISONS or binary.operator in _RANGES:
            for other in binary.right.clauses if binary.operator in _RANGES else [binary.right]:
                _check_comparable(binary.left, other)
        if binary.operator in _COMPARISONS or binary.operator in _ARITHMETIC:
            binary = copy(binary)
            binary.left, binary.right = self._beside(binary.left, binary.right), self._beside(binary.right, binary.left)
        return self.operation(binary, **options)

    def operation(self, binary: Any, **options: Any) -> Any:
        return super().visit_binary(binary, **options)  # type: ignore[misc]

    def _beside(self, value: Any, other: Any) -> Any:
        """A number that meets a decimal is one. SQLAlchemy goes by its own type, and in a list by the first one's."""
        if isinstance(value, BindParameter) and _kind(other) is types.Numeric and _kind(value) in _INEXACT:
            return self._retyped.setdefault(value, type_coerce(value, types.Numeric()).typed_expression)
        return value


class UncastIntegers:
    def render_bind_cast(self, declared: Any, stored: Any, sql: str) -> Any:
        """`round`, `substr` and the like take no BIGINT. The driver sends each integer as the least type that fits."""
        return sql if isinstance(stored, types.Integer) else super().render_bind_cast(declared, stored, sql)  # type: ignore[misc]


class OnPostgres(_Shared):
    _has_outer_join = _is_distinct = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._never_null: set[str] = set()
        super().__init__(*arguments, **options)

    def get_select_precolumns(self, select: Any, **options: Any) -> str:
        text: str = super().get_select_precolumns(select, **options)  # type: ignore[misc]
        self._is_distinct |= text == "DISTINCT "
        return text

    def visit_column(self, column: Any, **options: Any) -> str:
        text: str = super().visit_column(column, **options)  # type: ignore[misc]
        if not getattr(column, "nullable", True):
            self._never_null.add(text)
        comparable = self._is_distinct and options.get("within_columns_clause") and _kind(column) is types.JSON
        return f"{text}::jsonb" if comparable else text

    def operation(self, binary: Any, **options: Any) -> Any:
        """In a pattern without an `escape`, a backslash is a character like any other."""
        text = super().operation(binary, **options)
        return f"{text} ESCAPE ''" if binary.modifiers.get("escape", "") is None else text

    def visit_join(self, join: Any, **options: Any) -> Any:
        self._has_outer_join |= join.isouter or join.full
        return super().visit_join(join, **options)  # type: ignore[misc]

    def order_by_clause(self, select: Any, **options: Any) -> str:
        """NULL is less than any value, as on SQLite and in relationships."""
        text: str = super().order_by_clause(select, **options)  # type: ignore[misc]
        return text and " ORDER BY " + ", ".join(map(self._sort_key, _listed(text.removeprefix(" ORDER BY "))))

    def visit_over(self, over: Any, **options: Any) -> Any:
        if over.order_by is not None:
            over = copy(over)
            over.order_by = ClauseList(*map(_nulls_low, over.order_by))
        return super().visit_over(over, **options)  # type: ignore[misc]

    def _sort_key(self, text: str) -> str:
        never_null = text.removesuffix(" DESC").removesuffix(" ASC") in self._never_null and not self._has_outer_join
        if never_null or text.upper().endswith((" NULLS FIRST", " NULLS LAST")):
            return text
        return f"{text} NULLS {'LAST' if text.upper().endswith(' DESC') else 'FIRST'}"


def _listed(sql: str) -> list[str]:
    """The parts between those commas that are outside all brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", sql, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _nulls_low(clause: Any) -> Any:
    modifier = getattr(clause, "modifier", None)
    if modifier in (op.nulls_first_op, op.nulls_last_op):
        return clause
    return clause.nulls_last() if modifier is op.desc_op else clause.nulls_first()


class OnSqlite(_Shared):
    """Decimals and moments are text here, so a query works on them with those of `functions.py`."""

    render_literal_value: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._bare: set[Any] = set()
        """Functions and subqueries in places where SQL allows no cast around them."""
        super().__init__(*arguments, **options)

    def visit_column(self, column: Any, **options: Any) -> str:
        text: str = super().visit_column(column, **options)  # type: ignore[misc]
        exact = _kind(column) is types.Numeric and options.get("include_table", True)
        return f"{text} COLLATE decimal" if exact else text

    def visit_bindparam(self, parameter: Any, **options: Any) -> str:
        text: str = super().visit_bindparam(parameter, **options)  # type: ignore[misc]
        return text if parameter.expanding else self._value(parameter, text)

    def operation(self, binary: Any, **options: Any) -> Any:
        if binary.operator in _MEMBERSHIP:
            self._bare.add(binary.right)
        name, sides = _ARITHMETIC.get(binary.operator), [binary.left, binary.right]
        kinds = [_kind(side) for side in sides] if name else []
        if types.Numeric in kinds and types.Float not in kinds and types.Interval not in kinds:
            return _as_decimal(f"decimal_{name}({', '.join(self.process(side, **options) for side in sides)})")
        if any(kind in _MOMENTS for kind in kinds):
            moment, other = (self.process(side, **options) for side in sides[:: 1 if kinds[0] in _MOMENTS else -1])
            return f"moment_{name}({moment}, {other}, {int({*kinds} <= {types.Date, types.Integer})})"
        return super().operation(binary, **options)

    def visit_unary(self, unary: Any, **options: Any) -> Any:
        if unary.operator is op.exists:
            self._bare.add(unary.element)
        return super().visit_unary(unary, **options)  # type: ignore[misc]

    def visit_grouping(self, grouping: Any, **options: Any) -> str:
        text: str = super().visit_grouping(grouping, **options)  # type: ignore[misc]
        return self._value(grouping, text) if isinstance(grouping, ScalarSelect) else text

    def visit_function(self, function: Any, **options: Any) -> str:
        text: str = super().visit_function(function, **options)  # type: ignore[misc]
        name = function.name.lower()
        if name in ("lower", "upper"):
            return f"unicode_{text}"
        exact = name in _EXACT_FUNCTIONS and _kind(function) is types.Numeric
        return self._value(function, f"decimal_{text}" if exact else text)

    def visit_over(self, over: Any, **options: Any) -> str:
        self._bare.add(over.element)
        return self._value(over, super().visit_over(over, **options))  # type: ignore[misc]

    def visit_funcfilter(self, filtered: Any, **options: Any) -> str:
        self._bare.add(filtered.func)
        return self._value(filtered, super().visit_funcfilter(filtered, **options))  # type: ignore[misc]

    def visit_case(self, choice: Any, **options: Any) -> str:
        return self._value(choice, super().visit_case(choice, **options))  # type: ignore[misc]

    def visit_cast(self, cast: Any, **options: Any) -> str:
        if _kind(cast) is types.Date:
            return f"date({self.process(cast.clause, **options)})"
        return self._value(cast, super().visit_cast(cast, **options))  # type: ignore[misc]

    def visit_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        escape = self.render_literal_value(binary.modifiers.get("escape") or "", types.String())
        text, pattern = self.process(binary.left, **options), self.process(binary.right, **options)
        return f"{text} GLOB like_as_glob({pattern}, {escape})"

    def visit_not_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"NOT ({self.visit_like_op_binary(binary, operator, **options)})"

    def visit_ilike_case_insensitive_operand(self, operand: Any, **options: Any) -> str:
        return f"unicode_lower({self.process(operand.element, **options)})"

    def _value(self, expression: Any, sql: str) -> str:
        return _as_decimal(sql) if _kind(expression) is types.Numeric and expression not in self._bare else sql


def _as_decimal(sql: str) -> str:
    return f"CAST({sql} AS TEXT) COLLATE decimal"
