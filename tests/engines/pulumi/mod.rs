//! Real Pulumi runs.

mod aliases;
mod aws;
mod command_line;
mod drift;
mod dynamic;
mod faults;
mod flags;
mod guesses;
mod invisible;
mod kept_secrets;
mod kubernetes;
mod late_guards;
mod notes;
mod passing_through;
mod process;
mod records;
mod rules;
mod secrets;
mod steering;
mod stranding;
mod terminal;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use base64::Engine as _;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};

use crate::cloud::{self, Cloud};
use crate::rig;
use crate::support::{BINARY, Run, Scratch, tool};

pub struct Stack {
    pub scratch: Scratch,
}

/// Whatever a test has done, the engine alone has to work on what is left. An inline program does that itself.
impl Drop for Stack {
    fn drop(&mut self) {
        let project = std::fs::read_to_string(self.scratch.path("Pulumi.yaml")).unwrap_or_default();
        if !std::thread::panicking() && project.contains(r#""runtime":"yaml""#) {
            let preview = self.plain("preview --stack dev");
            // The dynamic bridge leaves its own provider running.
            for (id, _) in rig::processes(&self.scratch) {
                Pid::from_raw(id as i32).inspect(|&id| _ = kill_process(id, Signal::KILL));
            }
            preview.exits(0);
        }
    }
}

impl Stack {
    /// A folder with a backend and a `PULUMI_HOME` of its own, and no project yet.
    pub fn empty() -> Self {
        let mut scratch = rig::scratch();
        for (name, version) in [("kubernetes", "4.25.0"), ("kubernetes", "4.24.0"), ("terraform-provider", "1.0.0")] {
            let (folder, binary) = (
                scratch.path(&format!(".pulumi/plugins/resource-{name}-v{version}")),
                format!("pulumi-resource-{name}"),
            );
            std::fs::create_dir_all(&folder).unwrap();
            symlink(tool("pulumi/bin").join(&binary), folder.join(binary)).unwrap();
        }
        // Only these two are on PATH, so that the providers are found as installed plugins.
        std::fs::create_dir(scratch.path("bin")).unwrap();
        for name in ["pulumi", "pulumi-language-yaml"] {
            symlink(tool("pulumi/bin").join(name), scratch.path("bin").join(name)).unwrap();
        }
        std::fs::create_dir(scratch.path("backend")).unwrap();
        let (backend, path) = (
            format!("file://{}", scratch.path("backend").display()),
            format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap()),
        );
        scratch.set("PULUMI_BACKEND_URL", backend).set("PATH", path).set("PULUMI_CONFIG_PASSPHRASE", "made-up");
        let (home, kubeconfig) = (scratch.path(".pulumi"), scratch.path(".kube/config"));
        scratch.set("PULUMI_HOME", home.display()).set("KUBECONFIG", kubeconfig.display());
        for name in [
            "PULUMI_SKIP_UPDATE_CHECK",
            "PULUMI_DISABLE_REGISTRY_RESOLVE",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION",
        ] {
            scratch.set(name, true);
        }
        Self { scratch }
    }

    pub fn new(resources: &Json) -> Self {
        let stack = Self::empty();
        stack.edit(resources);
        // Deriving a key from a passphrase would be half of each command's time.
        stack.run("stack init dev --secrets-provider awskms://alias/stacks").exits(0);
        stack
    }

    pub fn use_a_passphrase(&self) {
        self.plain("stack change-secrets-provider passphrase").exits(0);
    }

    /// A stack of the test provider's things.
    pub fn of_things(resources: &Json) -> Self {
        let mut stack = Self::new(resources);
        cloud::attach(&mut stack.scratch);
        let plugin = stack.scratch.path(".pulumi/plugins/resource-test-v1.0.0");
        std::fs::create_dir(&plugin).unwrap();
        symlink(tool("test-provider/bin/pulumi-resource-test"), plugin.join("pulumi-resource-test")).unwrap();
        stack
    }

    /// The same, deployed by the engine alone.
    pub fn deployed(resources: &Json) -> Self {
        let stack = Self::of_things(resources);
        stack.plain("up --yes --skip-preview").exits(0);
        stack.cloud().take_journal();
        stack
    }

    pub fn cloud(&self) -> Cloud<'_> {
        Cloud(&self.scratch)
    }

    /// JSON is YAML too.
    pub fn edit(&self, resources: &Json) {
        self.scratch.write("Pulumi.yaml", json!({"name": "p", "runtime": "yaml", "resources": resources}).to_string());
    }

    /// Adds keys to the project's file, until the next edit.
    pub fn extend_project(&self, keys: Json) {
        let mut project: Json = serde_json::from_str(&self.scratch.read("Pulumi.yaml")).unwrap();
        project.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.scratch.write("Pulumi.yaml", project.to_string());
    }

    pub fn write_script(&self, name: &str, body: &str) {
        self.scratch.write(name, format!("#!/bin/bash\n{body}\n"));
        std::fs::set_permissions(self.scratch.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn configure(&self, config: &str) {
        self.scratch.write("diffwarden.toml", config);
    }

    /// Makes the real AWS provider available as the package `aws`, through the dynamic bridge.
    pub fn bridge_aws(&self, types: &[&str]) {
        symlink(tool("mirror/aws/terraform-provider-aws"), self.scratch.path("terraform-provider-aws")).unwrap();
        let parameter =
            json!({"local": {"path": self.scratch.path("terraform-provider-aws")}, "includes": types}).to_string();
        let parameterization = json!({"name": "aws", "version": "0.0.0", "value": base64::engine::general_purpose::STANDARD.encode(parameter)});
        let declaration = json!({"packageDeclarationVersion": 1, "name": "terraform-provider", "version": "1.0.0", "parameterization": parameterization});
        self.scratch.write("sdks/aws.yaml", declaration.to_string());
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command(BINARY);
        command.arg("pulumi").args(line.split(' '));
        command
    }

    /// `diffwarden pulumi ...`, with the words split at spaces.
    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line), b"")
    }

    /// The engine alone.
    pub fn plain(&self, line: &str) -> Run {
        Run::of(self.scratch.command(tool("pulumi/bin/pulumi")).args(line.split(' ')), b"")
    }

    #[track_caller]
    pub fn up(&self) -> Run {
        self.run("up --yes").exits(0)
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        self.run("preview --expect-no-changes").exits(0);
    }

    pub fn state(&self) -> String {
        self.scratch.read("backend/.pulumi/stacks/p/dev.json")
    }

    /// The resource of this name in the state. Null if there is none.
    pub fn resource(&self, name: &str) -> Json {
        let state: Json = serde_json::from_str(&self.state()).unwrap();
        let mut resources = state["checkpoint"]["latest"]["resources"].as_array().into_iter().flatten();
        resources
            .find(|resource| resource["urn"].as_str().unwrap().ends_with(&format!("::{name}")))
            .cloned()
            .unwrap_or_default()
    }
}

pub fn thing(name: &str, mut properties: Json) -> Json {
    properties["name"] = name.into();
    json!({"type": "test:index:Thing", "properties": properties})
}

pub fn with_options(mut resource: Json, options: Json) -> Json {
    resource["options"] = options;
    resource
}

pub fn aws_provider() -> Json {
    let settings = json!({"region": "us-east-1", "skipMetadataApiCheck": "true", "skipCredentialsValidation": true, "skipRequestingAccountId": true});
    json!({"type": "pulumi:providers:aws", "properties": settings})
}

pub fn in_aws(name: &str, properties: Json) -> Json {
    let module = format!("{}{}", name[..1].to_lowercase(), &name[1..]);
    json!({"type": format!("aws:index/{module}:{name}"), "properties": properties, "options": {"provider": "${cloud}"}})
}

pub fn eks_cluster(name: &str, role: &str) -> Json {
    in_aws("EksCluster", json!({"name": name, "roleArn": role, "vpcConfig": {"subnetIds": ["subnet-1", "subnet-2"]}}))
}

pub fn kubeconfig(server: &str) -> Json {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "u", "user": {"token": "test-token"}}],
    })
}

/// A stack whose default Kubernetes provider reaches the API server.
pub fn on_kubernetes(cluster: &str, resources: &Json) -> Stack {
    let stack = Stack::new(resources);
    stack.scratch.write(".kube/config", kubeconfig(&rig::open_endpoint(cluster)).to_string());
    stack
}

pub fn config_map(name: &str, data: Json) -> Json {
    json!({"type": "kubernetes:core/v1:ConfigMap", "properties": {"metadata": {"name": name}, "data": data}})
}
