"""The nested types of Iceberg, taken apart and put together by field id."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyiceberg.types import ListType, MapType, NestedField, StructType

from holdfast_pyiceberg import wire

NULL = wire.Null(name="NULL")


def children(field: NestedField) -> Sequence[NestedField]:
    kind = field.field_type
    if isinstance(kind, ListType):
        return (kind.element_field,)
    if isinstance(kind, MapType):
        return (kind.key_field, kind.value_field)
    return kind.fields if isinstance(kind, StructType) else ()


def with_children(field: NestedField, inner: Sequence[NestedField]) -> NestedField:
    kind = field.field_type
    if isinstance(kind, ListType):
        (element,) = inner
        kind = ListType(element.field_id, element.field_type, element.required)
    elif isinstance(kind, MapType):
        key, value = inner
        kind = MapType(key.field_id, key.field_type, value.field_id, value.field_type, value.required)
    elif isinstance(kind, StructType):
        kind = StructType(*inner)
    return field.model_copy(update={"field_type": kind})


def merged(scanned: NestedField, current: NestedField) -> NestedField:
    """The fields of an old snapshot in today's types, which rules were fitted to, and those added since."""
    if scanned.field_type.is_primitive and current.field_type.is_primitive:
        return scanned.model_copy(update={"field_type": current.field_type})
    today = {child.field_id: child for child in children(current)}
    inner = [merged(child, today.pop(child.field_id, child)) for child in children(scanned)]
    if isinstance(scanned.field_type, StructType):
        names = {child.name for child in inner}
        for added in today.values():
            name = added.name
            while name in names:
                name += "_"
            names.add(name)
            inner.append(added.model_copy(update={"name": name, "required": False}))
    return with_children(scanned, inner)


def struct_path(field: NestedField, field_id: int) -> list[int] | None:
    """The positions that lead to a field through structs alone."""
    if field.field_id == field_id:
        return []
    for position, child in enumerate(children(field) if isinstance(field.field_type, StructType) else ()):
        if (rest := struct_path(child, field_id)) is not None:
            return [position, *rest]
    return None


def masks_inside(
    field: NestedField, given: Mapping[int, wire.Mask], columns: Mapping[int, wire.Column]
) -> dict[int, wire.Mask]:
    """The masks on what `field` holds. A field that the rules do not list has been dropped, and is NULL."""
    masks: dict[int, wire.Mask] = {}
    for child in children(field):
        listed = columns.get(child.field_id)
        if not isinstance(listed, wire.Nested) or listed.parent != field.field_id:
            masks[child.field_id] = NULL
        elif child.field_id in given:
            masks[child.field_id] = given[child.field_id]
        else:
            masks |= masks_inside(child, given, columns)
        # Masked keys could be NULL or equal, which no map can hold.
        if masks and isinstance(field.field_type, MapType) and child.field_id == field.field_type.key_id:
            return {field.field_id: NULL}
    return masks


def after_masks(
    field: NestedField, masks: Mapping[int, wire.Mask], read: Mapping[int, NestedField]
) -> NestedField:
    """A masked field may be NULL, and otherwise has the type that it was read in."""
    mask = masks.get(field.field_id)
    if mask is None:
        return with_children(field, [after_masks(child, masks, read) for child in children(field)])
    if isinstance(mask, wire.Null):
        return optional(field)
    return field.model_copy(update={"required": False, "field_type": read[field.field_id].field_type})


def optional(field: NestedField) -> NestedField:
    kind = field.field_type
    inner = StructType(*map(optional, kind.fields)) if isinstance(kind, StructType) else kind
    return field.model_copy(update={"required": False, "field_type": inner})
