"""Draws conditions, spells them in CEL and in Rego, and works out what they say without asking diffwarden."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from world import at


class Truth(IntEnum):
    NO = 0
    # It reads the old object of a create.
    NO_SUCH_SIDE = 1
    CANNOT_TELL = 2
    YES = 3


@dataclass(frozen=True)
class Test:
    """A comparison on one attribute. `holds` gets that attribute of the old and of the new object."""

    path: str
    cel: str
    # None for a test that reads the old object.
    rego: str | None
    holds: Callable

    def truth(self, old, new, hidden):
        if self.path.split(".")[0] in hidden:
            return Truth.CANNOT_TELL
        if self.rego is None and old is None:
            return Truth.NO_SUCH_SIDE
        return Truth.YES if self.holds(at(old, self.path), at(new, self.path)) else Truth.NO


def draw_test(random, block, reads_old):
    size, zone, letter = random.randint(2, 9), random.choice("abc"), random.choice("abc")
    start = random.choice(["id-", "id-", "other-"])
    tests = [
        Test("size", f"after.size > {size}", f"after.size > {size}", lambda _, new: new > size),
        Test("zone", f"after.zone == '{zone}'", f'after.zone == "{zone}"', lambda _, new: new == zone),
        Test("tags.env", "after.tags.env == 'prod'", 'after.tags.env == "prod"', lambda _, new: new == "prod"),
        Test("tags.owner", "has(after.tags.owner)", "is_string(after.tags.owner)", lambda _, new: new is not None),
    ]
    if reads_old:
        tests.append(Test("size", "after.size < before.size", None, lambda old, new: new < old))
        tests.append(Test("zone", "after.zone != before.zone", None, lambda old, new: new != old))
    if block.values.get("secret"):
        cel = f"has(after.secret) && after.secret.endsWith('{letter}')"
        rego = f'endswith(after.secret, "{letter}")'
        tests += [Test("secret", cel, rego, lambda _, new: bool(new) and new.endswith(letter))] * 2
    for name in (name for name in ["link", "parent"] if block.values.get(name)):
        cel = f"has(after.{name}) && string(after.{name}).startsWith('{start}')"
        rego = f'startswith(after.{name}, "{start}")'
        tests += [Test(name, cel, rego, lambda _, new: str(new).startswith(start))] * 8
    return random.choice(tests)


@dataclass
class Condition:
    """It holds if all the tests of any clause do."""

    clauses: list

    def cel(self):
        return " || ".join(" && ".join(test.cel for test in clause) for clause in self.clauses)

    def reads(self):
        return {test.path.split(".")[0] for clause in self.clauses for test in clause}

    def truth(self, old, new, hidden=()):
        """What can be said of two real objects by someone who cannot see the `hidden` attributes."""

        def of_clause(clause):
            truths = [test.truth(old, new, hidden) for test in clause]
            is_in_doubt = Truth.CANNOT_TELL in truths and Truth.NO not in truths
            return Truth.CANNOT_TELL if is_in_doubt else min(truths)

        return max(map(of_clause, self.clauses))

    def rego(self, name):
        """A module that denies the changes of the block with this name, on any engine."""
        bodies = ["\n\t".join(test.rego for test in clause) for clause in self.clauses]
        return REGO.replace("NAME", name) + "".join(f"\nholds(after) if {{\n\t{body}\n}}\n" for body in bodies)


REGO = """package main

sent contains [one.address, one.change.after] if {
	some one in input.resource_changes
	some action in one.change.actions
	action in {"create", "update"}
}

sent contains [step.urn, step.newState.inputs] if {
	some step in input.steps
	step.op in {"create", "update", "replace"}
}

deny contains message if {
	some [address, after] in sent
	split(after.name, "-")[0] == "NAME"
	holds(after)
	message := sprintf("%s is denied: %v", [address, after])
}
"""


def draw_condition(random, block, reads_old):
    sizes = random.choice([[1], [1], [2], [2], [1, 1], [2, 1]])
    return Condition([[draw_test(random, block, reads_old) for _ in range(size)] for size in sizes])
