"""Compare large and complex schemas with an edited copy, and print the CPU time that each comparison takes."""

import argparse
import json
import sys
import time
from collections.abc import Callable

from checks.drift import ToolSnapshot, changes

SIZE = 263_000  # bytes
SECONDS = 1.0  # the most that a schema of that size may take; a larger one may take as many times more


def of(properties: dict, **more: object) -> dict:
    return {"type": "object", "properties": properties} | more


def pointing(n: int, target: object) -> dict:
    return of({f"p{i}": {"$ref": "#/$defs/it"} for i in range(n)}, **{"$defs": {"it": target}})


# Each makes a schema whose size is in proportion to n.
SCHEMAS: dict[str, Callable[[int], dict]] = {
    "references into a long list": lambda n: of(
        {f"p{i}": {"$ref": f"#/$defs/all/anyOf/{i}"} for i in range(n)},
        **{"$defs": {"all": {"anyOf": [{"type": "string"}] * n}}},
    ),
    "references into a list of zeros": lambda n: of(
        {f"p{i}": {"$ref": "#/list/0"} for i in range(n)}, list=[{"type": "string"}] + [0] * (10 * n)
    ),
    "plain properties": lambda n: of({f"p{i}": {"type": "string", "maxLength": i} for i in range(n)}),
    "a union of constants": lambda n: of({"a": {"anyOf": [{"const": i} for i in range(n)]}}),
    "a union of objects": lambda n: of({"a": {"anyOf": [of({"kind": {"const": i}}) for i in range(n)]}}),
    "an intersection of objects": lambda n: {"allOf": [of({f"p{i}": {}}) for i in range(n)]},
    "references to a long enum": lambda n: pointing(n, {"enum": list(range(n))}),
    "references to a long text": lambda n: pointing(n, {"description": "Some words. " * n}),
    "references to a long default": lambda n: pointing(n, {"default": [[i] for i in range(n)]}),
    "references to a wide object": lambda n: pointing(n, of({f"q{i}": {} for i in range(n)})),
    "references to a long union": lambda n: pointing(n, {"anyOf": [{}] * n}),
}


def of_size(make: Callable[[int], dict], size: int) -> str:
    """The JSON of a schema of this kind that has about `size` bytes."""
    n = 1_000
    for _ in range(3):
        n = n * size // len(json.dumps(make(n)))
    return json.dumps(make(n))


def measure(name: str, size: int) -> float:
    text = of_size(SCHEMAS[name], size)
    old = json.loads(text)
    new = json.loads(text) | {"required": ["added"]}
    started = time.process_time()
    found = changes(ToolSnapshot(input_schema=old), ToolSnapshot(input_schema=new))
    seconds = time.process_time() - started
    print(f"{name}, {len(text) / 1000:,.0f} kB: {seconds:.2f} s of CPU, {' and '.join(found)}")
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help=f"multiples of {SIZE:,} bytes")
    options = parser.parse_args()
    slow = [name for scale in options.scales for name in SCHEMAS if measure(name, scale * SIZE) > scale * SECONDS]
    if slow:
        sys.exit(f"Too slow: {', '.join(slow)}")
