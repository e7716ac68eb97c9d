"""The model's Terraform and OpenTofu."""

import base64
import hashlib
import json

import idle
from blocks import Reference, Sensitive
from world import REPORTS, SECRET, TOOLS, World, at

OPTIONAL = ["note", "secret", "ports", "disk", "parent", "link"]
PROVIDERS = """terraform {
  required_providers {
    five = { source = "example.com/test/five" }
    six  = { source = "example.com/test/six" }
  }
}
"""


def draw_options(random, block, earlier):
    options = {"type": f"{random.choice(['five', 'six'])}_{random.choice(['strict', 'legacy'])}", "label": block.name}
    options["creates_first"] = random.random() < 0.3
    options["prevents_destroy"] = random.random() < 0.04
    options["ignored"] = [path for path in ["size", "scaling[0].desired", "tags", "ports"] if random.random() < 0.15]
    options["trigger"] = random.choice(earlier).name if earlier and random.random() < 0.1 else None
    options["is_sensitive"] = random.random() < 0.1
    return options


def resource(block):
    return f"{block.options['type']}.{block.options['label']}"


def expression(value, blocks):
    if isinstance(value, Sensitive):
        return f"sensitive({json.dumps(value)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {expression(part, blocks)}" for key, part in value.items()) + "}"
    if not isinstance(value, Reference):
        return json.dumps(value)
    source = next(block for block in blocks if block.name == value.block)
    key = "" if source.keys is None else f"[{json.dumps(source.keys[0])}]"
    return f"{resource(source)}{key}.{value.attribute}"


def spell(block, blocks):
    options, is_counted = block.options, block.keys and block.keys[0] == 0
    suffix = "" if block.are_twins or not block.keys else "-${count.index}" if is_counted else "-${each.key}"
    lines = [f'resource "{options["type"]}" "{options["label"]}" {{', f'name = "{block.name}{suffix}"']
    if block.keys:
        lines.append(f"count = {len(block.keys)}" if is_counted else f"for_each = toset({json.dumps(block.keys)})")
    for attribute, value in block.values.items():
        if attribute in ("scaling", "disk"):
            for fields in value if isinstance(value, list) else [value]:
                lines += [f"{attribute} {{", *(f"{name} = {json.dumps(part)}" for name, part in fields.items()), "}"]
        elif attribute == "tags" and options["is_sensitive"]:
            lines.append(f"tags = sensitive({json.dumps(value)})")
        else:
            lines.append(f"{attribute} = {expression(value, blocks)}")
    # The engine alone prints a secret under `ignore_changes` when it replaces the object.
    ignored = [path for path in options["ignored"] if SECRET not in str(block.values.get(path))]
    triggers = [resource(other) for other in blocks if other.name == options["trigger"]]
    lines += ["lifecycle {", f"ignore_changes = [{', '.join(ignored)}]"]
    lines += [f"replace_triggered_by = [{', '.join(triggers)}]"] * len(triggers)
    lines += ["create_before_destroy = true"] * options["creates_first"]
    lines += ["prevent_destroy = true"] * options["prevents_destroy"]
    return "\n".join([*lines, "}", "}\n"])


def exposed_in(instance):
    """The planted secrets that an instance in the state has without a mark, or whose digest is in its note."""
    marks = [[step["value"] for step in path] for path in instance.get("sensitive_attributes", [])]
    marks = {".".join(str(step["value"] if isinstance(step, dict) else step) for step in path) for path in marks}
    private = json.loads(base64.b64decode(instance.get("private", "")) or "{}")
    note = json.loads(base64.b64decode(private.get("diffwarden", "")) or "{}")
    for path in ["secret", "note", "tags.owner"]:
        # The provider's schema marks `secret`.
        if SECRET in str(at(instance["attributes"], path)) and not {path, path.split(".")[0]} & (marks | {"secret"}):
            yield f"{path} has no mark"
        place = "".join(f'."{step}"' for step in path.split("."))
        for guess in (SECRET + letter for letter in "abcdefpqxyz" if note):
            parts = b"".join(len(part).to_bytes(8, "big") + part.encode() for part in [note["salt"], place, guess])
            if base64.b64encode(hashlib.sha256(parts).digest()[:8]).decode().rstrip("=") in json.dumps(note):
                yield f"the note has a digest of {path}"


class Project(World):
    optional = OPTIONAL
    draw_options = staticmethod(draw_options)
    refreshes = True

    def variables(self):
        return {"TF_DISABLE_PLUGIN_TLS": "1", "CHECKPOINT_DISABLE": "1"}

    def start(self, random, blocks):
        mirror = TOOLS / "test-provider/plugins"
        self.write(".terraformrc", f'provider_installation {{\nfilesystem_mirror {{ path = "{mirror}" }}\n}}\n')
        self.write("versions.tf", PROVIDERS)
        if random.random() < 0.3:
            self.write("main.tf", 'module "m" { source = "./m" }\n')
            self.write("m/versions.tf", PROVIDERS)
        for name, text in idle.draw_files(random, self.scope() or ".", PROVIDERS).items():
            self.write(name, text)
        self.write_code(blocks)
        return self.plain("init").returncode or self.plain("apply", "-auto-approve").returncode

    def scope(self):
        return "m" if (self.folder / "m").exists() else ""

    def write_code(self, blocks, more=""):
        self.write(f"{self.scope() or '.'}/code.tf", "".join(spell(block, blocks) for block in blocks) + more)

    def edit(self, random, old, new):
        more, prefix = "", "module.m." if self.scope() else ""
        for block in new:
            if block.name != "fresh" and random.random() < 0.1:
                former = resource(block)
                block.options["label"] += "_moved"
                more += f"moved {{\nfrom = {former}\nto = {resource(block)}\n}}\n"
            elif block.name == "fresh" and block.keys is None and random.random() < 0.7:
                values = dict.fromkeys([*OPTIONAL, "revision"]) | {"id": "id-imported", "name": "fresh", "disk": []}
                values |= {"zone": "a", "size": 9, "tags": {"owner": "r"}, "scaling": [{"desired": 9, "max": 20}]}
                self.write("cloud/id-imported.json", json.dumps(values))
                self.write("import.tf", f'import {{\nto = {prefix}{resource(block)}\nid = "id-imported"\n}}\n')
        for block in old:
            if all(other.name != block.name for other in new) and random.random() < 0.3:
                more += f"removed {{\nfrom = {resource(block)}\nlifecycle {{ destroy = false }}\n}}\n"
        if random.random() < 0.2:
            self.plain("taint", random.choice(sorted(self.ids())))
        self.write_code(new, more)

    def state(self):
        return json.loads((self.folder / "terraform.tfstate").read_text())["resources"]

    def exposed_secrets(self):
        return [found for entry in self.state() for instance in entry["instances"] for found in exposed_in(instance)]

    def ids(self):
        ids = {}
        for entry in self.state():
            name = ".".join(filter(None, [entry.get("module"), entry["type"], entry["name"]]))
            for instance in entry["instances"]:
                key = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
                ids[name + key + instance.get("deposed", "")] = instance["attributes"]["id"]
        return ids

    def apply_plain(self):
        return self.plain("apply", "-auto-approve")

    def plan_plain(self):
        """Returns the run, and whether it found changes, or None if it failed."""
        done = self.plain("plan", "-detailed-exitcode")
        return done, {0: False, 2: True}.get(done.returncode)

    def apply(self, is_saved):
        report = ("--report", REPORTS, self.engine)
        if not is_saved:
            return self.steered(*report, "apply", "-auto-approve")
        planned = self.steered(*report, "plan", "-out=saved")
        return planned if planned.returncode else self.steered(self.engine, "apply", "saved")

    def is_clean(self):
        return self.steered(self.engine, "plan", "-detailed-exitcode").returncode == 0
