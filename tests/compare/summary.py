"""Prints a comparison, and gives its exit code."""

from collections.abc import Callable

from differences import Comparison
from life import Step, errors

SHOWN_OF_A_STEP = 12


def ratio(comparison: Comparison, measure: Callable[[Step], float]) -> float:
    pairs = [pair for pair in comparison.steps if pair[0].is_steerable]
    return sum(measure(steered) for _, steered in pairs) / sum(measure(plain) for plain, _ in pairs)


def gaps(comparison: Comparison) -> list[str]:
    """Steps that prove nothing, since the plain engine did not do in them what they are for."""
    found = []
    for plain, _ in comparison.steps:
        if plain.has_failed():
            found.append(f"{plain.name}: the plain engine fails:\n{errors(plain.done.output)}")
        elif plain.name == "saved plan" and plain.diff_lines() == comparison.steps[0][0].diff_lines():
            found.append(f"{plain.name}: the edit changes nothing; name another with --edit OLD NEW")
    return found


def summarise(comparison: Comparison) -> int:
    print(f"{'plain / diffwarden':18} {'exit':>9} {'writes':>11} {'seconds':>15}")
    for left, right in comparison.steps:
        print(
            f"{left.name:18} {left.done.code:5} / {right.done.code} {len(left.calls):5} / {len(right.calls):3}"
            f" {left.done.seconds:7.1f} / {right.done.seconds:5.1f}"
        )
    for step, _ in comparison.steps:
        found = sorted(
            (one for one in comparison.differences if one.step == step.name), key=lambda one: bool(one.decision)
        )
        for one in found[:SHOWN_OF_A_STEP]:
            cause = one.decision
            label = f"explained by {cause.policy} ({cause.kind} on {cause.address})" if cause else "DIFFERENT"
            print(f"{step.name}: {label}: {one.text[:1200]}")
        if len(found) > SHOWN_OF_A_STEP:
            print(f"{step.name}: and {len(found) - SHOWN_OF_A_STEP} more")
    unproven = gaps(comparison)
    for gap in unproven:
        print(gap)
    unexplained = sum(not one.decision for one in comparison.differences)
    resources = sum(instance.is_managed() for instance in comparison.lives[0].steps[0].state.values())
    wall, cpu = ratio(comparison, lambda step: step.done.seconds), ratio(comparison, lambda step: step.done.cpu_seconds)
    verdict, code = ("different", 1) if unexplained else ("inconclusive", 2) if unproven else ("same", 0)
    print(
        f"{verdict}: {resources} resources, {unexplained} unexplained and {len(comparison.differences) - unexplained}"
        f" explained differences, time ratio {wall:.2f} (CPU {cpu:.2f})"
    )
    return code
