"""Draws child modules in which everything is switched off, as most of a public module is.

They name types that may have no instance anywhere. The engine still needs those schemas, at the apply too.
"""

TYPES = [f"{provider}_{kind}" for provider in ("five", "six") for kind in ("strict", "legacy", "lookup")]
NONE = ["count = var.create ? 1 : 0", 'for_each = var.create ? toset(["k"]) : toset([])']


def spell_type(random, kind, values):
    is_data, repetition = kind.endswith("lookup"), random.choice(NONE)
    name = f"{'data.' * is_data}{kind}.this"
    first = f"{name}[0]" if repetition.startswith("count") else f'{name}["k"]'
    value = random.choice([f"try({first}.name, null)", f"[for one in {name} : one.name]", f"length({name})"])
    values.append(value)
    return f'{"data" if is_data else "resource"} "{kind}" "this" {{\n{repetition}\nname = "idle"\n}}\n'


def draw_files(random, folder, providers, depth=0):
    """The files by which the module in `folder` calls an idle one, if it is drawn to."""
    if random.random() >= (0.7, 0.4, 0)[depth]:
        return {}
    values, child = [], f"{folder}/idle"
    code = "".join(spell_type(random, kind, values) for kind in random.sample(TYPES, random.randint(2, 5)))
    # An apply evaluates only the outputs that the plan did not know.
    values += ["timestamp()"]
    code += f'variable "create" {{ default = false }}\noutput "values" {{ value = [{", ".join(values)}] }}\n'
    repetition = random.choice(["", "", "", "count = 1", "count = 0", "for_each = {}"])
    call = f'module "idle" {{\nsource = "./idle"\n{repetition}\n}}\noutput "idle" {{ value = length(module.idle) }}\n'
    files = {f"{folder}/idle.tf": call, f"{child}/main.tf": providers + code}
    return files | draw_files(random, child, providers, depth + 1)
