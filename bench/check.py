#!/usr/bin/env python3
"""Times `diffwarden check` beside OPA and conftest, as whole processes: check.py DIFFWARDEN [RESOURCES...]"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REGO = str(HERE / "baseline.rego")
CONFIG = '[[protect]]\ntypes = ["aws_instance", "aws_eks_cluster"]\n'
# conftest needs 2.4 GB for 10,000 resources, and ten times that does not fit.
LARGEST_FOR_CONFTEST = 10_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def run_once(command: list[str], folder: Path) -> Cost:
    """Every run starts with an empty cache, as on a CI machine."""
    with tempfile.TemporaryDirectory() as cache, (folder / "output").open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, env={**os.environ, "DIFFWARDEN_CACHE_DIR": cache}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command[0]} failed")
    return Cost(seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024))


def measure(command: list[str], folder: Path) -> Cost:
    """The median of as many runs as fit into ten seconds, from 1 to 21."""
    runs = [run_once(command, folder)]
    while len(runs) < 21 and sum(run.seconds for run in runs) < 10:
        runs.append(run_once(command, folder))
    return Cost(statistics.median(run.seconds for run in runs), statistics.median(run.megabytes for run in runs))


def check_same_findings(folder: Path) -> None:
    """Reads the peer's findings and ours. A separate process, since its memory would count towards later children."""
    found = json.loads((folder / "opa.json").read_text())["result"][0]["expressions"][0]["value"]
    theirs = {message.rpartition(": ")[0] for message in found["deny"] + found["warn"]}
    resources = json.loads((folder / "ours.json").read_text())["resources"]
    missed = theirs - {resource["address"] for resource in resources if resource["decisions"]}
    if missed or not theirs:
        sys.exit(f"OPA flags {len(theirs)} resources, and we miss {len(missed)} of them")


def compare(diffwarden: str, size: int, folder: Path) -> None:
    (folder / "diffwarden.toml").write_text(CONFIG)
    with (folder / "plan.json").open("wb") as plan:
        subprocess.run([sys.executable, HERE / "make_plan.py", str(size)], stdout=plan, check=True)
    ours = [diffwarden, "check", "--offline", "plan.json"]
    costs = {"diffwarden": measure(ours, folder), "diffwarden -o json": measure([*ours, "-o", "json"], folder)}
    (folder / "output").rename(folder / "ours.json")
    costs["opa"] = opa = measure(["opa", "eval", "-i", "plan.json", "-d", REGO, "data.main"], folder)
    (folder / "output").rename(folder / "opa.json")
    subprocess.run([sys.executable, __file__, "--findings", folder], check=True)
    if size <= LARGEST_FOR_CONFTEST:
        costs["conftest"] = measure(["conftest", "test", "-p", REGO, "plan.json"], folder)
    for name, cost in costs.items():
        print(
            f"| {size:,} | {name} | {cost.seconds:.3f} s | {cost.megabytes:,.0f} MB "
            f"| {opa.seconds / cost.seconds:.1f} | {cost.megabytes / opa.megabytes:.2f} |",
            flush=True,
        )


def main(diffwarden: str, *sizes: str) -> None:
    print("| Resources | Tool | Time | Memory | Speed, OPA = 1 | Memory, OPA = 1 |\n|---|---|---|---|---|---|")
    for size in sizes or ("100", "10000", "100000"):
        with tempfile.TemporaryDirectory() as folder:
            compare(os.path.abspath(diffwarden), int(size), Path(folder))


if __name__ == "__main__":
    if sys.argv[1] == "--findings":
        check_same_findings(Path(sys.argv[2]))
    else:
        main(*sys.argv[1:])
