"""What a scan asks for, by field id: names differ between schemas, and rules are on the data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pyiceberg.expressions import And, BooleanExpression
from pyiceberg.expressions.visitors import bind, extract_field_ids
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table import BaseScan

from holdfast_pyiceberg.shapes import optional


@dataclass(frozen=True)
class Conjunct:
    bound: BooleanExpression
    field_ids: frozenset[int]
    """Of the top-level columns that it reads."""


@dataclass(frozen=True)
class Query:
    current: Schema
    """The table's schema, on which PyIceberg binds predicates even when it reads an older snapshot."""
    scanned: Schema
    """The whole schema that `projection` is taken from."""
    projection: Schema
    conjuncts: list[Conjunct]

    @property
    def field_ids(self) -> set[int]:
        return {field.field_id for field in self.projection.fields}.union(
            *(conjunct.field_ids for conjunct in self.conjuncts)
        )

    @property
    def column_names(self) -> list[str]:
        ids = self.field_ids
        return [field.name for field in self.current.fields if field.field_id in ids]


def query_of(scan: BaseScan, scanned: Schema, projection: Schema) -> Query:
    current = scan.table_metadata.schema()
    owners = {inner: field.field_id for field in current.fields for inner in index_by_id(Schema(field))}
    # A mask can put NULL in a required column, where binding would decide that IS NULL is false.
    bound = bind(Schema(*map(optional, current.fields)), scan.row_filter, scan.case_sensitive)
    conjuncts = [
        Conjunct(part, frozenset(owners[inner] for inner in extract_field_ids(part)))
        for part in _split(bound)
    ]
    return Query(current, scanned, projection, conjuncts)


def _split(expression: BooleanExpression) -> Iterator[BooleanExpression]:
    if isinstance(expression, And):
        yield from _split(expression.left)
        yield from _split(expression.right)
    else:
        yield expression
