"""An inline program with two resources that no preview shows, since they are declared inside `apply`."""

import os

import pulumi
import pulumi.automation
import pulumi.dynamic


class Provider(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        with open(props["calls"], "a") as calls:
            calls.write("create\n")
        return pulumi.dynamic.CreateResult("id", props)


class Thing(pulumi.dynamic.Resource):
    pass


def declare(name):
    return Thing(Provider(), name, {"calls": os.path.abspath("calls")})


def program():
    declare("first").id.apply(lambda _: [declare(name).id for name in ("second", "third")])


pulumi.automation.create_or_select_stack(
    "dev", "dynamic", program, opts=pulumi.automation.LocalWorkspaceOptions(work_dir=os.getcwd())
).up()
