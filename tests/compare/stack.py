"""Makes working copies of a root module, and edits them."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from processes import CannotCompare

LEFT_OUT = shutil.ignore_patterns(".git", ".terraform", "*.tfstate", "*.tfstate.*", "node_modules")
LOCAL_SOURCE = re.compile(r'^[^#\n]*?\bsource"?\s*[=:]\s*"(\.\.?(?:/[^"]*)?)"', re.MULTILINE)
TAGS = re.compile(r"^(?![ \t]*(?:#|//)).*?\b(?:tags|labels)\s*=\s*(?:merge\([^{)]*)?\{(?!\s*for\b)", re.MULTILINE)
TAG = '\n"compare" = "edited"\n'


def code_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if re.search(r"\.(tf|tofu|tfvars)(\.json)?$", file.name))


def local_modules(folder: Path, found: set[Path]) -> set[Path]:
    if folder not in found and folder.is_dir():
        found.add(folder)
        for file in code_files(folder):
            for source in LOCAL_SOURCE.findall(file.read_text()):
                local_modules(Path(os.path.normpath(folder / source)), found)
    return found


def copy_code(folder: Path, target: Path) -> Path:
    """Copies the module with the local ones that it calls, and returns its place within the copy."""
    if not folder.is_dir() or not code_files(folder):
        raise CannotCompare(f"{folder} has no Terraform files")
    top = Path(os.path.commonpath(local_modules(folder, set())))
    if target.is_relative_to(top):
        raise CannotCompare(f"the working folder {target} lies inside the code in {top}")
    # Links are followed, so that no edit reaches the original.
    shutil.copytree(top, target / top.name, ignore=LEFT_OUT, ignore_dangling_symlinks=True)
    place = top.name / folder.relative_to(top)
    # Overrides apply in the order of their names. The real backend holds somebody's real state.
    (target / place / "zzz_compare_override.tf").write_text('terraform {\n  backend "local" {}\n}\n')
    return place


def copy_initialised(source: Path, target: Path) -> None:
    def copy(old: str, new: str) -> None:
        # The AWS provider is over a gigabyte.
        (os.link if "/.terraform/providers/" in old else shutil.copy2)(old, new)

    shutil.copytree(source, target, symlinks=True, copy_function=copy)


def write_mirror(mirrors: Sequence[Path], folder: Path) -> Path:
    """Serves the mirrors' providers under the default hosts of both engines too. Returns the CLI configuration."""
    folder.mkdir()
    for package in (package for mirror in mirrors for package in mirror.glob("*/*/*/*/*_*")):
        own, *rest = package.parts[-5:]
        for host in {own, "registry.terraform.io", "registry.opentofu.org"}:
            link = folder.joinpath(host, *rest)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(package)
    config = folder.with_suffix(".tfrc")
    config.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{folder}" }}\n}}\n')
    return config


def with_tag(code: str) -> str:
    # In a data source, tags are a filter.
    blocks = re.split(r"^(?=\w)", code, flags=re.MULTILINE)
    return "".join(one if re.match(r"(data|variable)\b", one) else TAGS.sub(rf"\g<0>{TAG}", one) for one in blocks)


def with_default_tag(code: str) -> str:
    return re.sub(r'^provider "aws" \{\n', rf"\g<0>default_tags {{\ntags = {{{TAG}}}\n}}\n", code, flags=re.MULTILINE)


def edits(folder: Path, replacement: Sequence[str] | None) -> dict[str, str]:
    """The names and new texts of the files that the edit changes."""
    old = {file.name: file.read_text() for file in code_files(folder)}

    def changed_by(edit: Callable[[str], str]) -> dict[str, str]:
        return {name: edit(text) for name, text in old.items() if edit(text) != text}

    if replacement:
        found = changed_by(lambda text: text.replace(replacement[0], replacement[1]))
    else:
        found = changed_by(with_tag)
        if not found and any('variable "tags"' in text for text in old.values()):
            found = {"zzz_compare.auto.tfvars": f"tags = {{{TAG}}}\n"}
        found = found or changed_by(with_default_tag)
    if not found:
        raise CannotCompare("found nothing to edit in the root module; name a text that it has with --edit OLD NEW")
    return found
