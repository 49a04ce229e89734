"""A small language for the shapes of messages, in which each field says in which revisions it exists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from checks.util.text import quote


class Mismatch(NamedTuple):
    """How a value departs from its shape, and where."""

    complaint: str
    path: str = ""

    def under(self, step: str) -> "Mismatch":
        return Mismatch(self.complaint, step + self.path)

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')} {self.complaint}".lstrip()


Check = Callable[[Any], Mismatch | None]


class Shape:
    """A description of a JSON value, which compiles to a check for one revision."""

    def compile(self, revision: str) -> Check:
        raise NotImplementedError


@cache
def _compiled(shape: Shape, revision: str) -> Check:
    return shape.compile(revision)


def find_mismatch(value: object, shape: Shape, revision: str) -> Mismatch | None:
    """The first place where a value departs from its shape in that revision."""
    return _compiled(shape, revision)(value)


def _is_not(value: object, what: str) -> Mismatch:
    return Mismatch(f"is {quote(value, 60)}, not {what}")


@dataclass(frozen=True, eq=False)
class Leaf(Shape):
    """A value that one function accepts or refuses."""

    what: str
    accepts: Callable[[Any], object]

    def compile(self, revision: str) -> Check:
        accepts = self.accepts
        return lambda value: None if accepts(value) else _is_not(value, self.what)


def of_type(what: str, kind: type) -> Leaf:
    return Leaf(what, lambda value: isinstance(value, kind))


def one_of(*words: str) -> Leaf:
    return Leaf(" or ".join(map(quote, words)), words.__contains__)


@dataclass(frozen=True, eq=False)
class Each(Shape):
    """An array, or with `keyed` an object, whose members all have one shape."""

    member: Shape
    keyed: bool = False

    def compile(self, revision: str) -> Check:
        check_member = _compiled(self.member, revision)
        kind = dict if self.keyed else list
        what = "an object" if self.keyed else "an array"

        def check(value: Any) -> Mismatch | None:
            if not isinstance(value, kind):
                return _is_not(value, what)
            members = value.items() if isinstance(value, dict) else enumerate(value)
            for key, member in members:
                if mismatch := check_member(member):
                    return mismatch.under(f"[{quote(key, 60)}]")
            return None

        return check


@dataclass(frozen=True, eq=False)
class During(Shape):
    """A field or variant that exists in some revisions. In the others, the field is free and the variant is refused."""

    shape: Shape
    since: str = ""
    until: str | None = None

    def at(self, revision: str) -> Shape | None:
        return self.shape if self.since <= revision <= (self.until or revision) else None


def _in_force(members: Mapping[str, Shape], revision: str) -> dict[str, Shape]:
    shapes = {key: shape.at(revision) if isinstance(shape, During) else shape for key, shape in members.items()}
    return {key: shape for key, shape in shapes.items() if shape}


@dataclass(frozen=True, eq=False)
class Record(Shape):
    """An object. A key that ends in ! is required, and keys that are not named are free."""

    fields: Mapping[str, Shape]

    def compile(self, revision: str) -> Check:
        marked = _in_force(self.fields, revision)
        checks = {key.removesuffix("!"): _compiled(shape, revision) for key, shape in marked.items()}
        required = [key.removesuffix("!") for key in marked if key.endswith("!")]

        def check(value: Any) -> Mismatch | None:
            if not isinstance(value, dict):
                return _is_not(value, "an object")
            for key in required:
                if key not in value:
                    return Mismatch("is missing", f".{key}")
            for key, member in value.items():
                if key in checks and (mismatch := checks[key](member)):
                    return mismatch.under(f".{key}")
            return None

        return check


@dataclass(frozen=True, eq=False)
class Tagged(Shape):
    """One of several records, told apart by the value of one key."""

    tag: str
    variants: Mapping[str, Shape]

    def compile(self, revision: str) -> Check:
        checks = {key: _compiled(shape, revision) for key, shape in _in_force(self.variants, revision).items()}
        check_tag = Record({f"{self.tag}!": one_of(*checks)}).compile(revision)
        return lambda value: check_tag(value) or checks[value[self.tag]](value)


@dataclass(frozen=True, eq=False)
class Either(Shape):
    """One of two shapes. If neither fits, the complaint is that of the one which `prefers_first` picks."""

    first: Shape
    second: Shape
    prefers_first: Callable[[Any], object]

    def compile(self, revision: str) -> Check:
        first = _compiled(self.first, revision)
        second = _compiled(self.second, revision)

        def check(value: Any) -> Mismatch | None:
            likely, other = (first, second) if self.prefers_first(value) else (second, first)
            mismatch = likely(value)
            return mismatch if mismatch and other(value) else None

        return check
