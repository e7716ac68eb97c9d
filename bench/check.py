#!/usr/bin/env python3
"""Times `diffwarden check` beside OPA and conftest, as whole processes: check.py DIFFWARDEN [RESOURCES...]"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Cost, median, ratios, run_once

HERE = Path(__file__).resolve().parent
REGO = str(HERE / "baseline.rego")
CONFIG = '[[protect]]\ntypes = ["aws_instance", "aws_eks_cluster"]\n'
CEL = str(HERE / "baseline.toml")
# conftest needs 2.4 GB for 10,000 resources, and ten times that does not fit.
LARGEST_FOR_CONFTEST = 10_000
LARGEST_FOR_COLD = 100
COLD = "diffwarden, empty cache"
ROUNDS = 7
# At the largest size that conftest gets, Rego through diffwarden may take this share of its time.
MOST_OF_CONFTEST = 0.5


def check_same_findings(folder: Path) -> None:
    """Reads the peer's findings and ours. A separate process, since its memory would count towards later children."""
    found = json.loads((folder / "opa.json").read_text())["result"][0]["expressions"][0]["value"]
    theirs = {message.rpartition(": ")[0] for message in found["deny"] + found["warn"]}
    resources = json.loads((folder / "ours.json").read_text())["resources"]
    missed = theirs - {resource["address"] for resource in resources if resource["decisions"]}
    if missed or not theirs:
        sys.exit(f"OPA flags {len(theirs)} resources, and we miss {len(missed)} of them")
    for report in folder.glob("same-*.json"):
        resources = json.loads(report.read_text())["resources"]
        messages = {decision["reason"] for resource in resources for decision in resource["decisions"]}
        if messages != set(found["deny"] + found["warn"]):
            sys.exit(f"{report.name} has other messages than OPA")


def check_rego_speed(ours: Cost, conftest: Cost) -> None:
    """By CPU time, which other work on the machine disturbs far less than the clock."""
    share = ours.cpu_seconds / conftest.cpu_seconds
    if share > MOST_OF_CONFTEST:
        sys.exit(f"Rego takes {share:.0%} of conftest's CPU time, and may take {MOST_OF_CONFTEST:.0%}")


def compare(diffwarden: str, size: int, folder: Path) -> None:
    (folder / "diffwarden.toml").write_text(CONFIG)
    (folder / "bare.toml").write_text(Path(CEL).read_text().partition("[[")[0])
    with (folder / "plan.json").open("wb") as plan:
        subprocess.run([sys.executable, HERE / "make_plan.py", str(size)], stdout=plan, check=True)
    ours = [diffwarden, "check", "--offline", "plan.json"]
    tools = {
        "diffwarden": ours,
        COLD: ours,
        "diffwarden -o json": [*ours, "-o", "json"],
        "diffwarden, CEL": [*ours, "-c", CEL],
        "diffwarden, Rego": [*ours, "-c", "bare.toml", "-p", REGO],
        "opa": ["opa", "eval", "-i", "plan.json", "-d", REGO, "data.main"],
        "conftest": ["conftest", "test", "-p", REGO, "plan.json"],
    }
    if size > LARGEST_FOR_COLD:
        del tools[COLD]
    if size > LARGEST_FOR_CONFTEST:
        del tools["diffwarden, Rego"], tools["conftest"]
    for name in tools.keys() & {"diffwarden, CEL", "diffwarden, Rego"}:
        run_once([*tools[name], "--report", f"json=same-{name.split()[1]}.json"], folder)
    for name, output in [("diffwarden -o json", "ours.json"), ("opa", "opa.json")]:
        run_once(tools[name], folder)
        (folder / "output").rename(folder / output)
    subprocess.run([sys.executable, __file__, "--findings", folder], check=True)

    # The tools take turns, so that a busy moment weighs on each alike.
    rounds = [{name: run_once(tools[name], folder, is_cold=name == COLD) for name in tools} for _ in range(ROUNDS)]
    costs = {name: median([one[name] for one in rounds]) for name in tools}
    for name, cost in costs.items():
        speed = ratios([one["opa"].seconds for one in rounds], [one[name].seconds for one in rounds], digits=1)
        print(
            f"| {size:,} | {name} | {cost.seconds:.3f} s | {cost.cpu_seconds:.3f} s | {cost.megabytes:,.0f} MB "
            f"| {'1' if name == 'opa' else speed} | {cost.megabytes / costs['opa'].megabytes:.2f} |",
            flush=True,
        )
    if size == LARGEST_FOR_CONFTEST:
        check_rego_speed(costs["diffwarden, Rego"], costs["conftest"])


def main(diffwarden: str, *sizes: str) -> None:
    print("| Resources | Tool | Time | CPU time | Memory | Speed, OPA = 1 | Memory, OPA = 1 |")
    print("|---|---|---|---|---|---|---|")
    for size in sizes or ("100", "10000", "100000"):
        with tempfile.TemporaryDirectory() as folder:
            compare(os.path.abspath(diffwarden), int(size), Path(folder))


if __name__ == "__main__":
    if sys.argv[1] == "--findings":
        check_same_findings(Path(sys.argv[2]))
    else:
        main(*sys.argv[1:])
