#!/usr/bin/env python3
"""Times each engine with and without diffwarden, on a provider that does no work: scale.py DIFFWARDEN [RUNS [SIZES...]]

The environment variable SCENARIOS may name some, as in SCENARIOS="plan twins".
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring import TreeCost, measure_tree, ratios

Json = dict[str, Any]
Commands = list[list[str]]
TOOLS = Path(os.environ["DIFFWARDEN_TOOLS"])
PROVIDER = TOOLS / "test-provider-release"
IGNORE_SIZE = "[[ignore]]\npaths = ['size']\n"
# A provider's call has no address, so nothing is guessed about a rule that names some.
NOT_GUESSED = IGNORE_SIZE + "addresses = ['*']\n"
PLAN, APPLY = ["terraform", "plan", "-out=plan"], ["terraform", "apply", "plan"]
PREVIEW, UP = ["pulumi", "preview"], ["pulumi", "up", "--yes"]
# Of diffwarden's own process, for ten times the resources.
MOST_GROWTH = 12


def run(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def write(name: str, document: Json) -> None:
    Path(name).write_text(json.dumps(document))


def thing(number: int, is_edited: bool = False) -> Json:
    """An edit changes two attributes of every tenth, so that it is updated with and without steering."""
    is_changed = is_edited and number % 10 == 0
    return {"name": f"thing-{number}", "note": "new" if is_changed else "old", "size": 2 if is_changed else 1}


def terraform(size: int, has_twins: bool = False) -> None:
    """Writes the state itself, since an apply of thousands takes minutes."""
    unset = dict.fromkeys(["zone", "parent", "link", "secret", "tags", "ports"])
    instances = []
    for number in range(size):
        is_twin = has_twins and number % 10 == 0
        stored = unset | thing(number) | {"id": f"id-{number}", "revision": "r", "scaling": [], "disk": []}
        stored |= {"name": "twin", "zone": "a", "size": number} if is_twin else {}
        write(f"cloud/id-{number}.json", stored)
        instances.append({"index_key": number, "schema_version": 0, "attributes": stored})
    resource = {"mode": "managed", "type": "six_strict", "name": "it", "provider": 'provider["example.com/test/six"]'}
    write(
        "terraform.tfstate",
        {"version": 4, "serial": 1, "lineage": "l", "resources": [resource | {"instances": instances}]},
    )

    def tenth(edited: str, other: str) -> str:
        return f"count.index % 10 == 0 ? {edited} : {other}"

    name = '"thing-${count.index}"'
    edits = (
        {"name": tenth('"twin"', name), "zone": tenth('"b"', "null"), "note": '"old"', "size": "1"}
        if has_twins
        else {"name": name, "note": tenth('"new"', '"old"'), "size": tenth("2", "1")}
    )
    lines = "".join(f"  {attribute} = {value}\n" for attribute, value in ({"count": str(size)} | edits).items())
    provider = 'terraform {\n  required_providers {\n    six = { source = "example.com/test/six" }\n  }\n}\n'
    Path("main.tf").write_text(f'{provider}resource "six_strict" "it" {{\n{lines}}}\n')
    Path(".terraformrc").write_text(
        f'provider_installation {{\n filesystem_mirror {{ path = "{PROVIDER}/plugins" }}\n}}\n'
    )
    run("terraform", "init")


def pulumi(size: int, has_new: bool = False) -> None:
    def edit(properties: Callable[[int], Json], count: int) -> None:
        resources = {f"r{n}": {"type": "test:index:Thing", "properties": properties(n)} for n in range(count)}
        write("Pulumi.yaml", {"name": "p", "runtime": "yaml", "resources": resources})

    plugin = Path(".pulumi/plugins/resource-test-v1.0.0")
    plugin.mkdir(parents=True)
    (plugin / "pulumi-resource-test").symlink_to(PROVIDER / "bin/pulumi-resource-test")
    edit(thing, size - size // 10 if has_new else size)
    run("pulumi", "stack", "init", "dev")
    run("env", "PULUMI_EXPERIMENTAL=true", "PULUMI_SKIP_CHECKPOINTS=true", *UP, "--skip-preview")
    if has_new:
        # The preview cannot show the id, so each is judged again just before it is created.
        link = {"link": f"${{r{size - 1}.id}}"}
        edit(lambda n: thing(n) | (link if size - size // 10 <= n < size - 1 else {}), size)
    else:
        edit(lambda n: thing(n, is_edited=True), size)


@dataclass(frozen=True)
class Scenario:
    prepare: Callable[[int], None]
    config: str
    plain: Commands
    ours: Commands
    # How many objects are to be created or updated for each ten resources, with and without steering.
    applied: int = 1


SCENARIOS = {
    "plan": Scenario(terraform, "", [PLAN, ["terraform", "show", "-json", "plan"]], [PLAN], applied=0),
    "apply": Scenario(terraform, IGNORE_SIZE, [PLAN, APPLY], [PLAN, APPLY]),
    "unguessed": Scenario(terraform, NOT_GUESSED, [PLAN, APPLY], [PLAN, APPLY]),
    "twins": Scenario(
        lambda size: terraform(size, True), "[[carry-over]]\npaths = ['size']", [PLAN, APPLY], [PLAN, APPLY]
    ),
    "preview": Scenario(pulumi, "", [PREVIEW], [PREVIEW], applied=0),
    "up": Scenario(pulumi, IGNORE_SIZE, [UP], [UP]),
    "unguessed-up": Scenario(pulumi, NOT_GUESSED, [UP], [UP]),
    "first-up": Scenario(lambda size: pulumi(size, True), "", [UP], [UP]),
}


def from_the_start(scenario: Scenario, size: int, commands: Commands, base: Path) -> TreeCost:
    os.chdir(base)
    shutil.rmtree("work")
    shutil.copytree("start", "work", symlinks=True)
    os.chdir("work")
    cost = measure_tree(commands)
    made = [
        call
        for call in map(json.loads, Path("cloud/journal").read_text().splitlines())
        if call["operation"] != "delete"
    ]
    is_steered = commands[0][0].endswith("diffwarden") and bool(scenario.config)
    as_written = [call for call in made if call["object"]["size"] == (1 if call["operation"] == "create" else 2)]
    if len(made) != scenario.applied * size // 10 or (is_steered and as_written):
        sys.exit(f"{commands} made {len(made)} changes, {len(as_written)} of them as written")
    return cost


def compare(diffwarden: str, scenario: Scenario, size: int, runs: int) -> tuple[TreeCost, TreeCost, str]:
    """The medians of both, and the ratio of their times. They take turns, so that a busy moment weighs on both."""
    with tempfile.TemporaryDirectory() as name:
        base, work = Path(name), Path(name, "work")
        (work / "cloud").mkdir(parents=True)
        os.chdir(work)
        os.environ |= {
            "HOME": str(work),
            "TF_CLI_CONFIG_FILE": f"{work}/.terraformrc",
            "PULUMI_HOME": f"{work}/.pulumi",
            "PULUMI_BACKEND_URL": f"file://{work}",
            "TEST_CLOUD": f"{work}/cloud",
        }
        scenario.prepare(size)
        Path("diffwarden.toml").write_text(scenario.config)
        Path("cloud/journal").write_text("")
        shutil.copytree(work, base / "start", symlinks=True)
        variants = [scenario.plain, [[diffwarden, *command] for command in scenario.ours]]
        costs = [from_the_start(scenario, size, commands, base) for commands in variants * runs]
        plain, ours = (TreeCost(*map(statistics.median, zip(*costs[start::2], strict=True))) for start in (0, 1))
        seconds = [cost.seconds for cost in costs]
        return plain, ours, ratios(seconds[1::2], seconds[::2], digits=2)


def main(diffwarden: str, runs: str = "5", *sizes: str) -> None:
    diffwarden = os.path.abspath(diffwarden)
    os.environ |= {
        "PATH": f"{TOOLS}/engines/bin:{TOOLS}/pulumi/bin:{os.environ['PATH']}",
        "CHECKPOINT_DISABLE": "1",
        "TF_DISABLE_PLUGIN_TLS": "1",
        "PULUMI_CONFIG_PASSPHRASE": "made-up",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    print("| Scenario | Resources | Alone | Time, alone = 1 | Memory, alone = 1 | Own CPU time | Own memory |")
    print("|---|---|---|---|---|---|---|")
    too_steep = []
    for name in os.environ.get("SCENARIOS", "").split() or SCENARIOS:
        earlier: dict[int, TreeCost] = {}
        for size in map(int, sizes or (100, 1000, 5000)):
            plain, ours, time = compare(diffwarden, SCENARIOS[name], size, int(runs))
            relative = f"{time} | {ours.megabytes / plain.megabytes:.2f}"
            own = f"{ours.own_seconds:.2f} s | {ours.own_megabytes:.0f} MB"
            print(
                f"| `{name}` | {size:,} | {plain.seconds:.1f} s, {plain.megabytes:.0f} MB | {relative} | {own} |",
                flush=True,
            )
            for smaller, cost in earlier.items():
                growth = max(ours.own_seconds / cost.own_seconds, ours.own_megabytes / cost.own_megabytes)
                too_steep += [name] if size >= 10 * smaller and growth > MOST_GROWTH * size / smaller / 10 else []
            earlier[size] = ours
    if too_steep:
        sys.exit(f"These grow faster than their input: {', '.join(too_steep)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
