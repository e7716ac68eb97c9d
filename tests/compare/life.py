"""Takes one copy of a stack through its life, and records each step."""

import dataclasses
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from calls import Call
from processes import CannotCompare, Done, Processes
from servers import DEAD_END, Server
from state import State, choose_replacement, read_state

PLANNED = re.compile(r"^ +# (\S.*?)(?: \(deposed object \w+\))? ((?:will|must) be .*|is tainted.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Decision:
    address: str
    policy: str
    kind: str
    # It brings a replacement about or prevents one, so the dependents change with it.
    spreads: bool


@dataclass(frozen=True)
class Step:
    name: str
    done: Done
    calls: list[Call]
    state: State
    decisions: list[Decision]
    # Whether it is one that the second life runs through diffwarden.
    is_steerable: bool
    vetoed_attempt: "Step | None" = None

    def vetoes(self) -> list[Decision]:
        return [one for one in self.decisions if one.kind == "veto" and self.done.code == 1]

    def has_failed(self) -> bool:
        return self.done.code not in ((0, 2) if self.name.endswith("plan") else (0,))

    def diff_lines(self) -> list[str]:
        return re.findall(r"^ *[-+~/]+ .*", self.done.output, re.MULTILINE)

    def planned(self) -> dict[str, str]:
        return dict(PLANNED.findall(self.done.output))


@dataclass(frozen=True)
class Life:
    steps: list[Step]
    # Texts that name this life's folder and servers.
    places: list[str]
    counters: list[str]


@dataclass(frozen=True)
class Script:
    """What both lives do."""

    engine: str
    place: Path
    arguments: list[str]
    edits: dict[str, str]
    replace: str | None
    parallelism: int


def read_decisions(report: Path) -> list[Decision]:
    rows = json.loads(report.read_text())["resources"] if report.exists() else []
    return [
        Decision(row["address"], one["policy"], one["kind"], [row["base_action"], row["action"]].count("replace") == 1)
        for row in rows
        for one in row["decisions"]
        if one["kind"] != "warn"
    ]


def environment(home: Path, servers: Sequence[Server]) -> dict[str, str]:
    """None of the caller's credentials, so that nothing real can be reached."""
    variables = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("TF_VAR_")}
    variables |= {"HOME": str(home), "CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true", **DEAD_END}
    # Collecting garbage less often takes a quarter off each command on the AWS provider.
    variables["GOGC"] = "400"
    for server in servers:
        variables |= server.variables
    return variables


def live(script: Script, folder: Path, servers: Sequence[Server], binary: Path | None, processes: Processes) -> Life:
    """`folder` has the initialised code in `code`, and gets a log of each step."""
    module, variables = folder / "code" / script.place, environment(folder, servers)
    steps: list[Step] = []

    def attempt(name: str, words: Sequence[str], is_steerable: bool, skips: Sequence[str] = ()) -> Step:
        log = folder / f"{len(steps) + 1}-{name.replace(' ', '-')}{'-overridden' * bool(skips)}.log"
        report = log.with_suffix(".json")
        prefix = [str(binary), "--report", f"json={report}", *skips] if binary and is_steerable else []
        flags = ["-input=false", "-no-color", f"-parallelism={script.parallelism}"]
        line = [*prefix, script.engine, words[0], *flags, *words[1:]]
        done = processes.run(line, module, variables, log)
        calls = [call for server in servers for call in server.take_calls()]
        return Step(name, done, calls, read_state(module / "terraform.tfstate"), read_decisions(report), is_steerable)

    def step(name: str, *words: str, is_steerable: bool = True) -> Step:
        made = attempt(name, words, is_steerable)
        # The default guards veto the loss of any data store. A user who means it skips them, and goes on.
        if skips := sorted({f"--skip={veto.policy}" for veto in made.vetoes()}):
            again = attempt(name, words, is_steerable, [*skips, "--reason=comparing"])
            made = dataclasses.replace(again, vetoed_attempt=made)
        steps.append(made)
        return made

    created = step("create", "apply", "-auto-approve", *script.arguments, is_steerable=False)
    if created.has_failed():
        raise CannotCompare(f"the plain engine cannot create the stack:\n{errors(created.done.output)}")
    replaced = script.replace or choose_replacement(created.state)
    if replaced not in created.state:
        raise CannotCompare(f"the state has no {replaced} to replace")
    step("plan", "plan", "-detailed-exitcode", *script.arguments)
    for name, text in script.edits.items():
        (module / name).write_text(text)
    step("saved plan", "plan", "-detailed-exitcode", "-out=compare.tfplan", *script.arguments)
    step("apply", "apply", "compare.tfplan")
    step("replace", "apply", "-auto-approve", f"-replace={replaced}", *script.arguments)
    step("plain plan", "plan", "-detailed-exitcode", *script.arguments, is_steerable=False)
    step("destroy", "destroy", "-auto-approve", *script.arguments)
    places = [str(folder), *(server.address for server in servers)]
    return Life(steps, places, [name for server in servers for name in server.counters])


def errors(output: str) -> str:
    lines = [line[:400] for line in output.splitlines() if line.strip()]
    return "\n".join([line for line in lines if re.search(r"\b[Ee]rror:", line)][:5] or lines[-5:])
