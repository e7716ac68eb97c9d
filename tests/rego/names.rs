//! Each rule has a name of its own.

use serde_json::json;

use crate::fixtures::under_org;
use crate::support::{Run, Scratch};
use crate::{creating, lines, waiver, with_policy};

const TABLE: &str = "[[rego]]\nname = 'sec'\nfiles = ['policy']\n";
const RULES: &str = r#"package main

# METADATA
# title: No open ports
# custom:
#   id: NET-1
deny contains sprintf("a.one: %s", [rego.metadata.rule().title]) if true

deny contains "a.one is plain" if true

deny_size contains "a.one is large" if true

# METADATA
# scope: document
# custom: {id: "tags/2"}
warn_tags contains "a.one has no tags" if true
"#;

fn run(scratch: &Scratch, arguments: &[&str]) -> Run {
    scratch.check_plan(&creating(&[("a.one", json!({}))]), arguments)
}

fn in_force(config: &str, arguments: &[&str]) -> String {
    let all = lines(&run(&with_policy(&format!("{TABLE}{config}"), RULES), arguments), "decisions", ["policy", "kind"]);
    all.iter().map(|line| line.split([' ', ':']).nth(1).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_waiver_a_level_or_a_skip_can_name_one_rule_or_the_table() {
    assert_eq!(in_force("", &[]), "sec/NET-1 sec/main.deny sec/main.deny_size sec/tags-2");
    assert_eq!(in_force(&waiver("sec/NET-1", "a.one"), &[]), "sec/main.deny sec/main.deny_size sec/tags-2");
    assert_eq!(
        in_force("[policies.'sec/main.deny']\nlevel = 'advisory'", &["--skip", "sec/tags-2=a.*"]),
        "sec/NET-1 sec/main.deny_size"
    );
    assert_eq!(in_force("level = 'off'\n[policies.'sec/main.deny']\nlevel = 'mandatory'", &[]), "sec/main.deny");
    assert_eq!(in_force(&waiver("sec", "a.one"), &[]), "");
    assert_eq!(in_force("", &["--skip", "sec"]), "");
}

#[test]
fn an_id_can_be_in_the_old_syntax_or_on_the_package() {
    let old = "# METADATA\n# custom: {id: 7}\npackage main\n\n# METADATA\n# custom: {id: own}\ndeny[m] {\n m := \"a\"\n}\nwarn[\"b\"] { true }";
    let report = run(&with_policy(TABLE, old), &[]).exits(1);
    assert_eq!(lines(&report, "decisions", ["policy", "reason"]), ["(plan) sec/own: a", "(plan) sec/7: b"]);
}

#[test]
fn a_name_that_no_rule_has_is_an_error() {
    let with = |more: &str, arguments: &[&str]| run(&with_policy(&format!("{TABLE}{more}"), RULES), arguments).exits(2);
    with(&waiver("sec/NET-2", "*"), &[])
        .says("diffwarden.toml:4: there is no Rego rule `sec/NET-2`")
        .says("`sec/NET-1`");
    with("[policies.'sec/main.deny_sise']\nlevel = 'off'", &[]).says("`sec/main.deny_size`");
    with("", &["--skip", "sec/NET-2"]).says("`sec/NET-1`");
    with("[policies.'sec/NET-1']\nsettings.files = ['other']", &[]).says("has no settings or grants of its own");
}

#[test]
fn sarif_has_a_rule_for_each() {
    let scratch = with_policy(TABLE, RULES);
    run(&scratch, &["--report", "sarif=out"]).exits(1);
    let sarif: serde_json::Value = serde_json::from_str(&scratch.read("out")).unwrap();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.contains(&json!({"id": "sec/NET-1", "shortDescription": {"text": "No open ports"}})));
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.iter().filter(|result| rules.iter().any(|rule| rule["id"] == result["ruleId"])).count(), 4);
}

#[test]
fn a_repository_cannot_get_at_the_orgs_mandatory_rule_through_its_table() {
    let with = |config: &str, arguments: &[&str]| {
        let scratch = under_org(&format!("{TABLE}[policies.'sec/NET-1']\nlevel = 'mandatory'"), config);
        scratch.write("org/policy/a.rego", RULES);
        scratch.write("mine/a.rego", RULES.replace("if true", "if false"));
        run(&scratch, arguments)
    };
    with(&waiver("org/sec/main.deny", "*"), &[]).exits(1).says("\"waived\"");
    with(&waiver("org/sec", "*"), &[]).exits(2).says("cannot waive it");
    with(&waiver("org/sec/NET-1", "*"), &[]).exits(2).says("cannot waive it");
    with("", &["--skip", "org/sec", "--reason", "r"]).exits(2).says("is mandatory");
    with("[policies.'org/sec']\nsettings.files = ['mine']", &[]).exits(2).says("locked setting `files`");
    with("[policies.'org/sec/main.deny']\nlevel = 'off'", &[]).exits(2).says("cannot lower it");
}
