"""Reads a state file."""

import base64
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from processes import CannotCompare
from values import Json, spell, unpacked


@dataclass(frozen=True)
class Instance:
    # `data.TYPE` for a data source, and `output.NAME` for an output.
    kind: str
    dependencies: list[str]
    values: dict[str, Json]

    def is_managed(self) -> bool:
        return "." not in self.kind


State = dict[str, Instance]


def block_of(address: str) -> str:
    """An address without its keys, as the state's dependencies are."""
    return re.sub(r'\[(\d+|"(\\.|[^"\\])*")\]| \(deposed\)', "", address)


def private_data(encoded: str) -> Json:
    """The provider's part of it, without diffwarden's note."""
    try:
        data: Json = json.loads(base64.b64decode(encoded) or b"null")
    except ValueError:
        return encoded
    if isinstance(data, dict):
        data.pop("diffwarden", None)
    return data or None


def read_state(file: Path) -> State:
    stored = json.loads(file.exists() and file.read_text() or "{}")
    state = {
        f"output.{name}": Instance(f"output.{name}", [], {"value": unpacked(output["value"])})
        for name, output in stored.get("outputs", {}).items()
    }
    for resource in stored.get("resources", []):
        kind = "data." * (resource["mode"] == "data") + resource["type"]
        block = ".".join(filter(None, [resource.get("module"), kind, resource["name"]]))
        for values in resource["instances"]:
            key = f"[{spell(values.pop('index_key'))}]" if "index_key" in values else ""
            address = block + key + " (deposed)" * bool(values.pop("deposed", None))
            values["private"] = private_data(values.get("private", ""))
            values["sensitive_attributes"] = sorted(map(spell, values.get("sensitive_attributes", [])))
            values["attributes"] = unpacked(values.get("attributes"))
            state[address] = Instance(kind, values.get("dependencies", []), values)
    return state


def choose_replacement(state: State) -> str:
    """An object that others depend on, but few, so that the replacement spreads and is still quick."""
    managed = {address: instance for address, instance in state.items() if instance.is_managed()}
    if not managed:
        raise CannotCompare("the module creates nothing")
    dependents = Counter(block for instance in managed.values() for block in instance.dependencies)

    def rank(address: str) -> tuple[bool, int, str]:
        count = dependents[block_of(address)]
        return count == 0, count, address

    return min(managed, key=rank)
