"""Builds a nested Arrow array again, field by field. Arrow's own cast pairs fields by name, not by id."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.types import NestedField

from holdfast_pyiceberg.shapes import children

Rebuild = Callable[[pa.Array], pa.Array]


def compile_rebuild(source: NestedField, target: NestedField, masks: Mapping[int, Rebuild]) -> Rebuild:
    """From an array of `source` to one of `target`, which has some of its fields, with `masks` by id."""
    wanted = schema_to_pyarrow(target.field_type, include_field_ids=False)
    if mask := masks.get(target.field_id):
        return lambda array: as_type(mask(array), wanted)
    if target.field_type.is_primitive:
        is_same = source.field_type == target.field_type
        return lambda array: array if is_same else as_type(array, wanted)

    sources = {child.field_id: (position, child) for position, child in enumerate(children(source))}
    steps = [
        (sources[child.field_id][0], compile_rebuild(sources[child.field_id][1], child, masks))
        for child in children(target)
    ]

    def rebuild(array: pa.Array) -> pa.Array:
        parts = _parts(array)
        return _assemble(array, [step(parts[position]) for position, step in steps], wanted)

    return rebuild


def as_type(array: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    # Arrow cannot cast NULL to every nested type.
    return pa.nulls(len(array), arrow_type) if array.null_count == len(array) else array.cast(arrow_type)


def _parts(array: pa.Array) -> list[pa.Array]:
    if pa.types.is_struct(array.type):
        return [array.field(position) for position in range(array.type.num_fields)]
    return _parts(array.values) if pa.types.is_map(array.type) else [array.values]


def _assemble(array: pa.Array, parts: list[pa.Array], wanted: pa.DataType) -> pa.Array:
    """An array with the NULLs and lengths of `array`, the names of `wanted`, and `parts` inside."""
    if pa.types.is_struct(wanted):
        fields = [field.with_type(part.type) for field, part in zip(wanted, parts, strict=True)]
        return pa.StructArray.from_arrays(parts, fields=fields, mask=array.is_null())
    if pa.types.is_map(wanted):
        fields = [wanted.key_field.with_type(parts[0].type), wanted.item_field.with_type(parts[1].type)]
        kind, values = pa.map_(*fields), pa.StructArray.from_arrays(parts, fields=fields)
    else:
        (values,) = parts
        list_of = pa.large_list if pa.types.is_large_list(array.type) else pa.list_
        kind = list_of(wanted.value_field.with_type(values.type))
    return pa.Array.from_buffers(
        kind, len(array), array.buffers()[:2], offset=array.offset, children=[values]
    )
