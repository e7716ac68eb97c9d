"""JSON values, and walks over them."""

import json
from collections.abc import Iterator
from typing import TypeAlias

Json: TypeAlias = "None | bool | int | float | str | list[Json] | dict[str, Json]"


def spell(value: Json) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def unordered(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: unordered(part) for key, part in value.items()}
    return sorted(map(unordered, value), key=spell) if isinstance(value, list) else value


def unpacked(value: Json) -> Json:
    """Opens the JSON inside texts. Providers write a policy's lists in the order of a Go map."""
    if isinstance(value, dict):
        return {key: unpacked(part) for key, part in value.items()}
    if isinstance(value, list):
        return [unpacked(part) for part in value]
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return {"(json)": unordered(unpacked(json.loads(value)))}
        except ValueError:
            pass
    return value


def mismatches(left: Json, right: Json, path: str = "") -> Iterator[str]:
    if isinstance(left, dict) and isinstance(right, dict):
        for key in sorted(left.keys() | right.keys()):
            if key in left and key in right:
                yield from mismatches(left[key], right[key], f"{path}.{key}")
            else:
                sides = (spell(side[key]) if key in side else "absent" for side in (left, right))
                yield f"{path}.{key} is {' against '.join(sides)}"
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, pair in enumerate(zip(left, right)):
            yield from mismatches(*pair, f"{path}[{index}]")
    elif spell(left) != spell(right):
        yield f"{path} is {spell(left)} against {spell(right)}"
