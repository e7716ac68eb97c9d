"""Draws the rules of a case, and writes them to the repository's and the org's configuration."""

import json
from dataclasses import dataclass, field

from blocks import Block
from conditions import Condition, Truth, draw_condition

CARRIED = ["size", "scaling.desired"] * 2 + ["tags.owner", "secret"]
IGNORED = ["size", "scaling.desired", "tags.owner", "tags", "zone", "note", "ports", "secret"]
GUARDS = ["protect", "veto", "limit", "rego"]
SENDING = ["create", "update", "replace"]
# The `value` of a `[[set]]`, and what it comes to for a new object. Each is above any count that drift gives.
SET_VALUES = {30: lambda _: 30, "after.size + 30": lambda new: new["size"] + 30}


@dataclass
class Rule:
    kind: str
    block: Block = field(repr=False)
    path: str | None = None
    when: str | None = None
    condition: Condition | None = None
    value: int | str | None = None
    actions: list | None = None
    most: int | None = None
    unknown: str | None = None
    name: str = ""
    is_orgs: bool = False
    is_mandatory: bool = False

    def truth(self, old, new, hidden):
        return self.condition.truth(old, new, hidden) if self.condition else Truth.YES

    def value_reads(self):
        return {"size"} if isinstance(self.value, str) else set()

    def reads(self):
        return self.value_reads() | (self.condition.reads() if self.condition else set())

    def blind_spots(self):
        """The attributes over which a steering rule may do nothing. A mandatory one has to stop the run instead."""
        return set() if self.is_mandatory else self.block.secrets | self.block.unknowns()

    def may_be_guessed(self):
        return self.kind in ("ignore", "ride-along") and not self.condition

    def toml(self, with_guesses=True):
        keys = {
            "name": self.name,
            "when": self.when,
            "value": self.value,
            "actions": self.actions,
            "max": self.most,
            "unknown": self.unknown,
            "level": "mandatory" if self.is_mandatory else None,
        }
        # A provider's call has no address, so nothing is guessed about a rule that names some.
        if self.may_be_guessed() and not with_guesses:
            keys["addresses"] = ["*"]
        if self.path:
            keys |= {"path": self.path} if self.kind == "set" else {"paths": [self.path]}
        if self.kind == "rego":
            keys["files"] = [f"{self.name}.rego"]
        else:
            keys["attributes.name"] = [self.block.name, f"{self.block.name}-*"]
            keys["if"] = self.condition and self.condition.cel()
        if self.kind in ("veto", "set"):
            keys["reason"] = "it would be ${after}"
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
        return f"[[{self.kind}]]\n{''.join(lines)}"


def draw_steering(random, block):
    rules = []
    if random.random() < 0.8:
        path = random.choice(CARRIED)
        rules += [Rule("carry-over", block, path)] + [Rule("ignore", block, path)] * (random.random() < 0.7)
    if random.random() < 0.4:
        rules.append(Rule("ignore", block, random.choice(IGNORED + ["zone"] * 3)))
    if random.random() < 0.15:
        rules.append(Rule("set", block, "scaling.max", value=random.choice([*SET_VALUES]), actions=SENDING))
    for rule in rules:
        if random.random() < (0.7 if rule.kind == "set" else 0.08):
            rule.condition = draw_condition(random, block, reads_old=False)
    if random.random() < 0.1:
        rules.append(Rule("ride-along", block, "note"))
    if block.values.get("link") and random.random() < 0.7:
        rules.append(Rule("replace-on", block, "link"))
    if random.random() < 0.12:
        rules.append(Rule("retain", block))
    return rules


def draw_guard(random, block):
    kind = random.choice(["protect", "protect", "veto", "veto", "veto", "rego", "rego", "limit"])
    if kind == "protect":
        return random.choice([Rule(kind, block), Rule(kind, block, "size", "decreased")])
    condition = draw_condition(random, block, reads_old=kind != "rego")
    if kind == "limit":
        actions = random.choice([SENDING, ["replace"], ["create", "update"]])
        return Rule(kind, block, condition=random.choice([condition, None]), actions=actions, most=random.randint(0, 2))
    unknown = random.choice([None, None, "veto"])
    return Rule(kind, block, condition=condition, actions=SENDING if kind == "veto" else None, unknown=unknown)


def draw_rules(random, blocks):
    rules, has_org = [], random.random() < 0.4
    for block in blocks if random.random() < 0.9 else []:
        rules += draw_steering(random, block)
        if random.random() < (0.9 if block.name == "late" else 0.2):
            rules.append(draw_guard(random, block))
    for number, rule in enumerate(rules):
        rule.name, rule.is_orgs = f"rule-{number}", has_org and random.random() < 0.5
        rule.is_mandatory = rule.is_orgs and rule.kind in (*GUARDS, "carry-over", "set") and random.random() < 0.7
    return rules


def write_rules(world, rules, with_guesses=True):
    (world.folder / "org.toml").unlink(missing_ok=True)
    for name, is_orgs in [("diffwarden.toml", False)] + [("org.toml", True)] * any(rule.is_orgs for rule in rules):
        tables = [rule.toml(with_guesses) for rule in rules if rule.is_orgs == is_orgs]
        world.write(name, "format = 1\n" + "".join(tables))
    for rule in (rule for rule in rules if rule.kind == "rego"):
        world.write(f"{rule.name}.rego", rule.condition.rego(rule.block.name))
