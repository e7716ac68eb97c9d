"""The values that a policy reads and sets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Final, Literal, TypeAlias

from wit_world.imports import host


class Absent(Enum):
    """The type of `ABSENT`: there is nothing at the path, not even a null."""

    ABSENT = "(absent)"

    def __bool__(self) -> Literal[False]:
        return False

    def __str__(self) -> str:
        return self.value


ABSENT: Final = Absent.ABSENT


class _Hidden:
    def __eq__(self, other: object) -> bool:
        return False

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return f"({type(self).__name__.lower()})"


class Unknown(_Hidden):
    """Known only after the apply. It equals nothing."""


class Secret(_Hidden):
    """Withheld. It equals nothing. Given to `set`, it stands for the old secret in that place."""


Value: TypeAlias = (
    Absent | None | bool | int | float | Decimal | str | Unknown | Secret | Sequence["Value"] | Mapping[str, "Value"]
)
"""Reads give lists and dicts, an `int` for a whole number and a `Decimal` for any other."""


def is_empty(value: Value) -> bool:
    """Absent, null, or a text, list or map with nothing in it."""
    return len(value) == 0 if isinstance(value, Sequence | Mapping) else value is None or value is ABSENT


def is_visible(value: Value) -> bool:
    """Whether the value holds no unknown and no secret."""
    return not any(isinstance(node, host.Node_Unknown | host.Node_Secret) for node in _nodes(value))


def equal(a: Value, b: Value) -> bool:
    """Whether two values are provably equal. Unlike `==`, it tells `True` from `1`."""
    if a is ABSENT or b is ABSENT:
        return a is b
    json = to_json(a)
    return json is not None and json == to_json(b)


def from_json(text: str) -> Value:
    """Reads JSON with exact numbers. `ABSENT` for anything else, and for a document that repeats a key."""
    return from_wire(host.parse_json(text))


def to_json(value: Value) -> str | None:
    """Compact JSON with sorted keys. None when the value holds an unknown or a secret."""
    return host.print_json(to_wire(value))


def show(value: Value) -> str:
    """The value for a message. It is JSON where there is a JSON form, so a scalar can go into a path."""
    return str(value) if isinstance(value, Absent | _Hidden) else to_json(value) or "(partly hidden)"


def from_wire(nodes: list[host.Node] | None) -> Value:
    return ABSENT if nodes is None else _read(iter(nodes))


def _read(nodes: Iterator[host.Node]) -> Value:
    match next(nodes):
        case host.Node_Text(scalar) | host.Node_Boolean(scalar):
            return scalar
        case host.Node_Number(digits):
            return int(digits) if digits.lstrip("-").isdigit() else Decimal(digits)
        case host.Node_Items(count):
            return [_read(nodes) for _ in range(count)]
        case host.Node_Entries(count):
            return {str(_read(nodes)): _read(nodes) for _ in range(count)}
        case host.Node_Unknown():
            return Unknown()
        case host.Node_Secret():
            return Secret()
        case host.Node_Null():
            return None


def to_wire(value: Value) -> list[host.Node]:
    return list(_nodes(value))


def _nodes(value: Value) -> Iterator[host.Node]:
    match value:
        case None | Absent():
            yield host.Node_Null()
        case bool():
            yield host.Node_Boolean(value)
        case str():
            yield host.Node_Text(text(value))
        case int() | float() | Decimal() if Decimal(value).is_finite():
            yield host.Node_Number(str(value))
        case Unknown():
            yield host.Node_Unknown()
        case Secret():
            yield host.Node_Secret()
        case list() | tuple():
            yield host.Node_Items(len(value))
            for item in value:
                yield from _nodes(item)
        case Mapping():
            yield host.Node_Entries(len(value))
            for key in sorted(value):
                yield host.Node_Text(text(key))
                yield from _nodes(value[key])
        case _:
            raise TypeError(f"{value!r} is no JSON value")


def text(value: object) -> str:
    """Checks an argument. The bindings would trap on a wrong one, without a message or a line."""
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {type(value).__name__}")
    value.encode()  # A lone surrogate raises here.
    return value
