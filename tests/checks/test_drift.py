"""Each edit to a tool, and the classes that it must get."""

import json
import random

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checks.drift import ToolSnapshot, changes
from tests.support.schemas import INTEGER, NULL, STRING, of

CLOSED = {"additionalProperties": False}


def tree(leaf):
    return of(root={"$ref": "#/$defs/n"}) | {"$defs": {"n": of(leaf=leaf, child={"$ref": "#/$defs/n"})}}


def classes(old, new, part="input_schema"):
    return " ".join(sorted(changes(ToolSnapshot(**{part: old}), ToolSnapshot(**{part: new}))))


# Each accepts less than the one before it.
NARROWINGS = [
    ({}, STRING),
    ({"type": "number"}, INTEGER),
    ({"type": ["string", "null"]}, STRING),
    ({"anyOf": [STRING, NULL]}, STRING),
    (STRING | {"nullable": True}, STRING),
    (STRING, {"enum": ["a"]}),
    ({"enum": ["a", "b"]}, {"const": "a"}),
    ({"enum": [1, True]}, {"enum": [1]}),
    ({"type": "boolean"}, {"const": True}),
    (INTEGER, INTEGER | {"maximum": 5}),
    (INTEGER | {"minimum": 0}, INTEGER | {"minimum": 1}),
    ({"type": "number", "minimum": 0}, {"type": "number", "exclusiveMinimum": 0}),
    ({"type": "number", "maximum": 1}, {"type": "number", "maximum": 1, "exclusiveMaximum": True}),
    (INTEGER | {"multipleOf": 2}, INTEGER | {"multipleOf": 4}),
    (STRING | {"maxLength": 9}, STRING | {"maxLength": 8}),
    (STRING, STRING | {"pattern": "^a"}),
    (STRING, STRING | {"format": "uri"}),
    ({"type": "array"}, {"type": "array", "minItems": 1}),
    ({"type": "array"}, {"type": "array", "items": STRING}),
    ({"type": "array", "uniqueItems": False}, {"type": "array", "uniqueItems": True}),
    (of(a=STRING), of(a=STRING) | {"required": ["a"]}),
    (of(a=STRING), of(a=STRING) | CLOSED),
    (of(a=STRING, b=STRING) | CLOSED, of(a=STRING) | CLOSED),
    (of(), of() | {"additionalProperties": STRING}),
    (of(a=of(b={})), of(a=of(b=STRING))),
    (of(a=STRING), {"allOf": [of(a=STRING), of(a={"minLength": 1})]}),
    ({"oneOf": [of(kind={"const": "a"}), of(kind={"const": "b"})]}, of(kind={"const": "b"})),
    (True, False),
]
SAME = [
    ({"type": ["string", "null"]}, {"anyOf": [NULL, STRING]}),
    ({"enum": ["a", "b"]}, {"oneOf": [{"const": "b"}, {"const": "a"}], "type": "string"}),
    (INTEGER | {"minimum": 1.0}, INTEGER | {"exclusiveMinimum": 0}),
    (STRING, STRING | {"minLength": 0}),
    (of(), of() | {"additionalProperties": True, "required": []}),
    (of(a=STRING, b=STRING) | {"required": ["a", "b"]}, {"required": ["b", "a"]} | of(b=STRING, a=STRING)),
    ({"default": ["a", "b"]}, {"default": ["b", "a"]}),
    (STRING | {"examples": ["a", "b"]}, STRING | {"examples": ["b", "a"]}),
]


@pytest.mark.parametrize("wide, narrow", NARROWINGS)
def test_accepting_less_breaks_and_accepting_more_adds(wide, narrow):
    assert classes(of(x=wide), of(x=narrow)) == "breaking"
    assert classes(of(x=narrow), of(x=wide)) == "additive"


@pytest.mark.parametrize("one, other", SAME)
def test_another_spelling_is_no_change(one, other):
    assert classes(of(x=one), of(x=other)) == classes(of(x=other), of(x=one)) == ""


@pytest.mark.parametrize(
    "old, new, expected",
    [
        (of(), of(a=STRING | {"description": "New."}), "additive"),
        (of(), of(a=STRING) | {"required": ["a"]}, "breaking"),
        (of(a=STRING), of(), "breaking"),  # the call is still valid, but no model can make it
        (of(a=STRING), of(b=STRING), "breaking"),  # a rename
        (of(a=STRING), of(b=INTEGER), "additive breaking"),
        (of(a=STRING) | {"required": ["a"]}, of(a=STRING), "additive"),
        (of(a=STRING), of(a=STRING | {"deprecated": True}), "unclassified"),
        (of(a=STRING), of(a=INTEGER), "breaking"),
        (of(a=STRING), of(a=INTEGER, b=STRING), "additive breaking"),
        (of(a=STRING | {"default": "x"}), of(a=STRING | {"default": "y"}), "unclassified"),
        (of(a=STRING | {"description": "One."}), of(a=STRING | {"description": "Two."}), "wording"),
        (of(a={"description": "Up to 9."}), of(a={"description": "Up to 1,000."}), "digits_only"),
        (of(description=STRING), of(description=INTEGER), "breaking"),
        (tree(STRING), tree(INTEGER), "breaking"),
        (of(a=STRING), of(a={"$ref": "#/definitions/a~1b"}) | {"definitions": {"a/b": STRING}}, ""),
        (of(a={"$ref": "https://x.example/1"}), of(a={"$ref": "https://x.example/2"}), "breaking"),
        (None, of(), ""),
        ({"$defs": {"unused": {"description": "One."}}}, {"$defs": {"unused": {"description": "Two."}}}, "wording"),
        (of(a={"prefixItems": [STRING, NULL]}), of(a={"prefixItems": [NULL, STRING]}), "breaking"),
        (of(a={"anyOf": [of(), of()]}), of(a={"anyOf": [of(), of()]}, b={}) | {"required": ["b"]}, "breaking"),
    ],
)
def test_an_edit_to_an_input_schema_gets_its_classes(old, new, expected):
    assert classes(old, new) == expected


@pytest.mark.parametrize(
    "old, new, expected",
    [
        (of(a=STRING), of(), "breaking"),
        (of(a={"type": "array", "items": of(b=STRING)}), of(a={"type": "array", "items": of()}), "breaking"),
        (of(a=STRING), None, "breaking"),
        (of(a=STRING), of(a=INTEGER), "breaking"),
        (of(a=STRING) | {"required": ["a"]}, of(a=STRING), "breaking"),
        (of(a=STRING), of(a=STRING, b=STRING) | {"required": ["b"]} | CLOSED, "additive"),
        (None, of(a=STRING), "additive"),
    ],
)
def test_an_edit_to_an_output_schema_gets_its_classes(old, new, expected):
    assert classes(old, new, "output_schema") == expected


def test_an_edit_to_a_text_or_an_annotation_gets_its_class():
    assert classes("Lists 12 notes.", "Lists 3.5 notes.", "description") == "digits_only"
    assert classes("Lists 12 notes.", "Lists 13 files.", "description") == "wording"
    assert classes(None, "Notes", "title") == "wording"
    assert classes({"readOnlyHint": True}, {"readOnlyHint": False}, "annotations") == "annotations"
    assert classes({"title": None}, None, "annotations") == ""


def test_references_that_loop_or_multiply_are_unclassified():
    doubling = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)}
    for knot in (of(a={"$ref": "#/$defs/0"}) | {"$defs": doubling}, of(a={"$ref": "#/properties/a"})):
        assert classes(knot, knot | {"required": ["a"]}) == "unclassified"
        assert classes(knot, dict(reversed(knot.items()))) == ""


def random_schema(rng, depth=0):
    kinds = ["string", "integer", "number", "enum"]
    if depth < 2:
        kinds += ["object", "array", "union"]
    kind = rng.choice(kinds)
    if kind == "enum":
        return {"enum": rng.sample(["", "ab", 1, 2.5, None], rng.randint(1, 3))}
    if kind == "union":
        return {"anyOf": [random_schema(rng, depth + 1) for _ in range(2)]}
    options = {"maxLength": rng.randint(0, 2), "minimum": rng.randint(0, 2), "exclusiveMaximum": rng.randint(1, 3)}
    if kind == "array":
        options = {"items": random_schema(rng, depth + 1), "minItems": 1}
    if kind == "object":
        return of(a=random_schema(rng, depth + 1)) | rng.choice([{}, {"required": ["a"]}, CLOSED])
    return {"type": kind} | {key: value for key, value in options.items() if rng.random() < 0.4}


def test_between_random_schemas_a_value_that_is_no_longer_valid_makes_a_break():
    rng = random.Random(1)
    plain = ["", "ab", "abc", 0, 1, 2, 2.5, 3, None, [], {}]
    values = [*plain, *([value] for value in plain), *({"a": value} for value in plain), {"b": 1}]
    schemas = [random_schema(rng) for _ in range(45)]
    accepted = [{n for n, v in enumerate(values) if jsonschema.Draft202012Validator(s).is_valid(v)} for s in schemas]
    pairs = [
        (old, new)
        for old, a in zip(schemas, accepted, strict=True)
        for new, b in zip(schemas, accepted, strict=True)
        if a - b
    ]
    assert len(pairs) > 1000
    assert [(old, new) for old, new in pairs if "breaking" not in classes(of(x=old), of(x=new))] == []


KEYS = "type enum const properties required items anyOf allOf $ref minimum multipleOf additionalProperties examples a"
JUNK = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 1e308, 10**400, "", "#", "#/a", "string", "integer", "object", "array"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(JUNK, JUNK)
def test_any_json_can_be_compared_and_equals_itself(one, other):
    classes(of(x=one), of(x=other))
    reordered = json.loads(json.dumps(of(x=one), sort_keys=True))
    assert classes(of(x=one), reordered) == ""
