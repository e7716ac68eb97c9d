//! Rego in real runs. `tests/rego` has the rest.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::pulumi::Stack;
use crate::support::Scratch;
use crate::terraform::{Project, block};

/// It says every place of its input, and each action. Pulumi's steps have no fixed order.
const SHAPE: &str = r#"package main
warn contains sprintf("%v", [path]) if walk(object.remove(input, ["steps"]), [path, _])
warn contains sprintf("%s %v", [step.urn, path]) if { some step in input.steps; walk(step, [path, _]) }
warn contains sprintf("%s %s", [step.op, step.urn]) if some step in input.steps
warn contains sprintf("%v %s", [one.change.actions, one.address]) if some one in input.resource_changes
"#;

fn thing(name: &str, mut properties: Json) -> Json {
    properties["name"] = name.into();
    json!({"type": "test:index:Thing", "properties": properties})
}

/// Holds the report of an engine command against that of `check` on the plain engine's plan.
#[track_caller]
fn assert_same_shape(scratch: &Scratch, plan: &str, command: &[&str]) {
    let messages = |command: &[&str]| -> BTreeSet<String> {
        scratch.run(&[&["-p", "shape.rego", "--offline", "--report", "json=report"], command].concat()).exits(0);
        let report: Json = serde_json::from_str(&scratch.read("report")).unwrap();
        let decisions =
            report["resources"].as_array().unwrap().iter().flat_map(|one| one["decisions"].as_array().unwrap());
        decisions.map(|decision| decision["reason"].as_str().unwrap().to_owned()).collect()
    };
    scratch.write("shape.rego", SHAPE);
    scratch.write("plain.json", plan);
    let (of_check, of_engine) = (messages(&["check", "plain.json"]), messages(command));
    assert!(of_check.len() > 50);
    assert_eq!((&of_check - &of_engine, &of_engine - &of_check), Default::default());
}

#[test]
fn terraform_gives_rego_the_input_of_check() {
    for engine in ["terraform", "tofu"] {
        let code = |lines: [&str; 2]| {
            block("five_strict", "same", "")
                + &block("five_strict", "updated", lines[0])
                + &block("six_strict", "replaced", lines[1])
        };
        let project = Project::deployed(engine, &code(["size = 1", "zone = \"a\""]));
        project.edit(&code(["size = 2", "zone = \"b\""]));
        project.plain("plan -out=plain").exits(0);
        assert_same_shape(&project.scratch, &project.plain("show -json plain").exits(0).stdout, &[engine, "plan"]);
    }
}

#[test]
fn pulumi_gives_rego_the_input_of_check() {
    let program = |size: u32, zone: &str| json!({"same": thing("same", json!({})), "updated": thing("updated", json!({"size": size})), "replaced": thing("replaced", json!({"zone": zone}))});
    let stack = Stack::deployed(&program(1, "a"));
    stack.edit(&program(2, "b"));
    assert_same_shape(&stack.scratch, &stack.plain("preview --json").exits(0).stdout, &["pulumi", "preview"]);
}

const MANDATORY: &str = "[[rego]]\nfiles = ['notes.rego']\nlevel = 'mandatory'\n";
const NOTES: &str = r#"package main
notes := array.concat(
    [one.change.after.note | some one in input.resource_changes; is_string(one.change.after.note)],
    [one.newState.inputs.note | some one in input.steps],
)
deny contains sprintf("it is %s", [note]) if { some note in notes; startswith(note, "bad") }
deny contains "two are the only one" if count([note | some note in notes; startswith(note, "only")]) > 1
"#;

/// Its note is known only once `source` exists.
fn late(name: &str, note: &str, lines: &str) -> String {
    block("five_strict", name, &format!("note = six_strict.source.id == \"\" ? \"\" : {note}; {lines}"))
}

fn guarded(engine: &'static str, code: &str) -> Project {
    let project = Project::deployed(engine, &block("five_strict", "it", ""));
    project.edit(&(block("six_strict", "source", "") + code));
    project.scratch.write("notes.rego", NOTES);
    project.configure(MANDATORY);
    project
}

#[test]
fn a_mandatory_rule_sees_through_sensitive() {
    let project = guarded("terraform", &block("five_strict", "it", "note = sensitive(\"bad news\")"));
    project.run("apply -auto-approve").exits(1).says("rego/main.deny: it is (secret)").never_says("bad news");
    project.edit(&(block("six_strict", "source", "") + &late("it", "sensitive(\"bad news\")", "")));
    project.run("apply -auto-approve").exits(1).says("rego/main.deny: its words are withheld").never_says("bad news");
    assert_eq!(project.cloud().take_journal(), ["create source"]);
}

#[test]
fn terraform_asks_a_mandatory_rule_again_before_the_call() {
    let project = guarded(
        "terraform",
        &(late("it", "\"fine\"", "") + &late("last", "\"bad news\"", "depends_on = [five_strict.it]")),
    );
    project.run("plan -out=saved").exits(0).says("cannot tell yet about").never_says("did not judge");
    project
        .run("apply saved")
        .exits(1)
        .says("vetoed by rego/main.deny: its words are withheld")
        .never_says("it is bad");
    assert_eq!(project.cloud().take_journal(), ["create source", "update it"]);

    let project = guarded("tofu", &(late("it", "\"only\"", "") + &late("last", "\"only\"", "")));
    project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
    assert_eq!(project.cloud().take_journal().len(), 2);
}

#[test]
fn impact_names_a_rule_that_only_the_apply_can_answer() {
    let project = guarded("terraform", &late("it", "\"bad\"", ""));
    project.configure("");
    project.run("plan --record records").exits(0);
    project.scratch.write("new.toml", MANDATORY);
    project.scratch.run(&["impact", "diffwarden.toml", "new.toml", "records"]).exits(1).says("Perhaps newly vetoed");
}

#[test]
fn a_dynamic_block_over_an_unknown_is_asked_about_when_a_saved_plan_is_applied() {
    for (device, code) in [("bad", 1), ("fine", 0)] {
        let disks = format!(
            "dynamic \"disk\" {{; for_each = six_strict.source.id != \"\" ? [1] : []; content {{; device = \"{device}\"; size = 1; }}; }}"
        );
        for saved_by_us in [true, false] {
            let project = guarded("terraform", &(block("five_strict", "it", "") + &block("six_strict", "new", &disks)));
            let rego = "package main\ndeny contains \"no\" if input.resource_changes[_].change.after.disk[_].device == \"bad\"";
            project.scratch.write("notes.rego", rego);
            if saved_by_us { project.run("plan -out=saved") } else { project.plain("plan -out=saved") }.exits(0);
            project.scratch.write("plan.json", project.run("show -json saved").stdout);
            project.scratch.run(&["check", "plan.json"]).says("six_strict.new (disk");
            project.run("apply saved").exits(code);
            assert_eq!(project.cloud().values("new", "/name").len(), usize::from(code == 0));
        }
    }
}

#[test]
fn a_late_question_has_the_ids_of_the_objects_that_were_created_before() {
    let project = guarded("terraform", &block("five_strict", "it", "link = six_strict.source.id"));
    let rego = "package main\ndeny contains b.address if {\nsome a in input.resource_changes\n\
        some b in input.resource_changes\nb.change.after.link == a.change.after.id\n}";
    project.scratch.write("notes.rego", rego);
    project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
    assert_eq!(project.cloud().take_journal(), ["create source"]);

    let project = guarded("terraform", &block("five_strict", "it", "link = six_strict.source.id"));
    let is_linked = "resources('six_strict').exists(one, one.after.id == after.link)";
    project.configure(&format!("[[veto]]\nlevel = 'mandatory'\ntypes = ['five_strict']\nif = \"!{is_linked}\""));
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["create source", "update it"]);
}

/// Forbids a `link` to one attribute of the resources that pass a test.
fn forbid_a_link(project: &Project, test: &str, attribute: &str) {
    let rego = format!(
        "package main\ndeny contains b.address if {{\nsome a in input.resource_changes\n{test}\n\
        some b in input.resource_changes\nb.change.after.link == a.change.after.{attribute}\n}}"
    );
    project.scratch.write("notes.rego", rego);
}

#[test]
fn a_late_question_has_each_value_that_was_computed_before() {
    let own = "resource \"terraform_data\" \"own\" {}\n";
    for (engine, source, attribute) in
        [("terraform", "six_strict.source", "revision"), ("tofu", "terraform_data.own", "id")]
    {
        let project = guarded(engine, &(block("five_strict", "it", &format!("link = {source}.{attribute}")) + own));
        forbid_a_link(&project, &format!("a.address == \"{source}\""), attribute);
        project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
        assert!(!project.cloud().take_journal().contains(&"update it".to_owned()));
    }
}

#[test]
fn each_of_several_identical_objects_has_its_own_id() {
    let twins = "resource \"six_strict\" \"twin\" {\ncount = 5\nname = \"twin\"\n}\n";
    for (engine, test, code) in [("terraform", "a.index == 3", 1), ("tofu", "a.index != 3", 0)] {
        let project = guarded(engine, &(block("five_strict", "it", "link = six_strict.twin[3].id") + twins));
        forbid_a_link(&project, test, "id");
        project.run("apply -auto-approve").exits(code);
        assert_eq!(project.cloud().take_journal().contains(&"update it".to_owned()), code == 0);
    }
}

#[test]
fn a_computed_value_that_a_rule_forbids_stops_no_other_call_and_is_reported_at_the_end() {
    for (test, code, words) in
        [("true", 1, "Every change was made"), ("\"create\" in a.change.actions", 0, "would have vetoed")]
    {
        let project = guarded("terraform", &late("it", "\"fine\"", ""));
        let rule = format!(
            "deny contains \"no\" if {{\nsome a in input.resource_changes\na.name == \"source\"\na.change.after.id\n{test}\n}}\n"
        );
        project.scratch.write("notes.rego", NOTES.to_owned() + &rule);
        project.run("apply -auto-approve").exits(code).says("mandatory rego/main.deny").says(words);
        assert_eq!(project.cloud().take_journal(), ["create source", "update it"]);
        project.run("plan").exits(code);
    }
}

#[test]
fn a_message_that_a_computed_value_draws_does_not_cover_for_a_late_value() {
    let project = guarded("terraform", &late("it", "\"bad\"", ""));
    let rule = "deny contains \"it is bad\" if {\nsome a in input.resource_changes\na.name == \"source\"\na.change.after.id\n}\n";
    project.scratch.write("notes.rego", NOTES.to_owned() + rule);
    project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
    assert_eq!(project.cloud().take_journal(), ["create source"]);
}

#[test]
fn a_delete_is_held_to_the_old_value_of_an_unknown() {
    let rego = "package main\ndeny contains \"in use\" if {\nsome gone in input.resource_changes\n\
        is_gone(gone)\ninput.resource_changes[_].change.after.note == gone.change.before.name\n}\n\
        is_gone(one) if \"delete\" in one.change.actions\n\
        deny contains \"bad\" if input.resource_changes[_].change.after.note == \"bad\"";
    for (note, code) in [("old", 1), ("bad", 0)] {
        let code_with = |user: String| block("six_strict", "source", "") + &user;
        let project = Project::deployed(
            "terraform",
            &(block("six_strict", "old", "") + &block("five_strict", "it", &format!("note = \"{note}\""))),
        );
        project.edit(&code_with(late("it", "\"new\"", "")));
        project.scratch.write("notes.rego", rego);
        project.configure(MANDATORY);
        project.run("apply -auto-approve").exits(code);
        assert_eq!(project.cloud().values("old", "/name").len(), code as usize);
    }
}

#[test]
fn a_strict_rule_on_deletes_waits_for_no_unknown() {
    let project = guarded("terraform", &late("new", "\"fine\"", ""));
    project.scratch.write("notes.rego", format!("{NOTES}guarded := \"delete\"\n"));
    project.run("plan").exits(0).says("deletes do not wait");
    for (test, code) in [("", 1), ("not ", 0)] {
        let rule = format!(
            "deny contains \"no\" if {{\nsome one in input.resource_changes\n{test}\"delete\" in one.change.actions\n\
            input.resource_changes[_].change.after.note == \"lock\"\n}}\n"
        );
        project.scratch.write("notes.rego", format!("{NOTES}{rule}"));
        project.run("plan").exits(code);
    }
    project.configure(&format!("{MANDATORY}unknown = 'veto'"));
    project.assert_refused("apply -auto-approve", "the plan does not show note");
}

#[test]
fn a_value_that_the_engines_own_provider_computes_is_named() {
    let project = guarded("terraform", "resource \"terraform_data\" \"own\" { input = \"bad\" }\n");
    project.scratch.write("notes.rego", NOTES.replace("after.note", "after.output"));
    project.run("plan").exits(0).says("did not judge values that the plan does not show: terraform_data.own (output)");
}

#[test]
fn a_repository_cannot_ignore_an_unknown_that_the_orgs_rule_waits_for() {
    let mut project = guarded("terraform", &late("it", "\"bad\"", "size = 2"));
    project.under_org(MANDATORY);
    project.configure("[[ignore]]\npaths = ['note']");
    project.assert_refused("apply -auto-approve", "note is not known yet, and the repository's steering cannot lift");
    project.configure("[[ignore]]\npaths = ['size']");
    project.run("plan").exits(0);

    let unnamed = "package main\ndeny contains \"no\" if \"bad\" in input.resource_changes[_].change.after";
    project.scratch.write("notes.rego", unnamed);
    project.configure("[[ignore]]\npaths = ['note']");
    project.assert_refused("apply -auto-approve", "note is not known yet, and the repository's steering cannot lift");
}

#[test]
fn an_update_that_turns_out_to_change_nothing_is_judged_at_the_end() {
    let veto =
        |actions: &str| format!("[[veto]]\nlevel = 'mandatory'\nif = \"after.note == 'bad'\"\nactions = [{actions}]");
    let always = veto("'no-op', 'update'");
    let failing = always.replace("after.note == 'bad'", "has(after.note) && int(after.note) > 1");
    for (config, code) in [(MANDATORY.to_owned(), 1), (always, 1), (veto("'update'"), 0), (failing, 1)] {
        let project = Project::deployed("tofu", &block("five_strict", "it", "note = \"bad\""));
        project.edit(&(block("six_strict", "source", "") + &late("it", "\"bad\"", "")));
        project.scratch.write("notes.rego", NOTES);
        project.configure(&config);
        project.run("apply -auto-approve").exits(code).says("Apply complete");
        project.run("plan").exits(code);
    }
}

#[test]
fn a_deferred_read_is_asked_about() {
    for (engine, name, code) in [("terraform", "bad", 1), ("tofu", "fine", 0)] {
        let read =
            format!("data \"six_lookup\" \"it\" {{ name = six_strict.source.id == \"\" ? \"\" : \"{name}\" }}\n");
        let project = guarded(engine, &(block("five_strict", "it", "") + &read));
        project
            .scratch
            .write(&format!("cloud/lookup-{name}.json"), json!({"name": name, "size": 1, "secret": "x"}).to_string());
        let rego = "package main\ndeny contains \"no\" if {\nsome one in input.resource_changes\n\
            one.type == \"six_lookup\"\none.change.after.name == \"bad\"\n}";
        project.scratch.write("notes.rego", rego);
        project.run("apply -auto-approve").exits(code).says("cannot tell yet about data.six_lookup.it (name)");
        assert_eq!(project.cloud().take_journal().len(), 2 - code as usize);
    }
}

#[test]
fn a_saved_plan_with_a_guard_on_a_dynamic_block_is_applied() {
    for (device, code) in [("bad", 1), ("fine", 0)] {
        let disks = format!(
            "dynamic \"disk\" {{; for_each = six_strict.source.id != \"\" ? [1] : []; content {{; device = \"{device}\"; size = 1; }}; }}"
        );
        let project = guarded("terraform", &(block("five_strict", "it", "") + &block("six_strict", "new", &disks)));
        project.configure("[[veto]]\nlevel = 'mandatory'\nif = \"after.disk.exists(one, one.device == 'bad')\"");
        project.run("plan -out=saved").exits(0);
        project.run("apply saved").exits(code).never_says("Plan again.");
        assert_eq!(project.cloud().values("new", "/name").len(), usize::from(code == 0));
    }
}

#[test]
fn a_late_value_of_a_resource_that_is_not_selected_is_asked_about() {
    let project = guarded("terraform", &late("it", "\"bad\"", ""));
    project.configure(&format!("{MANDATORY}addresses = ['six_strict.source']"));
    project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
    assert_eq!(project.cloud().take_journal(), ["create source"]);
}

#[test]
fn a_late_value_that_looks_like_an_address_is_still_vetoed() {
    let project = guarded("terraform", &late("it", "\"bad six_strict.source\"", ""));
    project.configure(&format!("{MANDATORY}types = ['five_strict']"));
    project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
    assert_eq!(project.cloud().take_journal(), ["create source"]);
}

#[test]
fn a_rule_that_is_not_asked_again_says_what_it_missed() {
    let project = guarded("terraform", &late("it", "\"bad\"", ""));
    project.configure("[[rego]]\nfiles = ['notes.rego']");
    project.run("plan").exits(0).says("did not judge values that the plan does not show: five_strict.it (note)");
    project.scratch.write("notes.rego", NOTES.replace(".note", ".link"));
    project.run("plan").exits(0).never_says("did not judge");
}

#[test]
fn an_ordinary_warning_is_not_given_as_advice_on_a_failure() {
    let project = guarded("terraform", &late("it", "\"bad\"", ""));
    project.configure(&format!("{MANDATORY}[[warn]]"));
    project.run("apply -auto-approve").exits(1).says("vetoed by rego").never_says("its provider failed");
}

#[test]
fn what_cannot_be_asked_in_time_gets_a_warning_or_a_veto() {
    let built_in = "resource \"terraform_data\" \"own\" { input = six_strict.source.id }\n";
    let project = guarded("terraform", &(late("it", "\"bad\"", "zone = \"b\"") + built_in));
    project.configure(&format!("{MANDATORY}unknown = 'veto'"));
    project.assert_refused("apply -auto-approve", "cannot tell: the plan does not show input");
    // The Rego names `note`, and not `input`.
    project.configure(MANDATORY);
    project.run("apply -auto-approve").exits(1).says("does not show note").never_says("does not show input");
    project.configure(&format!("{MANDATORY}unknown = 'warn'"));
    project
        .apply()
        .says("did not judge values")
        .says("five_strict.it (note)")
        .says("terraform_data.own (input)")
        .says("would have vetoed");
}

#[test]
fn pulumi_asks_a_mandatory_rule_again_before_the_call() {
    for (notes, reason, made) in [
        (["fine", "bad"], "it is bad id-", 2),
        (["only", "only"], "two are the only one", 2),
        (["fine", "fine"], "", 3),
    ] {
        let stack = Stack::deployed(&json!({"it": thing("it", json!({}))}));
        let [it, mut last] = [("it", notes[0]), ("last", notes[1])]
            .map(|(name, note)| thing(name, json!({"note": format!("{note} ${{source.id}}")})));
        last["options"] = json!({"dependsOn": ["${it}"]});
        stack.edit(&json!({"source": thing("source", json!({})), "it": it, "last": last}));
        stack.scratch.write("notes.rego", NOTES);
        stack.configure(MANDATORY);
        stack.run("up --yes").exits(i32::from(!reason.is_empty())).says("cannot tell yet about").says(reason);
        assert_eq!(stack.cloud().take_journal(), ["create source", "update it", "create last"][..made]);
    }
}

#[test]
fn late_calls_that_look_alike_are_all_counted() {
    for selector in ["", "types = ['six_strict']"] {
        let project = guarded("terraform", &late("twin", "\"only\"", "count = 2"));
        project.configure(&format!("{MANDATORY}{selector}"));
        project.scratch.write("notes.rego", format!("{NOTES}compared := \"five_strict\"\n"));
        project.run("apply -auto-approve").exits(1).says("vetoed by rego/main.deny");
        assert_eq!(project.cloud().values("twin", "/note"), ["only"]);
    }
}
