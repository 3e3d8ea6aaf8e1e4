"""Fits a user's rules to one query. The result is all that a process needs to read a file for that user."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyarrow.compute as pc
from pyiceberg.expressions import AlwaysTrue, And, BooleanExpression
from pyiceberg.expressions.visitors import translate_column_names
from pyiceberg.io.pyarrow import expression_to_pyarrow
from pyiceberg.schema import Schema, index_by_id
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import NestedField

from holdfast_pyiceberg import wire
from holdfast_pyiceberg.errors import RestrictedError, StaleRulesError
from holdfast_pyiceberg.masks import inputs_of
from holdfast_pyiceberg.pushdown import is_plain_name, pruning
from holdfast_pyiceberg.query import Query
from holdfast_pyiceberg.rules import Rules, parents_of
from holdfast_pyiceberg.shapes import after_masks, masks_inside, merged, optional, struct_path


@dataclass(frozen=True)
class ReadPlan:
    rules: Rules
    authorized: Schema
    """The columns that the plan involves, as the table had them when it was made."""
    pushdown: BooleanExpression
    """The row filter, and the user's conjuncts on unmasked columns."""
    read: Schema
    """What to take from the files, named by `working_name`."""
    tested_fields: Mapping[int, tuple[int, list[int]]]
    """Where each nested field of the row filter is in that: its column, and the positions below it."""
    field_masks: Mapping[int, Mapping[int, wire.Mask]]
    """For each column that has masks on fields: those in what is read of it."""
    masked: Schema
    """What masks add to `read` or replace in it, under the same names."""
    residual: pc.Expression | None
    """The user's other conjuncts, for the masked rows."""
    output: Schema

    def require_match(self, metadata: TableMetadata) -> None:
        if metadata.table_uuid != self.rules.table_uuid:
            raise StaleRulesError(
                f"The task was planned for table {self.rules.table_uuid}, not {metadata.table_uuid}."
            )
        now = _by_id(metadata.schema())
        for field in self.authorized.fields:
            found = now.get(field.field_id)
            if found is None or (found.name, found.field_type) != (field.name, field.field_type):
                raise StaleRulesError(
                    f"Column {field.name} (field {field.field_id}) is not as it was when the task was "
                    "planned. Plan the scan again."
                )


def working_name(field_id: int) -> str:
    """Unique even when columns come from two schemas, and free of dots."""
    return f"field_{field_id}"


def plan_read(query: Query, rules: Rules) -> ReadPlan:
    current, scanned, projected = _by_id(query.current), _by_id(query.scanned), _by_id(query.projection)

    def whole(field_id: int) -> NestedField:
        """Rules were fitted to today's types. A nested column keeps the shape that the output is cut from."""
        field = current[field_id]
        return field if field.field_type.is_primitive else merged(scanned.get(field_id, field), field)

    masks = {field_id: rules.masks[field_id] for field_id in query.field_ids & rules.masks.keys()}
    on_columns = {field_id: mask for field_id, mask in masks.items() if not isinstance(mask, wire.Fields)}
    on_fields = {field_id: mask for field_id, mask in masks.items() if isinstance(mask, wire.Fields)}
    filtered = {reference.field_id for each in rules.filters for reference in wire.references(each)}
    roots = {each: parents[0].id for each in filtered if (parents := parents_of(each, rules.columns))}
    inputs = {roots.get(each, each) for each in filtered}.union(
        on_fields, *(inputs_of(mask, field_id) for field_id, mask in on_columns.items())
    )
    if rules.restricted:
        _require_permitted([projected.get(each) or current[each] for each in query.field_ids], rules)
        _require_same_types(inputs | _valued(on_columns), current, rules)
        _require_same_types(roots, index_by_id(query.current), rules)

    inner = index_by_id(Schema(*map(whole, on_fields)))
    field_masks = {
        field_id: masks_inside(
            whole(field_id), {each.field_id: each.transform for each in mask.fields}, rules.columns
        )
        for field_id, mask in on_fields.items()
    }
    for each in field_masks.values():
        _require_same_types(_valued(each), inner, rules)

    late = {
        field_id for field_id, field in current.items() if field_id in masks or not is_plain_name(field.name)
    }
    pushed = [each for each in query.conjuncts if not each.field_ids & late]
    residual = [each for each in query.conjuncts if each.field_ids & late]
    tested = set[int]().union(*(each.field_ids for each in residual))

    def shown(field: NestedField) -> NestedField:
        if field.field_id in field_masks:
            return after_masks(field, field_masks[field.field_id], inner)
        mask = masks.get(field.field_id)
        if mask is None or isinstance(mask, wire.Null):
            return field if mask is None else optional(field)
        return optional(field.model_copy(update={"field_type": current[field.field_id].field_type}))

    read = {field_id: field for field_id, field in projected.items() if field_id not in masks}
    read |= {field_id: whole(field_id) for field_id in inputs | (tested - masks.keys())}
    # A batch without columns would lose its number of rows.
    read = read or _by_id(Schema(query.current.fields[0]))
    masked = {
        field_id: whole(field_id) if field_id in tested else shown(projected[field_id]) for field_id in masks
    }
    masked |= {field_id: shown(whole(field_id)) for field_id in field_masks}
    involved = query.field_ids | read.keys()
    return ReadPlan(
        rules=rules,
        authorized=Schema(*(field for field_id, field in current.items() if field_id in involved)),
        pushdown=_all(
            [pruning(each, rules.columns, query.current) for each in rules.filters]
            # Exact names, so that nothing is bound again without regard to case.
            + [translate_column_names(each.bound, query.current) for each in pushed]
        ),
        read=_working(read),
        tested_fields={each: (root, _path_to(each, read[root], rules)) for each, root in roots.items()},
        field_masks=field_masks,
        masked=_working({field_id: optional(field) for field_id, field in masked.items()}),
        residual=expression_to_pyarrow(_all([each.bound for each in residual]), _working(read | masked))
        if residual
        else None,
        output=Schema(*map(shown, query.projection.fields)),
    )


def _valued(masks: Mapping[int, wire.Mask]) -> set[int]:
    return {field_id for field_id, mask in masks.items() if not isinstance(mask, wire.Null)}


def _path_to(field_id: int, column: NestedField, rules: Rules) -> list[int]:
    path = struct_path(column, field_id)
    if path is None:
        raise StaleRulesError(
            f"A rule needs {rules.columns[field_id].name} (field {field_id}), which is not in column "
            f"{column.name} as it is read. Refresh the table, or read a later snapshot."
        )
    return path


def _require_permitted(fields: Iterable[NestedField], rules: Rules) -> None:
    for field in fields:
        column = rules.columns.get(field.field_id)
        if column is None or isinstance(column, wire.Nested):
            raise StaleRulesError(
                f"The rules do not cover column {field.name} (field {field.field_id}), which the table no "
                "longer has. Select only the other columns, or refresh the table."
            )
        if column.denied:
            raise RestrictedError(f"Column {field.name} is denied. Select only the other columns.")


def _require_same_types(field_ids: Iterable[int], current: Mapping[int, NestedField], rules: Rules) -> None:
    for field_id in field_ids:
        column, field = rules.columns[field_id], current.get(field_id)
        loaded = str(field.field_type).partition("<")[0] if field else ""
        if loaded.replace(" ", "") != column.type.replace(" ", ""):
            raise StaleRulesError(
                f"A rule needs column {column.name} (field {field_id}, {column.type}), which has changed "
                "since the table was loaded. Refresh the table."
            )


def _by_id(schema: Schema) -> dict[int, NestedField]:
    return {field.field_id: field for field in schema.fields}


def _working(fields: Mapping[int, NestedField]) -> Schema:
    return Schema(
        *(field.model_copy(update={"name": working_name(field.field_id)}) for field in fields.values())
    )


def _all(expressions: Iterable[BooleanExpression]) -> BooleanExpression:
    return And(AlwaysTrue(), AlwaysTrue(), *expressions)
