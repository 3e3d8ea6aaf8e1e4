"""Rules on the fields inside columns. Random ones are in test/clients/pyiceberg-reader.test.ts."""

import json
import pickle
from hashlib import sha256

import pyarrow as pa
import pytest
from conftest import order, values
from pyiceberg.exceptions import ForbiddenError
from pyiceberg.expressions import EqualTo, IsNull
from pyiceberg.types import IntegerType, ListType, LongType, MapType, NestedField, StringType, StructType

from holdfast_pyiceberg import InvalidRulesError, StaleRulesError, wire

CITY, ZIP = 6, 7
NULL = {"name": "NULL"}


def addresses(table, *args, **kwargs):
    return values(table.scan(*args, **kwargs).to_arrow(), "address")


def test_every_way_to_read_masks_the_field_alone(orders):
    orders.rule(mask={"substring": [1, 3]}, columns="address.zip")
    orders.rule(filter="address.zip IN ('zip1', 'zip2')")
    table = orders.load()
    expected = [{"city": "city1", "zip": "zip"}, {"city": "city2", "zip": "zip"}]

    assert addresses(table) == expected
    assert values(table.scan().to_arrow_batch_reader().read_all(), "address") == expected
    tasks = pickle.loads(pickle.dumps(table.scan().plan_tasks()))
    parts = [task.to_arrow(table) for task in tasks]
    assert values(pa.concat_tables(parts, promote_options="permissive"), "address") == expected
    assert addresses(table, selected_fields=("id", "address.zip")) == [{"zip": "zip"}] * 2
    assert addresses(table, selected_fields=("id", "address.city")) == [{"city": "city1"}, {"city": "city2"}]
    assert table.scan(selected_fields=("id",)).to_arrow().column_names == ["id"]
    assert table.scan().count() == 2


def test_a_scans_filter_sees_masked_values(orders):
    orders.rule(mask="nullify", columns="address.city")
    table = orders.load()
    assert table.scan("address.city = 'city1'").count() == 0
    assert table.scan(IsNull("address.city")).count() == 5
    assert addresses(table, "address.zip = 'zip2'") == [{"city": None, "zip": "zip2"}]
    assert table.scan().to_arrow_batch_reader().read_all()["address"].type.field("city").nullable


def test_a_denied_field_denies_its_column(orders):
    orders.rule(deny="select", columns="address.zip")
    with pytest.raises(ForbiddenError, match="may not select address"):
        addresses(orders.load(), selected_fields=("id", "address.city"))


def test_rules_hold_under_the_old_names_of_a_field_and_its_column(orders):
    first = orders.raw.current_snapshot().snapshot_id
    before = orders.load()
    orders.rule(tag="pii", columns="address.zip", to=None)
    orders.rule(mask={"constant": "?"}, columnTags="pii")
    orders.rule(filter="address.city = 'city3'")
    orders.raw.update_schema().rename_column("address.zip", "code").commit()
    orders.raw.update_schema().rename_column("address", "home").commit()

    table = orders.load()
    assert values(table.scan().to_arrow(), "home") == [{"city": "city3", "code": "?"}]
    assert addresses(table, snapshot_id=first) == addresses(before) == [{"city": "city3", "zip": "?"}]
    assert table.scan("home.code = 'zip3'", snapshot_id=first).count() == 0
    assert table.scan("home.code = '?'", snapshot_id=first).count() == 1


def test_a_dropped_field_is_null_in_an_old_snapshot_whatever_has_its_name_now(orders):
    first = orders.raw.current_snapshot().snapshot_id
    before = orders.load()
    orders.raw.update_schema().delete_column("address.zip").commit()
    orders.raw.update_schema().rename_column("address", "home").commit()
    orders.raw.update_schema().add_column(("home", "zip"), StringType()).commit()
    orders.rule(mask="hash", columns="address.zip")

    expected = [{"city": f"city{id}", "zip": None} for id in range(1, 6)]
    assert addresses(orders.load(), snapshot_id=first) == addresses(before) == expected
    assert before.scan("address.zip = 'zip1'").count() == 0


def test_a_later_or_promoted_field_is_filtered_and_hashed_as_it_is_today(orders):
    first = orders.raw.current_snapshot().snapshot_id
    oldest = orders.load()
    orders.raw.update_schema().add_column(("address", "floor"), IntegerType()).commit()
    orders.append({**order(6, "fi@example.com", "eu", 1), "address": {"city": "c", "zip": "z", "floor": 4}})
    second = orders.raw.current_snapshot().snapshot_id
    older = orders.load()
    orders.raw.update_schema().update_column("address.floor", LongType()).commit()
    orders.rule(filter="address.floor < 9007199254740993 OR id = 1")
    table = orders.load()
    assert addresses(table, snapshot_id=first) == [{"city": "city1", "zip": "zip1"}]
    assert [each["floor"] for each in addresses(table, snapshot_id=second)] == [None, 4]

    orders.rule(mask="hash", columns="address.floor")
    hashed = int.from_bytes(sha256((4).to_bytes(8, "little")).digest()[:8], "little", signed=True)
    assert addresses(table, snapshot_id=first) == [{"city": "city1", "zip": "zip1"}]
    assert [each["floor"] for each in addresses(table, snapshot_id=second)] == [None, hashed]
    for stale in (oldest, older):
        with pytest.raises(StaleRulesError, match=r"address\.floor"):
            stale.scan().to_arrow()


def test_lists_and_maps_are_masked_by_id_in_an_old_snapshot_and_under_a_limit(orders):
    def pair():
        return StructType(NestedField(1, "secret", StringType()), NestedField(2, "open", StringType()))

    with orders.raw.update_schema() as update:
        update.add_column("items", ListType(3, pair(), element_required=False))
        update.add_column("phones", MapType(3, StringType(), 4, pair(), value_required=False))

    def nested(id, secret):
        item = {"secret": secret, "open": f"o{id}"}
        return {"id": id, "items": [item, None], "phones": [("home", item)]}

    orders.append(*({**order(id, "x", "eu", 1), **nested(id, "raw")} for id in (6, 7, 8)))
    snapshot = orders.raw.current_snapshot().snapshot_id
    orders.rule(mask="redact", columns=["items.secret", "phones.value.secret"])
    orders.raw.update_schema().rename_column("items.secret", "hidden").commit()

    scan = orders.load().scan("id > 6", ("id", "items", "phones"), snapshot_id=snapshot, limit=1)
    assert scan.to_arrow().to_pylist() == [nested(7, "xxx")]
    assert scan.to_arrow_batch_reader().read_all().to_pylist() == [nested(7, "xxx")]
    part = orders.load().scan(EqualTo("id", 8), ("items.element.hidden",)).to_arrow()
    assert part.to_pylist() == [{"items": [{"hidden": "xxx"}, None]}]


def test_a_masked_field_in_a_list_of_lists_does_not_show_in_the_next_field_of_its_name(orders):
    cell = StructType(NestedField(1, "a", StringType()), NestedField(2, "b", StringType()))
    grid = ListType(3, ListType(4, cell, element_required=False), element_required=False)
    orders.raw.update_schema().add_column("grid", grid).commit()
    orders.append({**order(6, "x", "eu", 1), "grid": [[{"a": "raw", "b": "open"}]]})
    orders.raw.update_schema().rename_column("grid.element.element.a", "secret").commit()
    orders.raw.update_schema().rename_column("grid", "cells").commit()
    orders.raw.update_schema().add_column(("cells", "element", "element", "a"), StringType()).commit()
    orders.rule(mask="nullify", columns="cells.element.element.secret")
    assert values(orders.load().scan("id = 6").to_arrow(), "cells") == [
        [[{"secret": None, "b": "open", "a": None}]]
    ]


def test_the_first_form_of_the_answer_is_read_and_is_stricter(orders, monkeypatch):
    monkeypatch.setattr(wire, "VERSION", 1)
    orders.rule(mask="hash", columns="address.zip")
    orders.rule(filter="address.city = 'city1' OR id = 2")
    assert addresses(orders.load()) == [None]


def substring_of(field_id, name):
    return {"name": "SUBSTRING", "inputs": [{"index": field_id, "name": name}, 1, 9]}


def on_fields(*masks):
    return {"name": "FIELDS", "fields": [{"index": index, "transform": mask} for index, mask in masks]}


@pytest.mark.parametrize(
    ("column", "mask"),
    [
        ("address", on_fields((99, NULL))),
        ("address", on_fields((2, NULL))),
        ("address", on_fields((ZIP, NULL), (ZIP, {"name": "HASH"}))),
        ("address", on_fields((ZIP, {"name": "YEAR"}))),
        ("address", on_fields((ZIP, on_fields()))),
        ("address", on_fields((CITY, substring_of(ZIP, "address.zip")))),
        ("email", substring_of(ZIP, "address.zip")),
        ("email", on_fields()),
    ],
)
def test_a_malformed_mask_on_fields_is_refused(orders, column, mask):
    orders.rule(mask="hash", columns="address.zip")
    table = orders.load()

    def edit(response, **_):
        answer = response.json()
        assert [field["id"] for field in answer["holdfast"]["nestedFields"]] == [CITY, ZIP]
        answer["holdfast"]["columnMasking"][column] = json.dumps(mask)
        response._content = json.dumps(answer).encode()

    hooks = table.catalog._session.hooks["response"]
    hooks.append(edit)
    try:
        with pytest.raises(InvalidRulesError, match="nothing is read"):
            table.scan().to_arrow()
    finally:
        hooks.clear()
