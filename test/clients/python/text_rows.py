"""Arrow tables from and to the rows of random-reads.ts, in which every primitive is text or None."""

import uuid
from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa


def spell_time(value):
    return value.isoformat(timespec="microseconds").replace("+00:00", "Z")


def spell_float(value):
    return "NaN" if value != value else repr(value)


def parse_instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


# For each Iceberg type: its Arrow type, how its text is parsed, and how a value is spelled.
TYPES = {
    "string": (pa.string(), str, str),
    "int": (pa.int32(), int, str),
    "long": (pa.int64(), int, str),
    "float": (pa.float32(), float, spell_float),
    "double": (pa.float64(), float, spell_float),
    "decimal(20, 2)": (pa.decimal128(20, 2), Decimal, str),
    "boolean": (pa.bool_(), "true".__eq__, lambda value: str(value).lower()),
    "date": (pa.date32(), date.fromisoformat, str),
    "timestamp": (pa.timestamp("us"), parse_instant, spell_time),
    "timestamptz": (pa.timestamp("us", "UTC"), parse_instant, spell_time),
    "time": (pa.time64("us"), time.fromisoformat, spell_time),
    "uuid": (pa.uuid(), lambda text: uuid.UUID(text).bytes, str),
    "binary": (pa.binary(), bytes.fromhex, bytes.hex),
}
PARSE, SPELL = 1, 2


def arrow_type(kind):
    if isinstance(kind, str):
        return TYPES[kind][0]
    if kind["type"] == "list":
        return pa.list_(arrow_type(kind["element"]))
    if kind["type"] == "map":
        return pa.map_(arrow_type(kind["key"]), arrow_type(kind["value"]))
    return pa.struct(
        pa.field(field["name"], arrow_type(field["type"]), nullable=not field["required"])
        for field in kind["fields"]
    )


def convert(value, kind, step):
    """Applies one of the functions in TYPES to every primitive in the value."""
    if value is None:
        return None
    if isinstance(kind, str):
        return TYPES[kind][step](value)
    if kind["type"] == "list":
        return [convert(item, kind["element"], step) for item in value]
    if kind["type"] == "map":
        return [(convert(key, kind["key"], step), convert(item, kind["value"], step)) for key, item in value]
    return {field["name"]: convert(value[field["name"]], field["type"], step) for field in kind["fields"]}


def to_arrow(rows, columns):
    kind = {"type": "struct", "fields": columns}
    schema = pa.schema(arrow_type(kind))
    parsed = [convert(row, kind, PARSE) for row in rows]
    return pa.table(
        [pa.array([row[field.name] for row in parsed], field.type) for field in schema], schema=schema
    )


def to_rows(table, columns):
    types = {column["name"]: column["type"] for column in columns}
    return [
        {name: convert(value, types[name], SPELL) for name, value in row.items()} for row in table.to_pylist()
    ]
