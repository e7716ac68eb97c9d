#!/usr/bin/env python3
"""Times each engine with and without diffwarden, against moto, in the same run: engines.py DIFFWARDEN [RUNS]"""

import base64
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import ratios

TOOLS = Path(os.environ["DIFFWARDEN_TOOLS"])
RIG = Path(__file__).resolve().parent.parent / "tests/engines/rig.py"
PARAMETERS = range(10)
# With the rule, half of the changes are steered away.
RULE = '[[ignore]]\npaths = ["tags.steered"]\n'


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")


def timed(*commands: tuple[str | Path, ...]) -> float:
    started = time.perf_counter()
    for command in commands:
        run(*command)
    return time.perf_counter() - started


def tags(number: int, revision: int) -> dict[str, str]:
    return {"steered" if number % 2 else "real": str(revision)}


def compare(
    name: str, runs: int, edit: Callable[[int], None], plain: list[tuple[str, ...]], ours: tuple[str, ...]
) -> None:
    """The three variants take turns, so that a busy moment weighs on each alike."""
    variants = [("", plain), ("", [ours]), (RULE, [ours])]
    seconds: list[list[float]] = [[] for _ in variants]
    for turn in range(runs * len(variants)):
        rule, commands = variants[turn % len(variants)]
        Path("diffwarden.toml").write_text(rule)
        edit(turn + 1)
        seconds[turn % len(variants)].append(timed(*commands))
    alone, unsteered, steered = seconds
    relative = f"{ratios(unsteered, alone, digits=2)} | {ratios(steered, alone, digits=2)}"
    print(f"| {name} | {statistics.median(alone):.1f} s | {relative} |", flush=True)


def compare_applies(diffwarden: str, runs: int, edit: Callable[[int], None]) -> None:
    """Times the apply of a saved plan alone, which is where notes are written."""
    Path("diffwarden.toml").write_text("")
    seconds: dict[tuple[str, ...], list[float]] = {("terraform",): [], (diffwarden, "terraform"): []}
    for turn, engine in enumerate(list(seconds) * runs):
        edit(1000 + turn)
        run(*engine, "plan", "-out=plan")
        seconds[engine].append(timed((*engine, "apply", "plan")))
    alone, noted = seconds.values()
    relative = ratios(noted, alone, digits=2)
    print(f"| `terraform apply SAVED` | {statistics.median(alone):.1f} s | {relative} | |", flush=True)


def terraform(diffwarden: str, runs: int) -> None:
    def edit(revision: int) -> None:
        parameters = {
            f"p{number}": {
                "name": f"terraform-{number}",
                "type": "String",
                "value": "v",
                "tags": tags(number, revision),
            }
            for number in PARAMETERS
        }
        provider = {"skip_credentials_validation": True, "skip_requesting_account_id": True}
        code = {"provider": {"aws": provider}, "resource": {"aws_ssm_parameter": parameters}}
        Path("main.tf.json").write_text(json.dumps(code))

    mirror = TOOLS / "providers/plugins"
    Path(".terraformrc").write_text(f'provider_installation {{\n filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
    os.environ["TF_CLI_CONFIG_FILE"] = os.path.abspath(".terraformrc")
    edit(0)
    run("terraform", "init")
    run("terraform", "apply", "-auto-approve")
    plain: list[tuple[str, ...]] = [("terraform", "plan", "-out=plan"), ("terraform", "show", "-json", "plan")]
    compare("`terraform plan` and `show -json`", runs, edit, plain, (diffwarden, "terraform", "plan", "-out=plan"))
    compare_applies(diffwarden, runs, edit)


def pulumi(diffwarden: str, runs: int) -> None:
    def edit(revision: int) -> None:
        settings = {"skipCredentialsValidation": True, "skipRequestingAccountId": True}
        resources = {
            f"p{number}": {
                "type": "aws:index/ssmParameter:SsmParameter",
                "properties": {
                    "name": f"pulumi-{number}",
                    "type": "String",
                    "value": "v",
                    "tags": tags(number, revision),
                },
                "options": {"provider": "${cloud}"},
            }
            for number in PARAMETERS
        }
        cloud = {"cloud": {"type": "pulumi:providers:aws", "properties": settings}}
        Path("Pulumi.yaml").write_text(
            json.dumps({"name": "p", "runtime": "yaml", "resources": {**cloud, **resources}})
        )

    provider = Path("terraform-provider-aws").absolute()
    provider.symlink_to(next(TOOLS.glob("providers/plugins/**/terraform-provider-aws_v*")))
    parameter = json.dumps({"local": {"path": str(provider)}, "includes": ["aws_ssm_parameter"]})
    package = {"name": "aws", "version": "0.0.0", "value": base64.b64encode(parameter.encode()).decode()}
    bridge = {"packageDeclarationVersion": 1, "name": "terraform-provider", "version": "1.0.0"}
    Path("sdks").mkdir()
    Path("sdks/aws.yaml").write_text(json.dumps({**bridge, "parameterization": package}))
    edit(0)
    run("pulumi", "stack", "init", "dev")
    run("pulumi", "up", "--yes", "--skip-preview")
    compare(
        "`pulumi up`, with its preview", runs, edit, [("pulumi", "up", "--yes")], (diffwarden, "pulumi", "up", "--yes")
    )


def main(diffwarden: str, runs: str = "3") -> None:
    diffwarden = os.path.abspath(diffwarden)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with subprocess.Popen([TOOLS / "moto/bin/python", RIG], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rig:
        assert rig.stdout is not None
        os.environ |= {
            "PATH": f"{TOOLS}/engines/bin:{TOOLS}/pulumi/bin:{os.environ['PATH']}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{int(rig.stdout.readline())}",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_REGION": "us-east-1",
            "CHECKPOINT_DISABLE": "1",
            "PULUMI_CONFIG_PASSPHRASE": "made-up",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        print("| Command | Alone | With nothing to steer | With steering |\n|---|---|---|---|")
        for engine in (terraform, pulumi):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                os.environ |= {
                    "HOME": folder,
                    "PULUMI_HOME": f"{folder}/.pulumi",
                    "PULUMI_BACKEND_URL": f"file://{folder}",
                }
                engine(diffwarden, int(runs))
                # Under plain Pulumi, the bridge leaves its provider running.
                subprocess.run(["pkill", "-f", f"^{folder}/terraform-provider-aws"], check=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
