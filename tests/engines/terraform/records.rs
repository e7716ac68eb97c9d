//! Whose the record of carried values is: one state's and one run's, and never a way past the org.

use std::io::{BufRead, BufReader, Read, Write};

use super::{APPLY, Project, block};
use crate::support::repository;

on_one_engine!(terraform:
    a_retry_takes_no_name_that_has_been_passed_on,
    a_live_answer_beats_the_record,
    another_run_erases_nothing,
    nothing_is_deleted_without_a_record,
);
on_one_engine!(tofu:
    a_rename_does_not_lose_a_carried_value,
    a_new_state_inherits_nothing,
    only_a_proven_record_counts_as_the_orgs,
    a_record_of_version_1_is_used,
);

const CARRY_OVER: &str = "[[carry-over]]\npaths = ['size']\n";

fn group(zone: &str, size: u8) -> String {
    block("six_strict", "group", &format!("zone = \"{zone}\"; size = {size}"))
}

/// The group has a size of 9, and its code now calls for a replacement with 2.
fn due(engine: &'static str, config: &str) -> Project {
    let project = Project::deployed(engine, &group("a", 9));
    project.edit(&group("b", 2));
    project.configure(config);
    project
}

/// `operation` is `create`, or `finish` for a tainted object. Returns what the run printed.
#[track_caller]
fn stop_halfway(project: &Project, operation: &str) -> String {
    project.cloud().fail_once(operation, "group");
    let printed = project.run(APPLY).exits(1).says("told to fail").stderr;
    project.cloud().take_journal();
    printed
}

fn records(project: &Project) -> Vec<String> {
    let files = std::fs::read_dir(project.scratch.path(".terraform/diffwarden")).into_iter().flatten();
    files.map(|file| file.unwrap().path().display().to_string()).collect()
}

#[track_caller]
fn assert_applies(project: &Project, size: u8) {
    project.apply();
    assert_eq!(project.cloud().values("group", "/size"), [size]);
}

fn a_live_answer_beats_the_record(engine: &'static str) {
    let set = |path: &str, value: &str| format!("[[set]]\npath = '{path}'\nvalue = \"{value}\"\n");
    let of_the_old = set("size", "action == 'replace' ? before.size : 1");
    for (first, operation, corrected, size) in [
        (of_the_old.clone(), "create", of_the_old.clone(), 9),
        (of_the_old.clone(), "finish", set("size", "5"), 5),
        (of_the_old.clone(), "create", set("size", "2"), 2),
        (set("size", "7"), "create", set("note", "'meant'"), 2),
        (CARRY_OVER.to_owned(), "create", CARRY_OVER.to_owned() + &set("size", "2"), 2),
    ] {
        let project = due(engine, &first);
        stop_halfway(&project, operation);
        project.configure(&corrected);
        assert_applies(&project, size);
        assert_eq!(records(&project), [""; 0]);
    }
}

fn a_new_state_inherits_nothing(engine: &'static str) {
    let mut project = due(engine, CARRY_OVER);
    let printed = stop_halfway(&project, "create");
    std::fs::remove_file(project.scratch.path("terraform.tfstate")).unwrap();
    let pasted = printed.split("DIFFWARDEN_CARRIED='").nth(1).unwrap().split('\'').next().unwrap();
    project.scratch.set("DIFFWARDEN_CARRIED", pasted);
    project.run("plan").exits(0).says("belongs to another state");
    assert_applies(&project, 2);
}

fn another_run_erases_nothing(engine: &'static str) {
    let project = due(engine, CARRY_OVER);
    let mut waiting = project.command("apply").spawn().unwrap();
    let mut output = BufReader::new(waiting.stdout.take().unwrap());
    assert!(output.by_ref().lines().any(|line| line.unwrap().contains("Do you want")));
    stop_halfway(&project, "create");
    waiting.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    output.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(waiting.wait().unwrap().code(), Some(1));

    project.cloud().fail_once("create", "group");
    project.scratch.run(&["--skip", "carry-over", engine, "apply", "-auto-approve"]).exits(1);
    assert_applies(&project, 9);
    assert_eq!(records(&project), [""; 0]);
}

fn only_a_proven_record_counts_as_the_orgs(engine: &'static str) {
    let mut project = due(engine, "");
    project
        .under_org(&format!("{CARRY_OVER}level = 'mandatory'\n[[veto]]\nlevel = 'mandatory'\nif = 'after.size < 5'"));
    stop_halfway(&project, "create");
    let record = records(&project).remove(0);
    let genuine = project.scratch.read(&record);
    let forged = genuine.replace("\"value\":9", "\"value\":6");
    project.scratch.write(&record, &forged);
    project.assert_refused(APPLY, "would get this plan past a mandatory policy");

    project.scratch.write(&record, genuine);
    project.scratch.write(&record.replace(".json", "0.json"), &forged);
    project.scratch.set("DIFFWARDEN_CARRIED", forged);
    project.configure("[[set]]\npath = 'size'\nvalue = '7'");
    stop_halfway(&project, "create");
    assert_applies(&project, 9);
}

fn nothing_is_deleted_without_a_record(engine: &'static str) {
    let code = |zone, secret| block("six_strict", "group", &format!("zone = \"{zone}\"; secret = \"{secret}\""));
    let mut project = Project::deployed(engine, &code("a", "live"));
    project.edit(&code("b", "configured"));
    project.configure("[[carry-over]]\npaths = ['secret']");
    project.scratch.write(".terraform/diffwarden", "a file in the folder's place");
    project.assert_refused(APPLY, "carried values have to be recorded");
    std::fs::remove_file(project.scratch.path(".terraform/diffwarden")).unwrap();
    project.scratch.write("cache/keys", "a file in the folder's place");
    let cache = project.scratch.path("cache");
    project.scratch.set("DIFFWARDEN_CACHE_DIR", cache.display());
    project.assert_refused(APPLY, "no private cache for the key");
}

fn a_record_of_version_1_is_used(engine: &'static str) {
    let project = due(engine, CARRY_OVER);
    stop_halfway(&project, "create");
    let record = records(&project).remove(0);
    std::fs::remove_file(&record).unwrap();
    let stem = record.rsplitn(3, '-').last().unwrap();
    std::fs::copy(repository("tests/contract/carried-1.json"), format!("{stem}.json")).unwrap();
    assert_applies(&project, 9);
    assert_eq!(records(&project), [""; 0]);
}

fn a_rename_does_not_lose_a_carried_value(engine: &'static str) {
    let project = due(engine, CARRY_OVER);
    stop_halfway(&project, "create");
    let moved = "moved {\nfrom = six_strict.group\nto = six_strict.renamed\n}\n";
    project.edit(&(group("b", 2).replacen("group", "renamed", 1) + moved));
    for line in [APPLY, "apply -auto-approve -target=six_strict.renamed"] {
        project.assert_refused(line, "it may be the former six_strict.group");
    }
    project.edit(&group("b", 2));
    assert_applies(&project, 9);
}

fn a_retry_takes_no_name_that_has_been_passed_on(engine: &'static str) {
    let (project, renamed) =
        (due(engine, "[[carry-over]]\npaths = ['name']"), group("b", 2).replace("= \"group", "= \"new"));
    project.edit(&renamed);
    stop_halfway(&project, "create");
    project.edit(&(renamed + &group("b", 2).replacen("group", "other", 1)));
    project.assert_refused(APPLY, "six_strict.group would keep or get the name");
}
