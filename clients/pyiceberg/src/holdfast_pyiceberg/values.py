"""Rules compute in one Arrow type for each Iceberg type, whatever a file's writer chose."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from uuid import UUID

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.types import NestedField

from holdfast_pyiceberg import wire

Arrays = Mapping[int, pa.Array]
"""The columns of one batch, and the fields that filters test, by field id."""

JSON_TYPES = {
    "boolean": (bool,),
    "int": (int,),
    "long": (int,),
    "float": (int, float),
    "double": (int, float),
}
TEXT_TYPES = ("string", "decimal", "date", "time", "uuid")


@cache
def arrow_type(iceberg_type: str) -> pa.DataType:
    # Arrow has no kernels for its uuid type.
    if iceberg_type == "uuid":
        return pa.binary(16)
    return schema_to_pyarrow(NestedField(1, "value", iceberg_type).field_type)


def plain(array: pa.Array, column: wire.Column) -> pa.Array:
    return array.cast(arrow_type(column.type))


def scalar(value: wire.Value, column: wire.Column) -> pa.Scalar:
    """Raises a ValueError unless the literal is exactly a value of the column's type."""
    accepted = (str,) if column.type.startswith(TEXT_TYPES) else JSON_TYPES.get(column.type, ())
    if type(value) not in accepted:
        raise ValueError(f"{value!r} is not a value of {column.name} ({column.type})")
    target = arrow_type(column.type)
    if not isinstance(value, str):
        return pa.scalar(value, target)
    if column.type == "uuid":
        return pa.scalar(UUID(value).bytes, target)
    if column.type == "time":
        return pa.scalar(f"1970-01-01T{value}").cast(pa.timestamp("us")).cast(target)
    return pa.scalar(value).cast(target)
