"""Reads files under a plan, a batch at a time: row filter, masks, the user's predicate, projection, limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files, schema_to_pyarrow
from pyiceberg.table import FileScanTask
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import NestedField
from pyiceberg.utils.concurrent import ExecutorFactory

from holdfast_pyiceberg import wire
from holdfast_pyiceberg.filters import compile_filter
from holdfast_pyiceberg.masks import Apply, compile_mask
from holdfast_pyiceberg.plan import ReadPlan, working_name
from holdfast_pyiceberg.rebuild import Rebuild, as_type, compile_rebuild
from holdfast_pyiceberg.sealed import unsealed

Result = TypeVar("Result")
Deletes = dict[str, list[pa.ChunkedArray]]


class Reader:
    def __init__(
        self, plan: ReadPlan, metadata: TableMetadata, io: FileIO, dictionary_columns: Sequence[str] = ()
    ) -> None:
        plan.require_match(metadata)
        rules = plan.rules
        self._plan = plan
        self._io = unsealed(io)
        self._scan = ArrowScan(metadata, self._io, plan.read, plan.pushdown)
        self._filters = [compile_filter(each, rules.columns) for each in rules.filters]
        self._masks = {field.field_id: _compile_column(plan, field) for field in plan.masked.fields}
        self._schema = schema_to_pyarrow(plan.output, include_field_ids=False)
        self._dictionary_columns = dictionary_columns
        held = {field.field_id: field for field in (*plan.read.fields, *plan.masked.fields)}
        self._reshapes = {
            field.field_id: compile_rebuild(held[field.field_id], field, {})
            for field in plan.output.fields
            if field.field_type != held[field.field_id].field_type
        }

    def to_table(self, files: Sequence[FileScanTask], limit: int | None = None) -> pa.Table:
        if limit is None:
            parts = list(chain.from_iterable(self._in_parallel(files, self._project)))
        else:
            parts = list(self._in_turn(files, limit))
        parts = parts or [self._schema.empty_table()]
        return self._encode(pa.concat_tables(parts, promote_options="permissive"))

    def to_batch_reader(
        self, files: Sequence[FileScanTask], limit: int | None = None
    ) -> pa.RecordBatchReader:
        schema = schema_to_pyarrow(self._plan.output)
        parts = (self._encode(part.cast(schema)) for part in self._in_turn(files, limit))
        batches = chain.from_iterable(part.to_batches() for part in parts)
        return pa.RecordBatchReader.from_batches(self._encode(schema.empty_table()).schema, batches)

    def count(self, files: Sequence[FileScanTask]) -> int:
        return sum(map(sum, self._in_parallel(files, len)))

    def _in_parallel(
        self, files: Sequence[FileScanTask], finish: Callable[[pa.Table], Result]
    ) -> Iterable[list[Result]]:
        deletes = _read_all_delete_files(self._io, files)
        executor = ExecutorFactory.get_or_create()
        return executor.map(lambda file: [finish(rows) for rows in self._visible(file, deletes)], files)

    def _in_turn(self, files: Sequence[FileScanTask], limit: int | None) -> Iterator[pa.Table]:
        """One file at a time, and only as it is consumed. PyIceberg's own reader queues the whole table."""
        if limit == 0:
            return
        for file in files:
            for rows in self._visible(file, _read_all_delete_files(self._io, [file])):
                if limit is not None and len(rows) >= limit:
                    yield self._project(rows.slice(0, limit))
                    return
                yield self._project(rows)
                limit = None if limit is None else limit - len(rows)

    def _visible(self, file: FileScanTask, deletes: Deletes) -> Iterator[pa.Table]:
        """The rows that the user gets, masked, still beside the raw columns that only the rules needed."""
        ids = [field.field_id for field in self._plan.read.fields]
        for batch in self._scan._record_batches_from_scan_tasks_and_deletes([file], deletes):
            raw = dict(zip(ids, batch.columns, strict=True))
            if self._filters:
                # Unlike a child array, this is NULL where a parent is.
                tested = raw | {
                    field_id: pc.struct_field(raw[column], path)
                    for field_id, (column, path) in self._plan.tested_fields.items()
                }
                shown = reduce(pc.and_kleene, (test(tested) for test in self._filters))
                if shown.true_count < len(batch):
                    batch = batch.filter(shown)
                    raw = dict(zip(ids, batch.columns, strict=True))
            if len(batch) == 0:
                continue
            masked = {field_id: mask(raw, len(batch)) for field_id, mask in self._masks.items()}
            rows = pa.table({working_name(field_id): array for field_id, array in (raw | masked).items()})
            yield rows if self._plan.residual is None else rows.filter(self._plan.residual)

    def _project(self, rows: pa.Table) -> pa.Table:
        fields, columns = [], []
        for wanted, field in zip(self._plan.output.fields, self._schema, strict=True):
            column = rows[working_name(wanted.field_id)]
            reshape = self._reshapes.get(wanted.field_id)
            columns.append(reshape(column.combine_chunks()) if reshape else column)
            fields.append(field.with_type(columns[-1].type))
        return pa.table(columns, schema=pa.schema(fields))

    def _encode(self, table: pa.Table) -> pa.Table:
        for index, field in enumerate(table.schema):
            is_bytes = field.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
            if is_bytes and field.name in self._dictionary_columns:
                column = table[index].dictionary_encode()
                table = table.set_column(index, field.with_type(column.type), column)
        return table


def _compile_column(plan: ReadPlan, field: NestedField) -> Apply:
    columns, mask = plan.rules.columns, plan.rules.masks[field.field_id]
    if not isinstance(mask, wire.Fields):
        apply = compile_mask(mask, columns[field.field_id], columns)
        arrow_type = schema_to_pyarrow(field.field_type, include_field_ids=False)
        return lambda arrays, rows: as_type(apply(arrays, rows), arrow_type)

    def on_field(field_id: int, inner: wire.Mask) -> Rebuild:
        # A dropped field is not among the columns.
        if isinstance(inner, wire.Null):
            return lambda array: pa.nulls(len(array))
        apply = compile_mask(inner, columns[field_id], columns)
        return lambda array: apply({field_id: array}, len(array))

    masks = {each: on_field(each, inner) for each, inner in plan.field_masks[field.field_id].items()}
    rebuild = compile_rebuild(plan.read.find_field(field.field_id), field, masks)
    return lambda arrays, _: rebuild(arrays[field.field_id])
