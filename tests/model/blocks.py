"""Draws resources and edits of them. Each engine's module spells them out."""

import copy
from dataclasses import dataclass, field

from world import SECRET


class Sensitive(str):
    """A text that the code marks as a secret, at an attribute that the provider does not."""


@dataclass(frozen=True)
class Reference:
    block: str
    attribute: str


@dataclass
class Block:
    name: str
    values: dict
    # The keys of its instances, or None for a single one.
    keys: list | None
    are_twins: bool
    options: dict = field(default_factory=dict)
    # The attributes that hold a secret in this block's code, or did before its edits.
    secrets: set = field(default_factory=set)

    def note_secrets(self):
        for attribute, value in self.values.items():
            parts = value.values() if isinstance(value, dict) else [value]
            if any(isinstance(part, Sensitive) for part in parts):
                self.secrets.add(attribute)
        self.secrets |= {"secret", "tags"} if self.options.get("is_sensitive") else {"secret"}

    def unknowns(self):
        """The attributes that a plan may not know yet."""
        return {attribute for attribute, value in self.values.items() if isinstance(value, Reference)}

    def object_names(self):
        return [self.name] if self.are_twins or self.keys is None else [f"{self.name}-{key}" for key in self.keys]

    def owns(self, values):
        return values["name"].split("-")[0] == self.name


def perhaps_secret(random, value, chance=0.12):
    return Sensitive(SECRET + value) if value and random.random() < chance else value


def draw_value(random, attribute, earlier):
    sources = [block.name for block in earlier if block.keys != []]
    if attribute in ("parent", "link"):
        attributes = ["id", "id", "zone", "size"]
        return Reference(random.choice(sources), random.choice(attributes)) if sources else None
    if attribute == "size" and sources and random.random() < 0.15:
        return Reference(random.choice(sources), "size")
    return {
        "zone": lambda: random.choice("abc"),
        "note": lambda: perhaps_secret(random, random.choice(["x", "y", "z", None]), 0.25),
        "size": lambda: random.randint(1, 6),
        "secret": lambda: SECRET + random.choice("abc"),
        "tags": lambda: {"env": random.choice(["prod", "dev"]), "owner": perhaps_secret(random, random.choice("pq"))},
        "ports": lambda: sorted(random.sample([22, 80, 443, 8080], random.randint(1, 3))),
        "scaling": lambda: {"desired": random.randint(1, 6), "max": random.randint(20, 21)},
        "disk": lambda: [{"device": name, "size": random.randint(1, 3)} for name in random.sample("fgh", 2)],
    }[attribute]()


def draw_block(random, name, earlier, optional):
    attributes = ["zone", "size", "scaling", "tags", *(one for one in optional if random.random() < 0.45)]
    keys = random.choice([None, None, [0, 1], [0, 1, 2], ["k", "l"]])
    return Block(name, {one: draw_value(random, one, earlier) for one in attributes}, keys, random.random() < 0.5)


def draw_edits(random, blocks, optional):
    blocks = copy.deepcopy(blocks)
    for position, block in enumerate(blocks):
        for attribute in ["zone", "size", "scaling", "tags", *optional]:
            if random.random() < (0.6 if attribute == "zone" else 0.2):
                block.values[attribute] = draw_value(random, attribute, blocks[:position])
        if block.keys and random.random() < 0.15:
            more = len(block.keys) if block.keys[0] == 0 else "m"
            block.keys = random.choice([block.keys[:-1], [*block.keys, more]])
    if random.random() < 0.15:
        blocks.pop()
    if random.random() < 0.15:
        blocks.append(draw_block(random, "fresh", blocks, optional))
    if random.random() < 0.25:
        # The link of `late` is sure to be unknown in the plan, and can still be judged before the create.
        blocks += [draw_block(random, name, [], []) for name in ["source", "late"]]
        blocks[-1].values |= {"link": Reference("source", "id"), "secret": draw_value(random, "secret", [])}
    return blocks


def drift(random, values):
    """What an autoscaler or a person does to a live object."""
    if random.random() < 0.7:
        values["size"] = random.randint(7, 19)
    if isinstance(values.get("secret"), str) and random.random() < 0.7:
        values["secret"] = SECRET + random.choice("def")
    if random.random() < 0.7:
        scaling = values["scaling"]
        (scaling[0] if isinstance(scaling, list) else scaling)["desired"] = random.randint(7, 19)
    if random.random() < 0.6:
        values["tags"]["owner"] = random.choice("rst")
