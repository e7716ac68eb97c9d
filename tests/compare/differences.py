"""Finds where two lives differ, and which reported decision explains each difference."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from life import Decision, Life, Step, errors
from names import Names, Side
from state import block_of
from values import mismatches, spell, unordered

# Ids that only a call holds, such as that of an association which the provider looks up to delete it.
UNSTORED_ID = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=[a-z]-)([0-9a-f]{17}|[0-9a-f]{8})\b")


@dataclass(frozen=True)
class Difference:
    step: str
    text: str
    decision: Decision | None


def count_calls(step: Step, side: Side) -> Counter[str]:
    counts: Counter[str] = Counter()
    for call in step.calls:
        body = spell(unordered(side.portable(call.body)))
        text = UNSTORED_ID.sub("‹id›", f"{side.text(call.action)} {body}")
        if call.has_failed:
            # How often it is tried depends on timing.
            counts[f"{text} (failed)"] = 1
        else:
            counts[text] += 1
    return counts


class Comparison:
    def __init__(self, plain: Life, steered: Life) -> None:
        self.lives, self.names = (plain, steered), Names(plain, steered)
        # A decision goes on explaining after its step, since the two objects then differ.
        self.causes: dict[str, Decision] = {}
        self.differences: list[Difference] = []
        self.steps: list[tuple[Step, Step]] = []
        for left, right in zip(plain.steps[1:], steered.steps[1:]):
            self.steps.append((left, right))
            found = itertools.chain(self.in_veto(right.vetoed_attempt), self.in_step(left, right))
            self.differences += [Difference(left.name, text, decision) for text, decision in found]

    def in_veto(self, attempt: Step | None) -> Iterator[tuple[str, Decision | None]]:
        if attempt:
            yield "it was vetoed, and run again with --skip", attempt.vetoes()[0]
            # Some providers write as they start, as Vault's makes a token.
            of_a_plan = count_calls(self.steps[0][0], self.names.left)
            for call in count_calls(attempt, self.names.right).keys() - of_a_plan.keys():
                yield f"a vetoed run made the call {call}", None

    def in_step(self, left: Step, right: Step) -> Iterator[tuple[str, Decision | None]]:
        for decision in (one for one in right.decisions if one.kind != "veto"):
            self.causes[decision.address] = decision
            for address, instance in right.state.items() if decision.spreads else ():
                if block_of(decision.address) in instance.dependencies:
                    self.causes.setdefault(address, decision)
        # How far a plan gets before it fails depends on timing.
        has_failed = left.has_failed() or right.has_failed()
        planned = [] if has_failed else list(self.in_plans(left, right))
        if left.done.code != right.done.code:
            # Only "has changes" against "has none" can follow from steering.
            cause = planned[0][1] if planned else None
            why = f"\n{errors((right if right.has_failed() else left).done.output)}" if has_failed else ""
            yield f"the exit code is {left.done.code} against {right.done.code}{why}", cause
        yield from planned
        yield from self.in_calls(left, right)
        # The state of the creation is older than some of what it describes. An apply saves a refreshed one.
        if not left.name.endswith("plan"):
            yield from self.in_states(left, right)

    def in_plans(self, left: Step, right: Step) -> Iterator[tuple[str, Decision | None]]:
        ours, theirs = left.planned(), right.planned()
        for address in sorted(ours.keys() | theirs.keys()):
            actions = [side.get(address, "has no change") for side in (ours, theirs)]
            if actions[0] != actions[1]:
                yield f"{address} {actions[0]} against {actions[1]}", self.causes.get(address)

    def in_calls(self, left: Step, right: Step) -> Iterator[tuple[str, Decision | None]]:
        ours, theirs = count_calls(left, self.names.left), count_calls(right, self.names.right)
        for who, more in [("the plain engine", ours - theirs), ("diffwarden", theirs - ours)]:
            for call, times in sorted(more.items()):
                causes = (cause for address, cause in self.causes.items() if self.is_about(call, address))
                yield f"only {who} made the call{f' {times} times' * (times > 1)}: {call}", next(causes, None)

    def is_about(self, call: str, address: str) -> bool:
        for life, side in zip(self.lives, (self.names.left, self.names.right)):
            for instance in (step.state[address] for step in life.steps if address in step.state):
                attributes = instance.values["attributes"]
                for name in ("id", "arn", "name"):
                    value = attributes.get(name) if isinstance(attributes, dict) else None
                    if value and re.search(rf"(?<![\w-]){re.escape(side.text(str(value)))}(?![\w-])", call):
                        return True
        return False

    def in_states(self, left: Step, right: Step) -> Iterator[tuple[str, Decision | None]]:
        for address in sorted(left.state.keys() | right.state.keys()):
            ours, theirs = left.state.get(address), right.state.get(address)
            cause = self.causes.get(address)
            if ours and theirs:
                if not ours.is_managed():
                    # The state does not say what an output or a data source is made from.
                    cause = next(iter(self.causes.values()), None)
                one = self.names.left.portable(ours.values, (ours.kind,))
                other = self.names.right.portable(theirs.values, (theirs.kind,))
                yield from ((f"in the state, {text}", cause) for text in mismatches(one, other, address))
            else:
                yield f"only the state of {'the plain engine' if ours else 'diffwarden'} has {address}", cause
