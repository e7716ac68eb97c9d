"""Gives both lives the same name for each value that is made up at random, such as an id.

The plain engine creates both stacks, so whatever differs then is random. Those attributes are the only ones where two
unequal values may later get one name, and only if both are new.
"""

import base64
import re
from collections.abc import Iterator

from life import Life
from state import State
from values import Json, leaves, spell, unordered

# A type, and an attribute's path without indices.
Slot = tuple[str, ...]
Pair = tuple[Slot, Json, Json]
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| ?[+-]\d\d:?\d\d)?")


class Side:
    def __init__(self, places: list[str], blanks: set[Slot], counters: list[str]) -> None:
        self.names = {place: f"‹place {number}›" for number, place in enumerate(places)}
        self.blanks, self.counters = blanks, counters
        self.seen: set[Json] = set()

    def text(self, text: str) -> str:
        for value in sorted((value for value in self.names if value in text), key=len, reverse=True):
            # A short one may also be part of an ordinary word.
            pattern = re.escape(value) if len(value) >= 8 else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
            text = re.sub(pattern, self.names[value], text)
        return TIME.sub("‹time›", text)

    def portable(self, value: Json, slot: Slot = ()) -> Json:
        if isinstance(value, dict):
            return {self.text(key): self.portable(part, (*slot, self.text(key))) for key, part in value.items()}
        if isinstance(value, list):
            parts: Json = [self.portable(part, slot) for part in value]
            # A set is stored in the order of its values, random ones too.
            return unordered(parts) if "‹" in spell(parts) else parts
        if value is not None and (slot in self.blanks or slot and slot[-1] in self.counters):
            return "‹any›"
        return self.text(value) if isinstance(value, str) else value


class Names:
    def __init__(self, plain: Life, steered: Life) -> None:
        self.random: set[Slot] = set()
        # Attributes that held another's random value. That may be chance, as with two kinds of base64.
        self.derived: set[Slot] = set()
        # Random attributes whose values are too common to be recognised elsewhere.
        self.blanks: set[Slot] = set()
        self.left, self.right = (Side(life.places, self.blanks, life.counters) for life in (plain, steered))
        for number, (left, right) in enumerate(zip(plain.steps, steered.steps)):
            self.learn(left.state, right.state, is_creation=number == 0)

    def learn(self, left: State, right: State, is_creation: bool) -> None:
        present = [{leaf for one in state.values() for leaf in leaves(one.values)} for state in (left, right)]
        # The elements of lists can be matched once the ids in them have names.
        for enters_lists in (False, True):
            pairs = [
                pair
                for address in sorted(left.keys() & right.keys())
                for pair in self.unequal(
                    (left[address].kind,), left[address].values, right[address].values, enters_lists
                )
            ]
            # An id explains the longer texts that hold it.
            for slot, one, other in sorted(pairs, key=lambda pair: len(str(pair[1]))):
                is_common = "" in (one, other) or one in present[1] or other in present[0]
                is_random = slot in self.random or slot in self.derived and len(str(one)) == len(str(other))
                if is_creation:
                    self.learn_slot(slot, one, other, is_common)
                elif is_random and not (is_common or one in self.left.seen or other in self.right.seen):
                    self.name(slot, str(one), str(other))
        self.left.seen |= present[0]
        self.right.seen |= present[1]

    def learn_slot(self, slot: Slot, one: Json, other: Json, is_common: bool) -> None:
        is_explained = self.left.portable(one, slot) == self.right.portable(other, slot)
        if is_explained and str(one) not in self.left.names:
            self.derived.add(slot)
        elif is_common or not isinstance(one, str) or one.isdigit() and len(one) < 6:
            self.blanks.add(slot)
        else:
            self.random.add(slot)
            self.name(slot, one, str(other))

    def name(self, slot: Slot, one: str, other: str) -> None:
        if self.left.portable(one, slot) != self.right.portable(other, slot):
            name = f"‹{slot[-1]}#{len(self.left.names)}›".replace("\\", "")
            for side, value in [(self.left, one), (self.right, other)]:
                side.names.setdefault(value, name)
                # Calls carry keys and secrets in this form.
                side.names.setdefault(base64.b64encode(value.encode()).decode(), f"{name} in base64")

    def unequal(self, slot: Slot, left: Json, right: Json, enters_lists: bool) -> Iterator[Pair]:
        if left == right:
            return
        if isinstance(left, dict) and isinstance(right, dict):
            others = {self.right.text(key): part for key, part in right.items()}
            for key, part in left.items():
                name = self.left.text(key)
                yield from self.unequal((*slot, name), part, others.get(name), enters_lists)
        elif isinstance(left, list) and isinstance(right, list):
            if len(left) == len(right) and (enters_lists or len(left) == 1):
                for one, other in self.matched(slot, left, right):
                    yield from self.unequal(slot, one, other, enters_lists)
        elif type(left) is type(right):
            yield slot, left, right

    def matched(self, slot: Slot, left: list[Json], right: list[Json]) -> Iterator[tuple[Json, Json]]:
        """Pairs the elements that have most in common first."""
        ours = [set(leaves(self.left.portable(one, slot))) for one in left]
        theirs = [set(leaves(self.right.portable(one, slot))) for one in right]
        free_left, free_right = set(range(len(left))), set(range(len(right)))
        for _, i, j in sorted((len(ours[i] ^ theirs[j]), i, j) for i in free_left for j in free_right):
            if i in free_left and j in free_right:
                free_left.remove(i)
                free_right.remove(j)
                yield left[i], right[j]
