// An inline program of the Automation API: dynamic.js OPERATION KUBECONFIG CRDS [faulty]
import * as pulumi from "@pulumi/pulumi";

type Props = { kubeconfig: string; crds: string[] };

const [operation, kubeconfig, crds, faulty] = process.argv.slice(2);
const calls = `${process.cwd()}/calls`;

async function note(what: string, props: Props) {
  (await import("node:fs")).appendFileSync(calls, `${what} ${props.kubeconfig} ${props.crds.join(",")}\n`);
}

const provider: pulumi.dynamic.ResourceProvider = {
  create: async (props) => note("create", props).then(() => ({ id: props.crds.join(), outs: props })),
  update: async (_id, _olds, props) => note("update", props).then(() => ({ outs: props })),
  delete: async (_id, props) => note("delete", props),
};
if (faulty) {
  provider.diff = async () => ({ changes: true, replaces: ["crds"] });
}

async function program() {
  const inputs = { kubeconfig: pulumi.secret(kubeconfig), crds: crds.split(",") };
  new (class extends pulumi.dynamic.Resource {})(provider, "wait", inputs);
}

async function main() {
  const settings = { stackName: "dev", projectName: "dynamic", program };
  const stack = await pulumi.automation.LocalWorkspace.createOrSelectStack(settings, { workDir: process.cwd() });
  if (operation === "preview") {
    console.log(JSON.stringify((await stack.preview()).changeSummary));
  } else {
    console.log((await (operation === "up" ? stack.up() : stack.destroy())).stdout);
  }
}

void main();
