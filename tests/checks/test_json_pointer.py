"""A `$ref` is resolved as RFC 6901 says."""

import pytest

from checks.parse.json_pointer import resolve_fragment

SCHEMA = {"anyOf": ["first", "second"], "$defs": {"a/b": "slash", "a~b": "tilde", "a b": "space", "01": "key"}}


@pytest.mark.parametrize(
    "fragment, value",
    [
        ("#", SCHEMA),
        ("#/anyOf/1", "second"),
        ("#/$defs/a~1b", "slash"),
        ("#/$defs/a~0b", "tilde"),
        ("#/$defs/a%20b", "space"),
        ("#/$defs/01", "key"),
        ("#/anyOf/01", None),
        ("#/anyOf/\N{ARABIC-INDIC DIGIT ONE}", None),
        ("#/anyOf/2", None),
        ("#/anyOf/1/more", None),
    ],
)
def test_a_fragment_leads_to_its_value_or_to_none(fragment, value):
    assert resolve_fragment(SCHEMA, fragment) == value
