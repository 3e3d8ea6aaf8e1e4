"""The answer of `/auth`: Paimon's JSON, with Holdfast's additions. Whatever is not listed here is refused."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal, NoReturn, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, TypeAdapter, model_validator
from pydantic.alias_generators import to_camel

VERSION = 2
"""The newest form of the additions that this package knows. An older server answers with the first."""

Value = bool | int | float | str

# How many literals each function takes. None is one or more.
LITERAL_COUNTS = {
    **dict.fromkeys(["IS_NULL", "IS_NOT_NULL"], 0),
    **dict.fromkeys(["EQUAL", "NOT_EQUAL", "LIKE", "NOT_LIKE"], 1),
    **dict.fromkeys(["LESS_THAN", "LESS_OR_EQUAL", "GREATER_THAN", "GREATER_OR_EQUAL"], 1),
    **dict.fromkeys(["BETWEEN", "NOT_BETWEEN"], 2),
    **dict.fromkeys(["IN", "NOT_IN"], None),
}


class Wire(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", alias_generator=to_camel)


class Reference(Wire):
    field_id: int = Field(alias="index")
    name: str
    type: str | None = None


class Null(Wire):
    name: Literal["NULL"]


class Named(Wire):
    name: Literal["HASH", "REDACT", "FIRST4", "LAST4", "YEAR", "MONTH"]


class Constant(Wire):
    name: Literal["CONSTANT"]
    value: Value


class Copy(Wire):
    name: Literal["FIELD_REF"]
    field_ref: Reference


class Substring(Wire):
    name: Literal["SUBSTRING"]
    inputs: tuple[Reference, int, NonNegativeInt]


class Concat(Wire):
    name: Literal["CONCAT", "CONCAT_WS"]
    inputs: tuple[str | Reference, ...]

    @model_validator(mode="after")
    def _has_parts(self) -> Concat:
        if len(self.inputs) < (2 if self.name == "CONCAT_WS" else 1):
            raise ValueError(f"{self.name} has nothing to join")
        return self


class FieldMask(Wire):
    field_id: int = Field(alias="index")
    transform: Annotated[Null | Named | Constant | Substring | Concat, Field(discriminator="name")]


class Fields(Wire):
    """A nested column that is shown, but for these fields at any depth in it."""

    name: Literal["FIELDS"]
    fields: tuple[FieldMask, ...]


class Condition(Wire):
    kind: Literal["LEAF"]
    transform: Copy
    function: str
    literals: tuple[Value, ...]

    @model_validator(mode="after")
    def _is_known(self) -> Condition:
        if self.function not in LITERAL_COUNTS:
            raise ValueError(f"the function {self.function} is unknown")
        wanted, given = LITERAL_COUNTS[self.function], len(self.literals)
        if given != (max(given, 1) if wanted is None else wanted):
            raise ValueError(f"{self.function} cannot take {given} literals")
        return self


class NoRows(Wire):
    kind: Literal["LEAF"]
    transform: Null
    function: Literal["FALSE"]
    literals: tuple[()]


class Compound(Wire):
    kind: Literal["COMPOUND"]
    function: Literal["AND", "OR"]
    children: tuple[Filter, ...] = Field(min_length=1)


Filter = Condition | NoRows | Compound
Mask = Null | Named | Constant | Copy | Substring | Concat
ColumnMask = Mask | Fields


class Column(Wire):
    id: int
    name: str
    type: str
    denied: bool = False


class Nested(Column):
    """A field inside a column. Its name is its path."""

    parent: int
    denied: Literal[False] = False


class Additions(Wire):
    version: Literal[1, 2]
    table_uuid: UUID
    restricted: bool
    fields: tuple[Column, ...]
    nested_fields: tuple[Nested, ...] = ()
    filter: tuple[str, ...] | None = None
    column_masking: dict[str, str]


class Answer(Wire):
    filter: tuple[str, ...]
    column_masking: dict[str, str]
    holdfast: Additions


ANSWER = TypeAdapter(Answer)
FILTER: TypeAdapter[Filter] = TypeAdapter(Filter)
MASK: TypeAdapter[ColumnMask] = TypeAdapter(Annotated[ColumnMask, Field(discriminator="name")])

Parsed = TypeVar("Parsed")


def parse(shape: TypeAdapter[Parsed], text: str | bytes) -> Parsed:
    """Raises a ValueError, also for what pydantic would let pass: a repeated member, and NaN."""
    json.loads(text, object_pairs_hook=_refuse_repeats, parse_constant=_refuse_constant)
    return shape.validate_json(text)


def references(rule: Filter | ColumnMask) -> list[Reference]:
    match rule:
        case Compound():
            return [reference for child in rule.children for reference in references(child)]
        case Condition():
            return [rule.transform.field_ref]
        case Copy():
            return [rule.field_ref]
        case Substring() | Concat():
            return [part for part in rule.inputs if isinstance(part, Reference)]
        case _:
            return []


def _refuse_repeats(members: list[tuple[str, Any]]) -> None:
    if len(dict(members)) < len(members):
        raise ValueError("an object has a member twice")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
