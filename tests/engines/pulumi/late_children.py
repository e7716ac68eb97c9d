"""An inline program with two resources that no preview shows, since they are declared inside `apply`.

late_children.py VERSION [MODE]: a new version replaces all three, and deletes them first.
"""

import os
import sys

import pulumi
import pulumi.automation
import pulumi.dynamic

version, *mode = sys.argv[1:]


def note(what, props):
    with open(props["calls"], "a") as calls:
        calls.write(f"{what}\n")


class Provider(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        note("create", props)
        return pulumi.dynamic.CreateResult(props["link"], props)

    def diff(self, _id, olds, news):
        differs = olds["link"] != news.get("link")
        return pulumi.dynamic.DiffResult(differs, ["link"] if differs else [], delete_before_replace=True)

    def delete(self, _id, props):
        note("delete", props)


class Thing(pulumi.dynamic.Resource):
    pass


def declare(name, link, **more):
    return Thing(Provider(), name, {"calls": os.path.abspath("calls"), "link": link, **more})


def program():
    first = declare("first", version)
    first.id.apply(lambda _: [declare(name, first.id, mode="".join(mode)).id for name in ("second", "third")])


options = pulumi.automation.LocalWorkspaceOptions(work_dir=os.getcwd())
pulumi.automation.create_or_select_stack("dev", "dynamic", program, opts=options).up()
