"""What of a row filter PyIceberg may use to skip files. Every row that it lets through is tested again."""

# PyIceberg's predicates take positional arguments, which their declared fields do not show.
# mypy: disable-error-code="call-arg"

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from pyiceberg import expressions as ex
from pyiceberg.schema import Schema

from holdfast_pyiceberg import wire
from holdfast_pyiceberg.rules import parents_of
from holdfast_pyiceberg.values import scalar

# PyIceberg rounds a double to an old file's float, and has no working literals of the other types.
PRUNABLE_TYPES = re.compile(r"boolean|int|long|string|decimal.*|date|time|timestamp|timestamptz")
PLAIN_START = re.compile(r"[^\\%_]*")


def _like(name: str, pattern: str) -> ex.BooleanExpression:
    prefix = PLAIN_START.findall(pattern)[0]
    return ex.StartsWith(name, prefix) if prefix else ex.NotNull(name)


EXPRESSIONS: dict[str, Callable[..., ex.BooleanExpression]] = {
    "EQUAL": ex.EqualTo,
    "NOT_EQUAL": ex.NotEqualTo,
    "LESS_THAN": ex.LessThan,
    "LESS_OR_EQUAL": ex.LessThanOrEqual,
    "GREATER_THAN": ex.GreaterThan,
    "GREATER_OR_EQUAL": ex.GreaterThanOrEqual,
    "IS_NULL": ex.IsNull,
    "IS_NOT_NULL": ex.NotNull,
    "BETWEEN": lambda name, low, high: ex.GreaterThanOrEqual(name, low) & ex.LessThanOrEqual(name, high),
    "NOT_BETWEEN": lambda name, low, high: ex.LessThan(name, low) | ex.GreaterThan(name, high),
    "IN": lambda name, *values: ex.In(name, values),
    "NOT_IN": lambda name, *values: ex.NotIn(name, values),
    "LIKE": _like,
    "NOT_LIKE": lambda name, _: ex.NotNull(name),
}


def is_plain_name(name: str) -> bool:
    """PyIceberg reads a dot as a path, which could lead into another column."""
    return "." not in name


def pruning(rule: wire.Filter, columns: Mapping[int, wire.Column], schema: Schema) -> ex.BooleanExpression:
    """An expression on the schema's names that holds for at least the rows that the rule shows."""
    if isinstance(rule, wire.NoRows):
        return ex.AlwaysFalse()
    if isinstance(rule, wire.Compound):
        children = [pruning(child, columns, schema) for child in rule.children]
        join = ex.And if rule.function == "AND" else ex.Or
        return join(*children) if len(children) > 1 else children[0]
    column = columns[rule.transform.field_ref.field_id]
    parents = parents_of(column.id, columns)
    steps = [schema.find_field(each.id).name for each in (*parents, column)]
    name = ".".join(steps)
    if not (PRUNABLE_TYPES.fullmatch(column.type) and all(map(is_plain_name, steps))):
        return ex.AlwaysTrue()
    # PyIceberg takes a required field never to be NULL, though it is when a parent is.
    if parents and (rule.function == "IS_NULL" or schema.find_field(name).field_id != column.id):
        return ex.AlwaysTrue()
    return EXPRESSIONS[rule.function](name, *(scalar(each, column).as_py() for each in rule.literals))
