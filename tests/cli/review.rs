//! What a reviewer reads, and what a platform team asks of many plans.

use serde_json::{Value as Json, json};

use crate::support::{Run, Scratch, repository};

fn plan(changes: impl IntoIterator<Item = Json>) -> String {
    json!({"diffwarden_changes": 1, "changes": Json::from_iter(changes)}).to_string()
}

fn updates(count: usize, path: &'static str) -> impl Iterator<Item = Json> {
    (0..count).map(
        move |n| json!({"address": format!("t.{path}[{n}]"), "type": "t", "before": {path: n}, "after": {path: n + 1}}),
    )
}

fn deletes(count: usize, type_name: &'static str) -> impl Iterator<Item = Json> {
    (0..count).map(move |n| json!({"address": format!("{type_name}.gone[{n}]"), "type": type_name, "before": {"n": n}}))
}

#[track_caller]
fn assert_order(run: &Run, texts: &[&str]) {
    let places: Vec<_> = texts
        .iter()
        .map(|text| run.stdout.find(text).unwrap_or_else(|| panic!("no {text} in {}", run.stdout)))
        .collect();
    assert!(places.is_sorted(), "{texts:?} in {}", run.stdout);
}

#[test]
fn a_report_leads_with_what_is_at_stake_and_folds_the_rest() {
    let scratch =
        Scratch::with_config("[[protect]]\ntypes = ['db']\nreason = 'PRECIOUS'\n[[ignore]]\npaths = ['held']");
    scratch.write(
        "plan.json",
        plan(updates(700, "ttl").chain(updates(20, "held")).chain(deletes(1, "vpc")).chain(deletes(2, "db"))),
    );
    for format in ["text", "markdown"] {
        let run = scratch
            .run(&["check", "plan.json", "-o", format])
            .exits(1)
            .says("20 resources will not change, since values are kept by ignore (20)");
        assert_order(&run, &["db.gone[1]", "vpc.gone[0]", "700 resources: only ttl"]);
        assert_eq!((run.stdout.matches("PRECIOUS").count(), run.stdout.matches("To go without").count()), (1, 1));
        run.says("--skip 'protect=db.gone[0]' --skip 'protect=db.gone[1]'")
            .never_says("t.ttl[699]")
            .never_says("t.held[");
    }
    scratch.run(&["check", "plan.json", "--expand"]).says("t.ttl[699]").says("t.held[19]");
    assert_eq!(
        scratch.check(&["plan.json"]).json()["at_stake"]["destroyed"],
        json!(["vpc.gone[0]", "db.gone[0]", "db.gone[1]"])
    );
}

#[test]
fn a_comment_counts_instances_before_it_leaves_a_block_unnamed() {
    let scratch = Scratch::new();
    scratch.write("plan.json", plan(deletes(9000, "record").chain(deletes(1, "vpc"))));
    let run = scratch
        .run(&["check", "plan.json", "-o", "markdown"])
        .exits(0)
        .says("`record.gone`, 9000 of them")
        .says("`vpc.gone`");
    assert!(run.stdout.len() < 65_536);
}

#[test]
fn a_rule_is_advisory_until_its_day_which_a_repository_cannot_put_off() {
    let scratch = Scratch::with_config(
        "[[veto]]\nreason = 'WHY'\nenforce_from = 2099-01-01\n[[warn]]\nenforce_from = 2020-01-01",
    );
    scratch.write("plan.json", plan(updates(1, "ttl")));
    scratch
        .run(&["check", "plan.json"])
        .exits(0)
        .says("will be enforced from 2099-01-01")
        .says("WHY")
        .says("warn: the configuration warns");
    scratch.write("org.toml", "[[limit]]\nname = 'few'\nmax = 0\nenforce_from = 2020-01-01");
    scratch.write("diffwarden.toml", "[policies.'org/few']\nenforce_from = 2099-01-01");
    scratch.run(&["check", "plan.json", "--org", "org.toml"]).exits(2).says("cannot put off its enforcement");
    scratch.write("diffwarden.toml", "[policies.'org/few']\nsettings.max = 5");
    scratch
        .run(&["check", "plan.json", "--org", "org.toml"])
        .exits(0)
        .says("Override: org/few has max = 5 instead of 0");
}

/// A record of one update in `acme/shop`, as if it had been made at this time.
fn recorded(scratch: &mut Scratch, time: &str) {
    scratch.write("plan.json", plan(updates(1, "ttl")));
    scratch.set("GITHUB_REPOSITORY", "acme/shop").run(&["check", "plan.json", "--record", "new"]);
    let file = std::fs::read_dir(scratch.path("new")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(&file).unwrap();
    let now = serde_json::from_str::<Json>(&text).unwrap()["run"]["time"].to_string();
    scratch.write(&format!("records/{}.record.json", &time[..10]), text.replace(&now, &format!("{time:?}")));
    std::fs::remove_file(file).unwrap();
    scratch.set("GITHUB_REPOSITORY", "acme/platform");
}

#[test]
fn each_record_is_judged_at_its_own_time_and_under_its_own_configuration() {
    let mut scratch = Scratch::new();
    recorded(&mut scratch, "2026-01-01T12:00:00Z");
    recorded(&mut scratch, "2026-01-02T12:00:00Z");
    scratch.write(
        "diffwarden.toml",
        "[[waivers]]\npolicy = 'org/friday'\naddresses = ['*']\nreason = 'r'\nexpires = 2026-01-10",
    );
    recorded(&mut scratch, "2026-01-09T12:00:00Z");
    let friday = "[[veto]]\nname = 'friday'\nif = 'now.getDayOfWeek() == 5'";
    scratch.write("org.toml", "[[warn]]\nname = 'friday'\nif = 'false'\n[[ignore]]\npaths = ['ttl']");
    scratch.write("next-org.toml", friday);
    let impact = |more: &[&str]| scratch.run(&[&["impact", "org.toml", "next-org.toml", "records"], more].concat());
    let changes = impact(&["-o", "json"]).exits(1).json()["changes"].clone();
    assert_eq!((&changes[0]["effect"], &changes[0]["rule"]), (&json!("vetoed"), &json!("org/friday")));
    let vetoed: Vec<_> =
        changes[0]["plans"].as_array().unwrap().iter().map(|one| [&one["repository"], &one["plan"]]).collect();
    assert_eq!(vetoed, [["acme/shop", "records/2026-01-02.record.json (plan.json)"]]);
    impact(&["-o", "markdown"]).says("| No longer vetoed or steered | org/ignore | 3 resources in 3 plans |");

    scratch.write("next-org.toml", "format = 1");
    impact(&[]).exits(1).says("Newly an error: 1 plan").says("there is no policy `org/friday`");
    scratch.write("next-org.toml", format!("{friday}\n[[limit]]\nmax = 9"));
    scratch.write("diffwarden.toml", "");
    let summary = scratch.run(&["check", "-o", "summary", "--org", "next-org.toml", "records"]).exits(1);
    summary
        .says("Plans: 1 veto, 2 pass.")
        .says("org/friday      2       1")
        .says("org/limit, ")
        .says("Expired waiver: org/friday at * until 2026-01-10 (acme/shop)");
}

#[test]
fn a_summary_says_when_a_record_lacks_its_repositorys_policies() {
    let scratch = Scratch::with_config("[packs.starter]\nsource = 'builtin:starter'");
    scratch.write("plan.json", plan([json!({"address": "vm.a", "type": "vm", "after": {"size": 1}})]));
    scratch.run(&["check", "plan.json", "--record", "records"]).exits(0);
    let summary = |more: &[&str]| scratch.run(&[&["check", "-o", "summary", "records"], more].concat()).exits(0);
    summary(&[]).says("For 1 of them, the repository's own Rego, components and packs are not in the record");
    summary(&["--config", "diffwarden.toml"]).never_says("not in the record");
}

#[test]
fn a_record_of_the_first_version_opens() {
    let record = repository("tests/contract/record-1.json");
    Scratch::new().run(&["check", &record]).exits(3).says("desired_size = 9 instead of 5");
}

#[test]
fn an_object_stays_at_the_key_that_a_moved_block_chose() {
    let check = |previous: &str| {
        let object = |name: &str| json!({"id": "app", "name": name});
        let renamed = json!({"actions": ["update"], "before": object("app"), "after": object("old")});
        let created = json!({"actions": ["create"], "after": {"name": "app"}, "after_unknown": {"id": true}});
        let changes = json!([
            {"address": "queue.all[0]", "previous_address": previous, "type": "queue", "change": renamed},
            {"address": "queue.all[1]", "type": "queue", "change": created},
        ]);
        Scratch::new().check_plan(&json!({"format_version": "1.2", "resource_changes": changes}), &[])
    };
    check("queue.single").exits(0).says("it is renamed in place");
    for whole_block in ["queue.former[0]", "queue.all"] {
        check(whole_block).exits(3).says("its identity is the same");
    }
}

#[test]
fn the_letter_case_of_a_files_ending_does_not_matter() {
    let scratch = Scratch::new();
    scratch.write("plans/Shop.JSON", plan([json!({"address": "vm.a", "type": "vm", "after": {"size": 1}})]));
    scratch.write("OLD.TOML", "");
    scratch.write("NEW.TOML", "[[veto]]");
    scratch.run(&["impact", "OLD.TOML", "NEW.TOML", "plans"]).exits(1).says("Newly vetoed by veto: 1 resource");
}

#[test]
fn a_change_that_differs_where_most_agree_is_not_folded() {
    let scratch = Scratch::new();
    let flip = |n: usize| json!({"address": format!("lb.a[{n}]"), "type": "lb", "before": {"internal": n == 17}, "after": {"internal": n != 17}});
    let create = |address: String, size: &str| json!({"address": address, "type": "vm", "after": {"name": address, "size": size}});
    let workers = (0..20).map(|n| create(format!("vm.w[{n}]"), if n == 13 { "huge" } else { "small" }));
    scratch.write("plan.json", plan((0..20).map(flip).chain(workers).chain([create("vm.backdoor".into(), "small")])));
    scratch.write("diffwarden.toml", "[[warn]]");
    for format in ["text", "markdown"] {
        let run = scratch.run(&["check", "plan.json", "-o", format]).exits(0);
        let run = run.says("lb.a[17] will").says("vm.w[13] will").says("vm.backdoor will").never_says("vm.w[14] will");
        run.says("19 resources: only internal (").says("19 resources: all vm, with different new values of name");
    }
}

#[test]
fn a_record_hides_copies_of_secrets_without_a_silent_pass() {
    let scratch = Scratch::new();
    let secret =
        json!({"user": "cluster", "password": "hush-long-enough-to-pass", "pin": 73519246, "map": {"hush-key": "x"}});
    let copies = json!({"role": "cluster-admin", "engine": "cluster", "url": "db://u:hush-long-enough-to-pass@h", "pin": 73519246, "map": {"hush-key": "x"}});
    let change = |name: &str, after: Json, marks: Json| json!({"address": format!("t.{name}"), "mode": "managed", "type": "t", "change": {"actions": ["create"], "after": after, "after_sensitive": marks}});
    let changes = [change("secret", secret, json!(true)), change("copy", copies, json!({}))];
    scratch.write(
        "plan.json",
        json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes}).to_string(),
    );
    scratch.run(&["check", "plan.json", "--record", "records"]).exits(0);
    let file = std::fs::read_dir(scratch.path("records")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(file).unwrap();
    assert!(!text.contains("hush") && !text.contains("73519246"), "{text}");

    scratch.write("old.toml", "");
    let impact = |address: &str, condition: &str| {
        scratch.write(
            "new.toml",
            format!("[[veto]]\naddresses = ['{address}']\ngrants = ['secrets']\nif = \"{condition}\""),
        );
        scratch.run(&["impact", "old.toml", "new.toml", "records"])
    };
    impact("t.copy", "after.role == 'cluster-admin'").exits(1).says("(plan.json)");
    impact("t.copy", "after.engine == 'cluster'").exits(1).says("Perhaps newly vetoed");
    impact("t.secret", "size(after.password) < 16").says("cannot tell").never_says("Newly vetoed");
}
