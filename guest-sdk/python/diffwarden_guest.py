"""Connects the policies of `policy.py` to the component's exports. Only the build uses this file."""

import importlib
import inspect
import io
import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import cast

from componentize_py_types import Err
from diffwarden_sdk import Change, Policy, Value, log
from diffwarden_sdk._policy import defined
from diffwarden_sdk._value import from_wire
from wit_world import exports
from wit_world.imports import host

# The build runs this and keeps the memory. There are no files to import from afterwards.
_PROJECT = os.path.dirname(importlib.import_module("policy").__file__ or "") + "/"


class _Log(io.TextIOBase):
    """Makes `print` a way to log."""

    unfinished = ""

    def write(self, text: str) -> int:
        *lines, self.unfinished = (self.unfinished + text).split("\n")
        for line in lines:
            log(line)
        return len(text)


class Guest(exports.Guest):
    def describe(self) -> str:
        return json.dumps({"manifest": 1, "policies": [policy.declaration for policy in defined]}, default=repr)

    def validate(self, policy: str, settings: list[host.Node]) -> None:
        values = cast(Mapping[str, Value], from_wire(settings))
        _call(policy, lambda found: found.validate(values) if found.validate else None)

    def evaluate(self, policy: str, change: host.Entry, run: host.Run) -> None:
        _call(policy, lambda found: found.evaluate(Change(change, run)))


def _call(name: str, action: Callable[[Policy], object]) -> None:
    sys.stdout = sys.stderr = _Log()
    try:
        result = action({policy.name: policy for policy in defined}[name])
        # Its body would never run, and the change would pass unjudged.
        if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
            raise TypeError("a policy cannot be async or a generator")
    except BaseException as error:
        raise Err(_explain(error)) from None


def _explain(error: BaseException) -> str:
    """The message, and the innermost line that is the author's."""
    message = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_filename.startswith(_PROJECT):
            return f"{message} ({frame.f_code.co_filename.removeprefix(_PROJECT)}:{line})"
    return message
