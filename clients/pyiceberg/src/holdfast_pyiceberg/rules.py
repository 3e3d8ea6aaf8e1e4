"""One user's rules on one table, by field id, as the server gave them for one plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from holdfast_pyiceberg import wire
from holdfast_pyiceberg.errors import InvalidRulesError
from holdfast_pyiceberg.filters import compile_filter
from holdfast_pyiceberg.masks import compile_mask


@dataclass(frozen=True)
class Rules:
    table_uuid: UUID
    restricted: bool
    columns: Mapping[int, wire.Column]
    """The top-level columns, and the fields of those that have a rule on one."""
    filters: Sequence[wire.Filter]
    masks: Mapping[int, wire.ColumnMask]


Authorize = Callable[[Sequence[str]], Rules]
"""Asks the server for the rules on a table, naming the columns that will be read."""


def parse_rules(table_name: str, body: bytes) -> Rules:
    try:
        return _bind(wire.parse(wire.ANSWER, body))
    except (ValueError, OverflowError, RecursionError) as error:
        raise InvalidRulesError(
            f"The rules on {table_name} are malformed, or newer than this holdfast-pyiceberg, "
            f"so nothing is read: {error}"
        ) from error


def _bind(answer: wire.Answer) -> Rules:
    additions = answer.holdfast
    columns = {column.id: column for column in additions.fields}
    ids = {column.name: column.id for column in additions.fields}
    if not len(columns) == len(ids) == len(additions.fields):
        raise ValueError("a field is listed twice")
    for field in additions.nested_fields:
        if field.id in columns or field.parent not in columns:
            raise ValueError(f"{field.name} is listed twice, or before its parent")
        columns[field.id] = field

    # Each rule is compiled here only to refuse a misfit before anything is planned.
    def parse_filters(texts: Iterable[str]) -> list[wire.Filter]:
        filters = [wire.parse(wire.FILTER, text) for text in texts]
        for each in filters:
            _check_references(each, columns)
            for reference in wire.references(each):
                if any(parent.type != "struct" for parent in parents_of(reference.field_id, columns)):
                    raise ValueError(f"a filter tests {reference.name}, which is inside a list or a map")
            compile_filter(each, columns)
        return filters

    def parse_masks(texts: Mapping[str, str]) -> dict[int, wire.ColumnMask]:
        if unknown := texts.keys() - ids.keys():
            raise ValueError(f"there is a mask on {min(unknown)}, which is not a column")
        masks = {ids[name]: wire.parse(wire.MASK, text) for name, text in texts.items()}
        for field_id, mask in masks.items():
            if isinstance(mask, wire.Fields):
                _check_fields(mask, columns[field_id], columns)
            else:
                _check_references(mask, columns)
                compile_mask(mask, columns[field_id], columns)
        return masks

    # The additions hold the exact form of each rule that Paimon's part had to make stricter.
    filters = parse_filters(answer.filter)
    if additions.filter is not None:
        if len(additions.filter) != len(filters):
            raise ValueError("the exact filters are not as many as their stand-ins")
        filters = parse_filters(additions.filter)
    masks = parse_masks(answer.column_masking) | parse_masks(additions.column_masking)

    guarded = masks.keys() | {column.id for column in additions.fields if column.denied}
    for field_id, mask in masks.items():
        for source in wire.references(mask):
            if source.field_id in guarded - {field_id} or isinstance(columns[source.field_id], wire.Nested):
                raise ValueError(f"the mask on {columns[field_id].name} would reveal {source.name}")
    restricted = additions.restricted or bool(filters or guarded)
    return Rules(additions.table_uuid, restricted, columns, filters, masks)


def parents_of(field_id: int, columns: Mapping[int, wire.Column]) -> list[wire.Column]:
    """From the top-level column down. A top-level column has none."""
    field = columns[field_id]
    return (
        [*parents_of(field.parent, columns), columns[field.parent]] if isinstance(field, wire.Nested) else []
    )


def _check_fields(mask: wire.Fields, column: wire.Column, columns: Mapping[int, wire.Column]) -> None:
    if column.type not in ("struct", "list", "map"):
        raise ValueError(f"{column.name} ({column.type}) has no fields to mask")
    if len({each.field_id for each in mask.fields}) < len(mask.fields):
        raise ValueError(f"a field of {column.name} has two masks")
    for each in mask.fields:
        field = columns.get(each.field_id)
        if field is None or column not in parents_of(field.id, columns):
            raise ValueError(f"there is a mask on field {each.field_id}, which is not in {column.name}")
        # A field's mask may read nothing but the field.
        _check_references(each.transform, {field.id: field})
        compile_mask(each.transform, field, columns)


def _check_references(rule: wire.Filter | wire.Mask, columns: Mapping[int, wire.Column]) -> None:
    for reference in wire.references(rule):
        column = columns.get(reference.field_id)
        if column is None or column.name != reference.name:
            raise ValueError(f"a rule reads {reference.name}, which is not field {reference.field_id}")
