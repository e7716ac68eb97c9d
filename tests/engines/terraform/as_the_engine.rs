//! Where nothing is steered, a run has the plain engine's result.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::{Project, TEST_PROVIDERS, block};
use crate::rig::{processes, signal, wait_until};
use crate::support::{BINARY, Run, repository, tool};

on_both_engines!(
    an_input_that_can_be_read_once_survives_the_passes,
    a_wrapper_cannot_do_away_with_the_approval,
    identical_data_sources_get_a_reply_each,
    version_constraints_are_checked,
    a_nested_engine_has_its_own_providers,
    nohup_is_obeyed_and_a_killed_engine_is_named,
    a_terragrunt_unit_has_its_configuration,
    progress_is_in_the_engines_words,
    a_typed_secret_is_neither_shown_nor_exported,
    any_temporary_folder_will_do,
    a_plan_that_fails_halfway_is_shown_as_the_engine_shows_it,
);

const IGNORE: &str = "[[ignore]]\npaths = ['size']";

fn bash(project: &Project, script: &str) -> Run {
    Run::of(project.scratch.command("bash").args(["-c", script, BINARY, project.engine]), b"")
}

fn an_input_that_can_be_read_once_survives_the_passes(engine: &'static str) {
    let code = |size| {
        block("five_strict", "a", &format!("size = {size}; note = var.x")) + "variable \"x\" { default = \"default\" }"
    };
    let project = Project::deployed(engine, &code(1));
    project.edit(&code(2));
    project.configure(IGNORE);
    for (value, script) in [
        ("fd", r#""$0" "$1" apply -auto-approve -var-file=<(echo 'x = "fd"')"#),
        ("stdin", r#"echo 'x = "stdin"' | "$0" "$1" apply -auto-approve -var-file /dev/stdin"#),
        ("fifo", r#"mkfifo v.json; echo '{"x": "fifo"}' >v.json & "$0" "$1" apply -auto-approve -var-file=v.json"#),
        ("link", r#"ln -s real l && "$0" "$1" plan -var x=link -out=l && "$0" "$1" apply real"#),
        ("saved", r#""$0" "$1" plan -var x=saved -out=f && "$0" "$1" apply <(cat f)"#),
    ] {
        bash(&project, script).exits(0);
        assert_eq!(project.cloud().values("a", "/note"), [value]);
    }
}

fn a_wrapper_cannot_do_away_with_the_approval(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, &block("five_strict", "a", ""));
    project.wrap("echo \"[command]$*\"\n$REAL \"$@\"\necho \"::debug::code $?\"");
    let answer = |line, typed: &str| Run::of(&mut project.command(line), typed.as_bytes());
    project.run("plan -detailed-exitcode").exits(2);
    for typed in ["no\n", " yes\n", "yes"] {
        answer("apply", typed).exits(1).says("Apply cancelled");
    }
    assert_eq!(project.cloud().take_journal(), [""; 0]);
    project.cloud().fail_once("create", "a");
    answer("apply", "yes\n").exits(1).says("told to fail");
    answer("apply", "yes\n").exits(0);
    project.run("plan -detailed-exitcode").exits(0);
    project.cloud().drift("a", "/note", "drifted");
    answer("apply -refresh-only", "no\n").exits(1).says("Apply cancelled");
    project.edit(&(block("five_strict", "a", "note = \"drifted\"") + "output \"o\" { value = 1 }"));
    answer("apply", "no\n").exits(1).says("Apply cancelled");
}

fn identical_data_sources_get_a_reply_each(engine: &'static str) {
    let project = Project::deployed(engine, &block("five_strict", "a", "size = 1"));
    project.edit(
        &(block("five_strict", "a", "size = 2") + "data \"six_draw\" \"d\" { count = 30 }\noutput \"o\" { value = 1 }"),
    );
    project.configure(IGNORE);
    project.apply();
    assert_eq!(project.instances("d").iter().map(|draw| draw["value"].to_string()).collect::<BTreeSet<_>>().len(), 30);
}

fn version_constraints_are_checked(engine: &'static str) {
    let project = Project::on_test_provider(engine, "");
    let require = |constraint: &str| {
        let versions = TEST_PROVIDERS.replace("five\" }", &format!("five\", version = \"{constraint}\" }}"));
        project.scratch.write("inner/main.tf", versions + &block("five_strict", "a", ""));
    };
    require("~> 1.0");
    project.edit("module \"m\" { source = \"./inner\" }");
    project.run("init").exits(0);
    project.run("plan").exits(0);
    require("< 1.0");
    project.plain("plan").exits(1);
    project.assert_refused("apply -auto-approve", "version constraints \"< 1.0.0\"");
    project.assert_refused("refresh", "init -upgrade");
    // The engine has the last word on a constraint that we cannot rule out.
    project.edit("");
    project.run("plan").exits(0);
}

fn a_nested_engine_has_its_own_providers(engine: &'static str) {
    let outer = |command: &str| {
        block(
            "five_strict",
            "outer",
            &format!("provisioner \"local-exec\" {{ command = \"cd nested && {command} apply -auto-approve\" }}"),
        )
    };
    let project = Project::on_test_provider(engine, &outer("NAME init && NAME"));
    project.scratch.write("nested/main.tf", block("five_strict", "inner", "") + TEST_PROVIDERS);
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["create outer", "create inner"]);
    project.scratch.write("nested/main.tf", block("five_strict", "inner", "size = 1") + TEST_PROVIDERS);
    project.edit(&outer(&format!("{BINARY} NAME")));
    project.run("apply -auto-approve -replace=five_strict.outer").exits(0);
    assert_eq!(project.cloud().take_journal(), ["delete outer", "create outer", "update inner"]);
    project.edit(&outer(&tool("engines/bin").join(engine).display().to_string()));
    project.run("apply -auto-approve -replace=five_strict.outer").exits(0);
    assert_eq!(project.cloud().take_journal(), ["delete outer", "create outer"]);

    // By its path too, it gets its own variables and none of the outer run's steering.
    project.scratch.write("nested/main.tf", block("five_strict", "inner", "size = 2") + TEST_PROVIDERS);
    project.scratch.write("nested/cloud/journal", "");
    project.edit(&outer(&format!("TEST_CLOUD=$PWD/cloud {}", tool("engines/bin").join(engine).display())));
    project.configure("[[set]]\npath = 'size'\nvalue = '7'");
    project.run("apply -auto-approve -replace=five_strict.outer").exits(0);
    assert_eq!(project.cloud().take_journal(), ["delete outer", "create outer"]);
    assert!(project.scratch.read("nested/cloud/journal").contains("\"size\":2"));
}

fn nohup_is_obeyed_and_a_killed_engine_is_named(engine: &'static str) {
    for is_killed in [false, true] {
        let project = Project::on_test_provider(
            engine,
            &(block("six_strict", "a", "") + &block("six_strict", "b", "link = six_strict.a.id")),
        );
        project.scratch.write("cloud/hold-create-a", "");
        let running =
            project.scratch.command("nohup").args([BINARY, engine, "apply", "-auto-approve"]).spawn().unwrap();
        wait_until("the create is under way", || project.scratch.path("cloud/held").exists());
        let (of_engine, _) =
            processes(&project.scratch).into_iter().find(|(_, command)| command.contains("\0-json\0")).unwrap();
        if is_killed {
            signal(of_engine, Signal::KILL);
            Run::from(running.wait_with_output().unwrap()).exits(1).says("signal 9 (SIGKILL)").says("force-unlock");
        } else {
            [running.id(), of_engine].into_iter().for_each(|id| signal(id, Signal::HUP));
            std::fs::remove_file(project.scratch.path("cloud/hold-create-a")).unwrap();
            Run::from(running.wait_with_output().unwrap()).exits(0).says("2 added");
        }
    }
}

fn a_terragrunt_unit_has_its_configuration(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, "");
    project.scratch.write("module/main.tf", block("five_strict", "db", "") + TEST_PROVIDERS);
    project.scratch.write("module/diffwarden.toml", "");
    project.scratch.write("repository/live/unit/terragrunt.hcl", "terraform { source = \"../../../module\" }");
    std::os::unix::fs::symlink(BINARY, project.scratch.path(engine)).unwrap();
    let (link, downloads) = (project.scratch.path(engine), project.scratch.path("downloads"));
    project.scratch.set("TG_TF_PATH", link.display()).set("TG_DOWNLOAD_DIR", downloads.display());
    let terragrunt = |subcommand| {
        let words = [
            "run",
            "--all",
            "--non-interactive",
            "--no-auto-provider-cache-dir",
            "--working-dir",
            "repository/live",
            subcommand,
        ];
        Run::of(project.scratch.command(tool("terragrunt/bin/terragrunt")).args(words), b"")
    };
    terragrunt("apply").exits(0).says("diffwarden found no diffwarden.toml");
    project.scratch.write("repository/diffwarden.toml", "[[protect]]");
    terragrunt("destroy").exits(1).says("repository/diffwarden.toml").says("vetoed by protect");
    assert_eq!(project.cloud().take_journal(), ["create db"]);
}

fn progress_is_in_the_engines_words(engine: &'static str) {
    let code = block(
        "six_strict",
        "a",
        "note = data.six_draw.d.value; provisioner \"local-exec\" { command = \"echo hello\" }",
    );
    let project = Project::on_test_provider(engine, &format!("{code}data \"six_draw\" \"d\" {{}}"));
    let progress = |run: Run| {
        let lines = run.stdout.lines().filter(|line| line.starts_with("data.") || line.starts_with("six_"));
        lines.map(|line| line.split(" after ").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let of_the_engine = progress(project.plain("apply -auto-approve").exits(0));
    assert!(of_the_engine.contains(&"six_strict.a (local-exec): hello".to_owned()));
    std::fs::remove_file(project.scratch.path("terraform.tfstate")).unwrap();
    assert_eq!(progress(project.apply()), of_the_engine);
}

fn a_typed_secret_is_neither_shown_nor_exported(engine: &'static str) {
    let variables = "variable \"password\" {\n  sensitive = true\n  description = \"For the admin.\"\n}\nvariable \"ports\" { type = list(number) }";
    let lines = "secret = var.password; ports = var.ports; provisioner \"local-exec\" { command = \"env >seen\" }";
    let project = Project::on_test_provider(engine, &(block("six_strict", "a", lines) + variables));
    let dialogue = serde_json::json!([
        ["Enter a value", "hunter2 ${x}\n"],
        ["Enter a value", "[80]\n"],
        ["Enter a value", "yes\n"]
    ]);
    let words = [&repository("tests/support/terminal.py"), &dialogue.to_string(), BINARY, engine, "apply"];
    Run::of(project.scratch.command("python3").args(words), b"")
        .exits(0)
        .says("For the admin.")
        .says("[80]")
        .never_says("hunter2");
    assert!(!project.scratch.read("seen").contains("hunter2"));
    assert_eq!(project.cloud().values("a", "/secret"), ["hunter2 ${x}"]);
    assert_eq!(project.cloud().values("a", "/ports/0"), [80]);
    Run::of(&mut project.command("plan"), b"x\n[\"hunter2\"]\n").exits(1).says("Invalid value").never_says("hunter2");
    project.last_plan.set("plan -var password=x -var ports=[]");
}

fn any_temporary_folder_will_do(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, "");
    let deep = "d".repeat(100);
    for folder in ["a:b", "a|b", &deep] {
        std::fs::create_dir(project.scratch.path(folder)).unwrap();
    }
    for (size, folder) in ["", "a:b", "a|b", &deep, "missing"].into_iter().enumerate() {
        project.scratch.set("TMPDIR", folder);
        project.edit(&block("six_strict", "a", &format!("size = {size}")));
        project.apply();
        assert_eq!(project.cloud().values("a", "/size"), [size]);
    }
    project.scratch.set("TMPDIR", "");

    // The engine's output does not go to that folder, which may be full.
    project.edit(&block("six_strict", "b", "provisioner \"local-exec\" { command = \"readlink /proc/$PPID/fd/1\" }"));
    project.apply().says("/memfd:");
}

fn a_plan_that_fails_halfway_is_shown_as_the_engine_shows_it(engine: &'static str) {
    let code = block("six_strict", "a", "ports = [1]") + "output \"o\" { value = tolist(six_strict.a.ports)[4] }";
    let project = Project::on_test_provider(engine, &code);
    for run in [project.plain("plan"), project.run("plan")] {
        run.exits(1).says("six_strict.a will be created").says("\nError: Invalid index\n");
    }
}
