"""A reader that does not understand its rules, or its PyIceberg, reads nothing."""

import json
import os
import subprocess
import sys

import pytest
from conftest import READER, URL, connect
from pyiceberg.exceptions import ForbiddenError

from holdfast_pyiceberg import InvalidRulesError, RestrictedError

EMAIL = {"index": 2, "name": "email", "type": "STRING"}
AMOUNT = {"index": 4, "name": "amount", "type": "INT"}


def leaf(function, literals, reference=AMOUNT, **more):
    transform = {"name": "FIELD_REF", "fieldRef": reference}
    return {"kind": "LEAF", "transform": transform, "function": function, "literals": literals, **more}


def text(rule):
    return rule if isinstance(rule, str) else json.dumps(rule)


@pytest.fixture
def read_with(guarded):
    """Scans after `change` has edited the server's real answer, or returned a body to replace it."""
    hooks = guarded.catalog._session.hooks["response"]

    def read(change):
        def edit(response, **_):
            answer = response.json()
            response._content = text(change(answer) or answer).encode()

        hooks.append(edit)
        return guarded.scan().to_arrow()

    yield read
    hooks.clear()


def test_a_sound_edit_is_applied(read_with):
    assert read_with(lambda answer: answer["filter"].append(text(leaf("EQUAL", [10]))))["id"].to_pylist() == [
        1
    ]


@pytest.mark.parametrize(
    "rule",
    [
        "",
        "null",
        "{",
        text(leaf("EQUAL", [10])).replace('"literals"', '"literals": [30], "literals"'),
        {"kind": "COMPOUND", "function": "AND", "children": []},
        {"kind": "COMPOUND", "function": "XOR", "children": [leaf("EQUAL", [10])]},
        leaf("SOUNDS_LIKE", [10]),
        leaf("EQUAL", []),
        leaf("IN", []),
        leaf("IS_NULL", [10]),
        leaf("EQUAL", [None]),
        leaf("EQUAL", ["10"]),
        leaf("EQUAL", [True]),
        leaf("EQUAL", [10.5]),
        leaf("EQUAL", [2**40]),
        leaf("EQUAL", [float("nan")]),
        leaf("LIKE", [10]),
        leaf("LIKE", ["a\\"], EMAIL),
        leaf("EQUAL", [10], negated=True),
        leaf("EQUAL", [10], {**AMOUNT, "index": 1}),
        leaf("EQUAL", [10], {**AMOUNT, "index": 99}),
    ],
)
def test_a_malformed_or_unknown_filter_is_refused(read_with, rule):
    with pytest.raises(InvalidRulesError, match="nothing is read"):
        read_with(lambda answer: answer["filter"].append(text(rule)))


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        ("email", ""),
        ("email", "null"),
        ("email", {"name": "ROT13"}),
        ("email", {"name": "YEAR"}),
        ("email", {"name": "CONCAT_WS", "inputs": ["-"]}),
        ("email", {"name": "SUBSTRING", "inputs": [EMAIL, 1, -1]}),
        ("email", {"name": "FIELD_REF", "fieldRef": AMOUNT}),
        ("amount", {"name": "CONCAT", "inputs": ["x"]}),
        ("amount", {"name": "CONSTANT", "value": "x"}),
        ("region", {"name": "FIELD_REF", "fieldRef": EMAIL}),
        ("EMAIL", {"name": "NULL"}),
        ("address.zip", {"name": "NULL"}),
    ],
)
@pytest.mark.parametrize("part", [lambda answer: answer, lambda answer: answer["holdfast"]])
def test_a_malformed_or_unknown_mask_is_refused(read_with, part, column, rule):
    with pytest.raises(InvalidRulesError):
        read_with(lambda answer: part(answer)["columnMasking"].update({column: text(rule)}))


@pytest.mark.parametrize(
    "change",
    [
        lambda _: "{}",
        lambda _: "<html>",
        lambda answer: answer["holdfast"].update(version=3),
        lambda answer: answer["holdfast"].update(cellMasks={}),
        lambda answer: answer["holdfast"].update(filter=[]),
        lambda answer: answer["holdfast"]["fields"].append(answer["holdfast"]["fields"][0]),
    ],
)
def test_a_malformed_or_unknown_answer_is_refused(read_with, change):
    with pytest.raises(InvalidRulesError):
        read_with(change)


def test_rules_count_even_if_the_answer_calls_the_user_unrestricted(read_with):
    assert len(read_with(lambda answer: answer["holdfast"].update(restricted=False))) == 3


def test_a_column_is_denied_by_its_id_too(read_with):
    with pytest.raises(RestrictedError, match="amount is denied"):
        read_with(lambda answer: answer["holdfast"]["fields"][3].update(denied=True))


def python(code, **environment):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("version", ["0.11.1", "0.13.0", "0.120.0"])
def test_an_unsupported_pyiceberg_is_refused(version):
    result = python(f"import pyiceberg; pyiceberg.__version__ = '{version}'; import holdfast_pyiceberg")
    assert f"supports PyIceberg 0.12.x, and cannot promise to apply rules in {version}" in result.stderr


def test_stock_pyiceberg_is_refused_a_restricted_table(guarded):
    with pytest.raises(ForbiddenError, match="py-catalog-impl"):
        connect("reports").load_table(guarded.name())


def test_settings_come_from_the_environment_too(guarded):
    code = f"""
from pyiceberg.catalog import load_catalog
print(load_catalog("lake", **{READER}).load_table({guarded.name()}).scan().count())"""
    result = python(
        code, PYICEBERG_CATALOG__LAKE__URI=URL, PYICEBERG_CATALOG__LAKE__CREDENTIAL="reports:reports-secret"
    )
    assert result.stdout == "3\n", result.stderr
