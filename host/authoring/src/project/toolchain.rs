//! Runs each language's own tools.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use diffwarden_support::output::note;
use serde_json::Value as Json;

use super::{Language, go_component, put, sdk};

const TARGET: &str = "wasm32-unknown-unknown";
const LARGEST_OUTPUT: u64 = 1024 * files::MIB;
const CORRECT_IT: &str = "Correct what it reports above.";

/// Checks for the tools that a build cannot install itself.
pub fn check(language: Language, project: &Path) -> Result<()> {
    let ask = |program: OsString, arguments: &[&str]| {
        let output = Command::new(program).args(arguments).current_dir(project).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let runs = |program: &str, arguments: &[&str]| ask(program.into(), arguments).is_some();
    let need = |what: &str, is_there: bool, remedy: &str| {
        if is_there { Ok(()) } else { Err(Failure::new(format!("{what} is not installed"), remedy)) }
    };
    let system = |brew: &str, apt: &str| match env::consts::OS {
        "macos" => format!("Run `brew install {brew}`."),
        _ => format!("Run `sudo apt install {apt}`, or your system's equivalent."),
    };
    match language {
        Language::Rust => {
            need("Rust", runs("cargo", &["--version"]), "Run `curl -sSf https://sh.rustup.rs | sh`.")?;
            let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
            let library = ask(rustc, &["--print", "target-libdir", "--target", TARGET]);
            let has_target = library.is_some_and(|folder| Path::new(&folder).is_dir());
            need("Rust's WebAssembly target", has_target, &format!("Run `rustup target add {TARGET}`."))
        }
        Language::Typescript => {
            let is_recent = "process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)";
            need("Node.js 20 or later", runs("node", &["-e", is_recent]), &system("node", "nodejs npm"))?;
            need("npm", runs("npm", &["--version"]), &system("node", "npm"))
        }
        Language::Python => {
            need("Python 3 with venv", runs("python3", &["-c", "import ensurepip"]), &system("python", "python3-venv"))
        }
        Language::Go => {
            // `go:wasmexport` came with 1.24.
            let version = ask("go".into(), &["env", "GOVERSION"]).unwrap_or_default();
            let minor =
                version.split_once("go1.").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
            let is_recent = minor.and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor >= 24);
            need("Go 1.24 or later", is_recent, "Install it from https://go.dev/dl.")
        }
    }
}

/// Builds the project at this absolute path into a component.
pub fn build(language: Language, project: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().map_err(|error| files::unwritable(error).at(env::temp_dir().display()))?;
    let output = scratch.path().join(super::COMPONENT);
    match language {
        Language::Rust => return rust(project),
        Language::Go => return go(project, &output),
        Language::Typescript => typescript(project, &output)?,
        Language::Python => python(project, &output)?,
    }
    files::read(&output, LARGEST_OUTPUT)
}

fn rust(project: &Path) -> Result<Vec<u8>> {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--target", TARGET, "--message-format", "json-render-diagnostics"]);
    let messages = output_of(&mut cargo, project, "cargo")?;
    let messages =
        serde_json::Deserializer::from_slice(&messages).into_iter::<Json>().map_while(|message| message.ok());
    let paths = messages.filter_map(|message| message["filenames"].as_array().cloned()).flatten();
    let module =
        paths.filter_map(|path| path.as_str().map(str::to_owned)).filter(|path| path.ends_with(".wasm")).last();
    let module = module.ok_or_else(|| {
        Failure::new("cargo made no WebAssembly", r#"Put `crate-type = ["cdylib"]` under [lib] in Cargo.toml."#)
    })?;
    let module = files::read(Path::new(&module), LARGEST_OUTPUT)?;
    let encoded =
        wit_component::ComponentEncoder::default().validate(true).module(&module).and_then(|mut all| all.encode());
    encoded.map_err(|error| {
        let remedy = "List the policies in `diffwarden_sdk::export!`, and use no crate that needs a browser.";
        Failure::new(format!("its module cannot become a component: {error:#}"), remedy)
    })
}

fn go(project: &Path, module: &Path) -> Result<Vec<u8>> {
    let mut go = Command::new("go");
    // Without paths and the commit in it, the component changes only with its source.
    go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o"]).arg(module);
    // A workspace around the project would not know the SDK.
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0"), ("GOWORK", "off")]);
    run(&mut go, project, "go build")?;
    go_component::encode(files::read(module, LARGEST_OUTPUT)?).map_err(|error| {
        let remedy =
            "Call `diffwarden.Register` from `init` in the main package, and use no package that needs a browser.";
        Failure::new(format!("its module cannot become a component: {error:#}"), remedy)
    })
}

fn typescript(project: &Path, output: &Path) -> Result<()> {
    let compiler = "node_modules/@bytecodealliance/componentize-js";
    // Once the packages are there, they are the business of the author's own package manager.
    if !project.ancestors().any(|folder| folder.join(compiler).is_dir()) {
        note("Installing the packages of package.json.");
        let install = ["install", "--include=dev", "--no-audit", "--no-fund"];
        run(Command::new("npm").args(install), project, "npm install")?;
    }
    let script = Path::new(sdk::FOLDER).join("guest-sdk/typescript/build.mjs");
    run(Command::new("node").arg(script).arg(output), project, "the TypeScript build")
}

fn python(project: &Path, output: &Path) -> Result<()> {
    let environment = project.join(".venv");
    let (wanted, stamp) =
        (files::read(&project.join("requirements.txt"), files::MIB)?, environment.join("installed.txt"));
    if !fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
        note("Installing the packages of requirements.txt into .venv.");
        if !environment.join("bin/pip").exists() {
            run(Command::new("python3").args(["-m", "venv", ".venv"]), project, "python3 -m venv")?;
        }
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"];
        run(Command::new(environment.join("bin/python")).args(install), project, "pip install")?;
        put(&stamp, &wanted)?;
    }
    let sdk = project.join(sdk::FOLDER);
    let compiler = || {
        let mut command = Command::new(environment.join("bin/componentize-py"));
        command.args(["--quiet", "--world", "policy", "--wit-path"]).arg(sdk.join("wit"));
        command.env("VIRTUAL_ENV", &environment);
        command
    };
    // The bindings are for editors and type checkers; the build makes its own.
    fs::remove_dir_all(sdk.join("bindings")).ok();
    run(compiler().arg("bindings").arg(sdk.join("bindings")), project, "componentize-py")?;
    let mut componentize = compiler();
    componentize.args(["componentize", "diffwarden_guest", "-p", ".", "-p"]).arg(sdk.join("guest-sdk/python"));
    run(componentize.arg("--output").arg(output), project, "componentize-py")
}

/// All that the tool prints goes straight to the author, on standard error.
fn run(command: &mut Command, project: &Path, name: &str) -> Result<()> {
    output_of(command.stdout(io::stderr()), project, name).map(drop)
}

fn output_of(command: &mut Command, project: &Path, name: &str) -> Result<Vec<u8>> {
    let output = command.current_dir(project).stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| {
        Failure::new(
            format!("{name} cannot be started: {error}"),
            "If the project was moved, remove its .venv. Then build again.",
        )
    })?;
    if output.status.success() { Ok(output.stdout) } else { Err(Failure::new(format!("{name} failed"), CORRECT_IT)) }
}
