"""The model's Pulumi."""

import json

from blocks import Reference, Sensitive
from world import REPORTS, SECRET, World


def draw_options(random, block, earlier):
    options = {"label": block.name}
    for name, chance in [("deleteBeforeReplace", 0.4), ("protect", 0.03), ("retainOnDelete", 0.05)]:
        options[name] = random.random() < chance
    options["ignoreChanges"] = [path for path in ["size", "scaling.desired", "tags"] if random.random() < 0.15]
    options["replaceOnChanges"] = ["ports"] * (random.random() < 0.15)
    options["dependsOn"] = [random.choice(earlier).name] if earlier and random.random() < 0.2 else []
    return options


def labels(block, label=None):
    label = label or block.options["label"]
    return [label] if block.keys is None else [f"{label}_{key}" for key in block.keys]


def spell(block, blocks):
    def first(name):
        return next(labels(other)[0] for other in blocks if other.name == name)

    def expression(attribute, value):
        if isinstance(value, Reference):
            return f"${{{first(value.block)}.{value.attribute}}}"
        if isinstance(value, dict):
            return {key: expression(key, part) for key, part in value.items()}
        return {"fn::secret": value} if attribute == "secret" or isinstance(value, Sensitive) else value

    properties = {name: expression(name, value) for name, value in block.values.items() if value is not None}
    options = {name: value for name, value in block.options.items() if value and name != "label"}
    options["dependsOn"] = [f"${{{first(name)}}}" for name in block.options["dependsOn"]]
    names = block.object_names() * len(block.keys or [0])
    for label, former, name in zip(labels(block), labels(block, block.name), names):
        aliases = {"aliases": [f"urn:pulumi:dev::p::test:index:Thing::{former}"]} if former != label else {}
        resource = {"type": "test:index:Thing", "properties": {"name": name, **properties}}
        yield label, {**resource, "options": options | aliases}


class Stack(World):
    optional = ["note", "secret", "ports", "parent", "link"]
    draw_options = staticmethod(draw_options)

    def variables(self):
        switches = ["SKIP_UPDATE_CHECK", "DISABLE_REGISTRY_RESOLVE", "DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]
        return {f"PULUMI_{name}": "true" for name in switches} | {
            "PULUMI_HOME": str(self.folder / ".pulumi"),
            "PULUMI_BACKEND_URL": f"file://{self.folder}/backend",
            "PULUMI_CONFIG_PASSPHRASE": "made-up",
            "PULUMI_STACK": "dev",
        }

    def start(self, random, blocks):
        (self.folder / "backend").mkdir()
        if random.random() < 0.5:
            self.write("cloud/takes-no-secrets", "")
        self.write_code(blocks)
        return self.plain("stack", "init", "dev").returncode or self.apply_plain().returncode

    def write_code(self, blocks):
        resources = dict(entry for block in blocks for entry in spell(block, blocks))
        self.write("Pulumi.yaml", json.dumps({"name": "p", "runtime": "yaml", "resources": resources}, indent=1))

    def edit(self, random, old, new):
        for block in new:
            if block.name != "fresh" and random.random() < 0.1:
                block.options["label"] += "_moved"
        if random.random() < 0.15:
            self.plain("state", "taint", "--yes", random.choice(sorted(self.ids())))
        self.plain("refresh", "--yes", "--skip-preview")
        self.write_code(new)

    def state(self):
        checkpoint = json.loads((self.folder / "backend/.pulumi/stacks/p/dev.json").read_text())["checkpoint"]
        return [entry for entry in checkpoint["latest"]["resources"] if entry["type"] == "test:index:Thing"]

    def exposed_secrets(self):
        return [entry["urn"] for entry in self.state() if SECRET in json.dumps(entry)]

    def ids(self):
        return {entry["urn"] + (entry["id"] if entry.get("delete") else ""): entry["id"] for entry in self.state()}

    def apply_plain(self):
        return self.plain("up", "--yes", "--skip-preview")

    def plan_plain(self):
        done = self.plain("preview", "--json")
        return done, None if done.returncode else set(json.loads(done.stdout)["changeSummary"]) != {"same"}

    def apply(self, is_saved):
        return self.steered("--report", REPORTS, "pulumi", "up", "--yes")

    def is_clean(self):
        return self.steered("pulumi", "up", "--yes", "--expect-no-changes").returncode == 0
