//! The user's edits beside the changes that were made outside the code.

use serde_json::json;

use super::{APPLY, Project, block};

on_one_engine!(terraform:
    a_hotfix_outlasts_a_secret_that_comes_or_goes_beside_it,
    a_repository_cannot_blind_the_orgs_guard_by_turning_notes_off,
    a_secret_hotfix_that_the_code_took_in_can_be_edited_back,
    a_hotfix_outlasts_a_time_under_ignore_changes,
    a_cut_with_no_note_and_no_drift_stops_once,
    a_hotfix_is_named_and_can_be_kept_while_edits_go_through,
    a_rule_replaces_an_unchanged_object_inside_a_module,
);
on_one_engine!(tofu:
    dropping_a_hotfixed_value_from_the_code_is_an_edit,
    an_edit_is_not_taken_for_drift_after_its_update_failed,
    a_machine_without_the_key_warns_as_it_undoes_a_secret_hotfix,
    a_hotfix_that_an_update_finds_beside_it_is_kept,
    a_store_that_was_deleted_outside_is_named,
    an_unchanged_object_is_noted_but_not_with_what_ignore_changes_hides,
    rules_see_the_engines_variables_and_a_destroy,
);

const KEEP: &str = "[[ignore]]\npaths = ['**']\nwhen = 'drifted'\nexpires = 2999-01-01";

fn a_hotfix_is_named_and_can_be_kept_while_edits_go_through(engine: &'static str) {
    let code =
        |size: u8, owner: &str| block("five_legacy", "db", &format!("size = {size}; tags = {{ owner = \"{owner}\" }}"));
    let project = Project::deployed(engine, &code(5, "a"));
    let live = || ["/size", "/tags"].map(|path| project.cloud().values("db", path).remove(0));
    project.cloud().drift("db", "/size", 50);
    project.cloud().drift("db", "/tags", json!({"owner": "a", "incident": "7"}));
    let warned = project.run("plan").exits(0).says("size = 50 -> 5 # undoes a change made outside the code");
    warned.says("outside-changes: this takes back what was changed outside the code: size, tags.incident");

    project.configure(KEEP);
    project.edit(&code(5, "b"));
    project.apply().says("2 of your code's values are not in force").never_says("outside-changes");
    project.apply().says("No changes. 2 of your code's").never_says("matches the configuration");
    assert_eq!(live(), [json!(50), json!({"owner": "b", "incident": "7"})]);
    project.scratch.run(&["--fail-on-held", engine, "plan", "-detailed-exitcode"]).exits(2);
    project.scratch.run(&["--fail-on-held", engine, "plan"]).exits(1).says("--fail-on-held");

    project.edit(&code(8, "b"));
    project.run("plan -out=saved").exits(0).says("size = 50 -> 8 # overwrites a change made outside the code");
    project.run("apply saved").exits(0).says("1 of your code's values is not in force");
    assert_eq!(live(), [json!(8), json!({"owner": "b", "incident": "7"})]);

    project.configure(&KEEP.replace("2999", "2001"));
    project.apply().says("the rule ignore expired on 2001-01-01").says("outside the code: tags.incident");
    project.edit(&code(5, "b"));
    project.apply().never_says("outside the code");
    project.scratch.run(&["--fail-on-held", engine, "plan", "-detailed-exitcode"]).exits(0);
}

fn an_unchanged_object_is_noted_but_not_with_what_ignore_changes_hides(engine: &'static str) {
    let code = |size: u8, zone: &str| {
        let ignoring = format!("size = 2; zone = \"{zone}\"; lifecycle {{ ignore_changes = [size] }}");
        block("six_strict", "plain", &format!("size = {size}")) + &block("six_strict", "ignoring", &ignoring)
    };
    let project = Project::deployed(engine, &code(3, "a"));
    project.cloud().drift("ignoring", "/size", 9);
    let remembers = "[[warn]]\nif = \"last_configured('size') > after.size\"\nreason = \"${address} was ${last_configured('size')}\"";
    project.configure(&format!("[[rules]]\npolicy = 'owned'\npaths = ['size']\nkeep = 'count'\n{remembers}"));
    project.apply().says("No changes.");
    project.edit(&code(1, "b"));
    project.run("plan").exits(0).says("six_strict.plain was 3").never_says("ignoring was 9");
    project.apply();
    assert_eq!(project.cloud().values("plain", "/size"), [1]);
}

fn a_rule_replaces_an_unchanged_object_inside_a_module(engine: &'static str) {
    let project = Project::on_test_provider(engine, "");
    let thing = |type_name: &str, name: &str, size: &str| {
        format!("resource \"{type_name}\" \"it\" {{\nname = \"{name}-${{var.name}}\"\nsize = {size}\n}}\n")
    };
    let inner = thing("six_strict", "image", "var.size") + &thing("five_legacy", "server", "1");
    project.scratch.write(
        "inner/main.tf",
        format!("variable \"name\" {{}}\nvariable \"size\" {{}}\n{inner}{}", super::TEST_PROVIDERS),
    );
    let code = |size: u8| {
        format!(
            "module \"m\" {{\nsource = \"./inner\"\nfor_each = {{ a = {size}, b = 1 }}\nname = each.key\nsize = each.value\n}}"
        )
    };
    project.edit(&code(1));
    project.run("init").exits(0);
    let trigger = "resources('six_strict').exists(it, it.module == module && it.action == 'update')";
    project.configure(&format!("[[replace]]\ntypes = ['five_legacy']\nif = \"{trigger}\""));
    project.apply();
    project.cloud().take_journal();
    project.edit(&code(2));
    project.apply();
    let mut journal = project.cloud().take_journal();
    journal.sort();
    assert_eq!(journal, ["create server-a", "delete server-a", "update image-a"]);
    project.assert_clean();
}

fn rules_see_the_engines_variables_and_a_destroy(engine: &'static str) {
    let variables = "variable \"env\" { default = \"prod\" }\nvariable \"pin\" { default = \"open-sesame\" }\n";
    let code =
        |count: u8| format!("{variables}{}", block("six_strict", "a", &format!("count = {count}; secret = var.pin")));
    let project = Project::deployed(engine, &code(1));
    project
        .configure("[[veto]]\nif = \"destroy && engine_vars.env == 'prod'\"\nreason = 'not with ${engine_vars.pin}'");
    project.assert_refused("destroy -auto-approve", "not with (sensitive value)");
    project.assert_refused("destroy -auto-approve -target=six_strict.a", "vetoed by veto");
    project.run("plan -destroy -var=env=dev").exits(0);
    project.edit(&code(0));
    project.run(APPLY).exits(0).says("1 destroyed");
}

fn a_cut_with_no_note_and_no_drift_stops_once(engine: &'static str) {
    let code = |size: u8| block("five_legacy", "group", &format!("size = {size}"));
    let project = Project::deployed(engine, &code(3));
    project.configure("[[rules]]\npolicy = 'owned'\npaths = ['size']\nkeep = 'count'");
    project.edit(&code(2));
    project.assert_refused(APPLY, "To go to 2, skip this policy once. To stay at 3, put that in the code");
    project.scratch.run(&["--skip", "owned=five_legacy.group", engine, "apply", "-auto-approve"]).exits(0);
    project.edit(&code(1));
    project.apply();
    assert_eq!(project.cloud().values("group", "/size"), [1]);
}

fn a_store_that_was_deleted_outside_is_named(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "a", ""));
    let id = project.instances("a")[0]["id"].as_str().unwrap().to_owned();
    std::fs::remove_file(project.scratch.path(&format!("cloud/{id}.json"))).unwrap();
    project.plain("plan -out=saved").exits(0);
    let as_a_bucket = project.plain("show -json saved").stdout.replace("six_strict", "aws_s3_bucket");
    project.scratch.pipe(&["check", "--offline", "-"], as_a_bucket).exits(0).says("comes back empty");
}

fn an_edit_is_not_taken_for_drift_after_its_update_failed(engine: &'static str) {
    let code = |size: u8| block("five_legacy", "db", &format!("size = {size}; note = \"mine\""));
    let project = Project::deployed(engine, &code(1));
    project.configure(KEEP);
    project.cloud().drift("db", "/note", "hotfix");
    for size in [2, 3] {
        project.edit(&code(size));
        project.cloud().fail_once("update", "db");
        project.scratch.write("cloud/stores-the-plan", "");
        project.run(APPLY).exits(1);
        assert_eq!(project.instances("db")[0]["size"], size);
        project.apply().never_says("outside the code");
        assert_eq!(
            ["/size", "/note"].map(|path| project.cloud().values("db", path).remove(0)),
            [json!(size), json!("hotfix")]
        );
    }
}

fn a_secret_hotfix_that_the_code_took_in_can_be_edited_back(engine: &'static str) {
    let code = |secret: &str| block("six_strict", "db", &format!("size = 1; secret = \"{secret}\""));
    let project = Project::deployed(engine, &code("first"));
    project.configure(KEEP);
    project.cloud().drift("db", "/secret", "second");
    project.cloud().drift("db", "/size", 9);
    for (secret, live) in [("first", "second"), ("first", "second"), ("second", "second"), ("first", "first")] {
        project.edit(&code(secret));
        project.apply();
        assert_eq!(
            ["/secret", "/size"].map(|path| project.cloud().values("db", path).remove(0)),
            [json!(live), json!(9)]
        );
    }
}

fn a_machine_without_the_key_warns_as_it_undoes_a_secret_hotfix(engine: &'static str) {
    let code = |secret: &str| block("six_strict", "db", &format!("size = 1; secret = \"{secret}\""));
    let mut project = Project::deployed(engine, &code("first"));
    project.configure(KEEP);
    project.cloud().drift("db", "/secret", "second");
    project.apply();
    let cache = project.scratch.path("another-cache").display().to_string();
    project.scratch.variables.push(("DIFFWARDEN_CACHE_DIR".into(), cache));
    project.apply().says("this takes back what was changed outside the code: secret");
    project.apply();
    project.edit(&code("third"));
    project.apply().never_says("takes back");
}

fn a_hotfix_outlasts_a_time_under_ignore_changes(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "db", "size = 1"));
    project.configure(KEEP);
    project.cloud().drift("db", "/size", 9);
    let ignoring = "size = 1; note = \"n\"; lifecycle { ignore_changes = [size] }";
    for (lines, size) in [("size = 1", 9), (ignoring, 9), (ignoring, 9), ("size = 1; note = \"n\"", 9), ("size = 2", 2)]
    {
        project.edit(&block("six_strict", "db", lines));
        project.apply();
        assert_eq!(project.cloud().values("db", "/size"), [size], "{lines}");
    }
}

fn a_hotfix_that_an_update_finds_beside_it_is_kept(engine: &'static str) {
    let code = |note: &str| block("six_strict", "db", &format!("size = 1; note = \"{note}\""));
    let project = Project::deployed(engine, &code("one"));
    project.configure(KEEP);
    project.edit(&code("two"));
    project.run("plan -out=saved").exits(0);
    // As with a provider that sends only what the plan changes.
    project.scratch.write("cloud/lies-db", "{\"size\": 9}");
    project.run("apply saved").exits(0);
    project.shell("rm cloud/lies-db");
    project.apply().says("ignore size = 9 instead of 1");
    project.run("plan --observe").exits(0).says("does not read the state's notes");
    assert_eq!(project.cloud().values("db", "/size"), [9]);
}

fn dropping_a_hotfixed_value_from_the_code_is_an_edit(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "db", "size = 1; tags = { a = \"1\", b = \"1\" }"));
    project.configure(KEEP);
    project.cloud().drift("db", "/tags", json!({"a": "hot", "b": "1", "c": "new"}));
    project.apply();
    project.edit(&block("six_strict", "db", "size = 1; tags = { b = \"1\" }"));
    project.apply().says("this takes back what was changed outside the code: tags.a");
    assert_eq!(project.cloud().values("db", "/tags"), [json!({"b": "1", "c": "new"})]);
}

fn a_repository_cannot_blind_the_orgs_guard_by_turning_notes_off(engine: &'static str) {
    let mut project = Project::deployed(engine, &block("six_strict", "db", "size = 1"));
    project.under_org("[[veto]]\nname = 'hotfix'\nlevel = 'mandatory'\nif = 'drifted(\"size\")'");
    project.configure("notes = false");
    project.run("plan").exits(1).says("a repository cannot turn them off");
}

fn a_hotfix_outlasts_a_secret_that_comes_or_goes_beside_it(engine: &'static str) {
    let code =
        |zone: &str, tag: &str| block("six_strict", "db", &format!("zone = {zone}; tags = {{ a = \"x\"{tag} }}"));
    let project = Project::deployed(engine, &code("\"z\"", ""));
    project.configure(KEEP);
    project.cloud().drift("db", "/tags/a", "hot");
    project.cloud().drift("db", "/zone", "hot");
    for (zone, tag) in [
        ("\"z\"", ""),
        ("sensitive(\"z\")", ""),
        ("sensitive(\"z\")", ", b = sensitive(\"s\")"),
        ("sensitive(\"z\")", ""),
    ] {
        project.edit(&code(zone, tag));
        project.apply();
        project.apply().says("No changes.");
        assert_eq!(["/zone", "/tags/a"].map(|path| project.cloud().values("db", path).remove(0)), ["hot"; 2]);
    }
}

#[test]
fn a_hotfix_that_is_carried_over_is_still_one() {
    let code =
        |zone: &str, note: &str| block("six_strict", "db", &format!("zone = {zone:?}; size = 5; note = {note:?}"));
    let project = Project::on_test_provider("terraform", &code("a", "old"));
    project.configure(&format!("{KEEP}\n[[carry-over]]\npaths = ['size', 'note']"));
    project.apply();
    project.cloud().drift("db", "/size", 9);
    project.cloud().drift("db", "/note", "hot");
    project.edit(&code("b", "edited"));
    project.apply();
    project.apply();
    assert_eq!(
        ["/size", "/note"].map(|path| project.cloud().values("db", path).remove(0)),
        [json!(9), json!("edited")]
    );
}

#[test]
fn an_edit_stays_one_when_another_hotfix_is_kept() {
    let disk = |device: &str| format!("; disk {{; device = {device:?}; size = 0; }}");
    let project = Project::on_test_provider("terraform", &block("six_strict", "db", &format!("size = 5{}", disk("a"))));
    project.configure(KEEP);
    project.apply();
    project.cloud().drift("db", "/size", 9);
    project.cloud().drift("db", "/disk/0/size", 7);
    project.edit(&block("six_strict", "db", "size = 5"));
    project.apply().says("outside-changes");
    assert_eq!(["/size", "/disk"].map(|path| project.cloud().values("db", path).remove(0)), [json!(9), json!([])]);
}
