"""Shows that scripts/compare can fail, with wrappers that make a difference. DIFFWARDEN_BINARY names the binary."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from calls import Call, writing_call
from differences import Comparison
from life import Life, Step
from processes import Done
from state import Instance
from values import Json

COMPARE = Path(__file__).parents[2] / "scripts/compare"
BINARY = os.environ.get("DIFFWARDEN_BINARY") or f"{os.environ['CARGO_TARGET_DIR']}/debug/diffwarden"
CODE = """
terraform {
  backend "local" { path = "REAL_STATE" }
}
variable "size" { default = 1 }
locals {
  tags = { team = "a" }
}
resource "random_pet" "name" {}
resource "random_id" "tagged" {
  byte_length = 8
  keepers     = local.tags
}
resource "terraform_data" "user" { input = [random_pet.name.id, var.size, local.tags] }
"""
IGNORE = "[[ignore]]\ntypes = ['random_id']\npaths = ['keepers']\n"


class WholeRuns(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.module = self.folder / "module"
        self.module.mkdir()
        (self.module / "main.tf").write_text(CODE.replace("REAL_STATE", str(self.module / "real.tfstate")))

    def compare(self, wrapper: str, code: int, *options: str) -> str:
        """The wrapper gets `--report json=FILE ENGINE COMMAND...`."""
        binary = self.folder / "wrapper"
        binary.write_text(f"#!/bin/sh\n{wrapper}\n")
        binary.chmod(0o755)
        before = {file: file.read_bytes() for file in self.module.iterdir()}
        mirror = f"--mirror={os.environ['DIFFWARDEN_TOOLS']}/providers/plugins"
        command = [str(COMPARE), str(self.module), mirror, f"--binary={binary}", *options]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.assertEqual(done.returncode, code, done.stdout)
        self.assertEqual({file: file.read_bytes() for file in self.module.iterdir()}, before)
        return done.stdout

    def test_a_call_a_value_and_an_exit_code_are_each_a_difference(self) -> None:
        wrapper = """shift 2
            case "$*" in
              *-replace=*) exec "$@" -var size=2 ;;
              *destroy*) "$@"; exit 3 ;;
              *apply*) python3 -c "import urllib.request as r
r.urlopen(r.Request('$AWS_ENDPOINT_URL/extra', method='PUT'))" ;;
            esac
            exec "$@"
        """
        output = self.compare(wrapper, 1)
        self.assertIn("apply: DIFFERENT: only diffwarden made the call: PUT /extra", output)
        self.assertIn("replace: DIFFERENT: in the state, terraform_data.user.attributes.input.value", output)
        self.assertIn("plain plan: DIFFERENT: terraform_data.user has no change against will be updated", output)
        self.assertIn("destroy: DIFFERENT: the exit code is 0 against 3", output)
        self.assertNotRegex(output, "DIFFERENT: .*random_")

    def test_a_reported_decision_explains_its_resource(self) -> None:
        (self.module / "diffwarden.toml").write_text(IGNORE)
        output = self.compare(f'exec {BINARY} "$@"', 0, "--engine=tofu", "--server=none")
        self.assertRegex(output, r"apply: explained by \S+ \(ignore on random_id.tagged\): in the state")
        self.assertRegex(output, r"same: 3 resources, 0 unexplained .* time ratio \d")

    def test_a_decision_explains_no_other_resource(self) -> None:
        (self.module / "diffwarden.toml").write_text(IGNORE)
        output = self.compare(f'TF_VAR_size=2 exec {BINARY} "$@"', 1, "--server=none")
        self.assertIn("apply: DIFFERENT: in the state, terraform_data.user", output)

    def test_a_decision_that_is_not_reported_explains_nothing(self) -> None:
        (self.module / "diffwarden.toml").write_text(IGNORE)
        output = self.compare(f'shift 2; exec {BINARY} "$@"', 1, "--server=none")
        self.assertIn("saved plan: DIFFERENT: random_id.tagged must be replaced against has no change", output)

    def test_a_veto_is_listed_and_the_life_goes_on(self) -> None:
        (self.module / "diffwarden.toml").write_text("[[protect]]\ntypes = ['random_id']\n")
        output = self.compare(f'exec {BINARY} "$@"', 0, "--server=none")
        self.assertIn("(veto on random_id.tagged): it was vetoed, and run again with --skip", output)
        self.assertRegex(output, r"destroy +0 / 0")

    def test_a_life_that_proves_nothing_does_not_pass(self) -> None:
        for new, reason in [("variable  ", "the edit changes nothing"), ("nonsense ", "the plain engine fails")]:
            output = self.compare('shift 2; exec "$@"', 2, "--server=none", "--edit", "variable ", new)
            self.assertIn(f"saved plan: {reason}", output)


def life(*steps: tuple[dict[str, Json], list[Call]]) -> Life:
    def step(attributes: dict[str, Json], calls: list[Call]) -> Step:
        state = {"thing.a": Instance("thing", [], {"attributes": attributes})}
        return Step("apply", Done(0, "", 1, 1), calls, state, [], True)

    return Life([step(*one) for one in steps], [], [])


def thing(id: str, **more: Json) -> dict[str, Json]:
    return {"id": id, "arn": f"arn:thing/{id}", "zone": "a", **more}


class RandomValues(unittest.TestCase):
    def differences(self, attributes: dict[str, Json], deleted: str = "second-old") -> list[str]:
        plain = life((thing("first-old"), []), (thing("first-new"), [Call("Delete", "first-old")]))
        steered = life((thing("second-old"), []), (attributes, [Call("Delete", deleted)]))
        return [difference.text for difference in Comparison(plain, steered).differences]

    def test_two_new_ids_are_the_same(self) -> None:
        self.assertEqual(self.differences(thing("second-new")), [])

    def test_another_encoding_of_a_new_id_is_the_same(self) -> None:
        self.assertEqual(self.differences(thing("second-new", arn="arn:thing/other/new")), [])

    def test_an_old_id_is_not_a_new_one(self) -> None:
        self.assertIn("thing.a.attributes.id", self.differences(thing("second-old"))[1])

    def test_only_what_was_random_at_creation_may_be_random(self) -> None:
        for name in ("zone", "arn"):
            [difference] = self.differences(thing("second-new", **{name: "other"}))
            self.assertIn(f"thing.a.attributes.{name}", difference)

    def test_a_call_about_another_object_differs(self) -> None:
        self.assertEqual(len(self.differences(thing("second-new"), deleted="second-new")), 2)


class Requests(unittest.TestCase):
    def test_reads_are_told_from_writes(self) -> None:
        form = "application/x-www-form-urlencoded"
        for method, url, target, content_type, body, action in [
            ("POST", "/", "", form, b"Action=DescribeVpcs", None),
            ("POST", "/", "", form, b"Action=DeleteVpc&VpcId=v", "DeleteVpc"),
            ("POST", "/", "Logs.ListTagsForResource", "", b"{}", None),
            ("POST", "/", "Logs.TagResource", "", b"{}", "TagResource"),
            ("POST", "/service/s/operation/DescribeAlarms", "", "application/cbor", b"\xa0", None),
            ("PUT", "/bucket/GetStarted?tagging", "", "", b"<a/>", "PUT /bucket/GetStarted tagging="),
            ("PATCH", "/api/v1/x?dryRun=All", "", "", b"{}", None),
            ("PUT", "/v1/auth/token/lookup-accessor", "", "", b"{}", None),
        ]:
            call = writing_call(method, url, target, content_type, body, 200)
            self.assertEqual(call and call.action, action)

    def test_cbor_is_opened(self) -> None:
        body = bytes.fromhex("a3 6161 19012c 6162 9f f5 20 ff 6163 fb3ff8000000000000")
        call = writing_call("POST", "/operation/PutMetricAlarm", "", "application/cbor", body, 200)
        self.assertEqual(call and call.body, {"a": 300, "b": [True, -1], "c": 1.5})


if __name__ == "__main__":
    unittest.main()
