//! Each way in which a pull request might switch the org's policies off.

use serde_json::json;

use crate::fixtures::{GUARD, add_guests, one_change, repo, under_org, uses, write_pack};
use crate::support::{Run, real_plan};

const MANDATORY: &str = "[policies.protect-data]\nlevel = 'mandatory'\n";
const KEEP_SIZE: &str = "[[protect]]\nname = 'size'\npaths = ['size']\nlevel = 'mandatory'\n";

fn database(org: &str, config: &str, arguments: &[&str]) -> Run {
    under_org(org, config).run(&[&["check", "database.json"], arguments].concat())
}

#[test]
fn the_floor_comes_from_a_flag_or_a_variable_and_cannot_be_swapped() {
    let scratch = repo("");
    scratch.write("org.toml", GUARD);
    scratch.check(&["destroy.json"]).exits(0);
    assert_eq!(
        scratch.check(&["destroy.json", "--org", "org.toml"]).exits(1).says("org/guard").json()["org"],
        "org.toml"
    );
    scratch.check(&["destroy.json", "--org", "gone.toml"]).exits(2).says("gone.toml: cannot read it");
    let scratch = under_org(GUARD, "");
    scratch.write("empty.toml", "");
    scratch.check(&["destroy.json", "-c", "empty.toml"]).exits(1);
    scratch.check(&["destroy.json", "--org", "empty.toml"]).exits(2).says("DIFFWARDEN_ORG names another file");
    under_org("\n", "").check(&["destroy.json"]).exits(2).says("the org's configuration is empty");
    under_org(GUARD, "[org]\nlocks = []").check(&["destroy.json"]).exits(2).says("`org` has no meaning in this file");
}

#[test]
fn a_repository_can_add_and_raise() {
    let scratch = under_org("[policies.protect-data]\nlevel = 'advisory'", &format!("{MANDATORY}{GUARD}"));
    scratch.check(&["database.json"]).exits(1);
    scratch.check(&["destroy.json"]).exits(1);
    database(MANDATORY, MANDATORY, &[]).exits(1);
    database("[policies.protect-data]\nlevel = 'off'", "[policies.protect-data]\nenabled = true", &[]).exits(1);
}

#[test]
fn a_repository_cannot_lower_or_narrow() {
    for level in ["mandatory", "overridable"] {
        for (line, cause) in [
            ("level = 'advisory'", "lower it to advisory"),
            ("enabled = false", "lower it to off"),
            ("select.types = ['other']", "change its selectors"),
            ("select.vars = { env = 'never' }", "change its selectors"),
            ("skip = ['*']", "skip addresses"),
            ("grants = ['secrets']", "change its grants"),
            ("locked = []", "which of its settings are locked"),
        ] {
            let (org, config) = (MANDATORY.replace("mandatory", level), format!("[policies.protect-data]\n{line}"));
            database(&org, &config, &[]).exits(2).says("diffwarden.toml:1").says(cause);
        }
    }
    database(MANDATORY, &MANDATORY.replace("mandatory", "overridable"), &[]).exits(2).says("lower it to overridable");
}

#[test]
fn nor_can_a_pack_that_the_repository_brings() {
    let scratch = under_org(MANDATORY, &uses("lax", "lax"));
    write_pack(&scratch, "lax", "1", "[policies.protect-data]\nlevel = 'off'");
    scratch.check(&["database.json"]).exits(2).says("lower it to off");
}

#[test]
fn the_orgs_pack_is_part_of_the_floor_and_cannot_be_shadowed() {
    let with = |config: &str| {
        let scratch = under_org(&uses("acme", "../acme"), config);
        write_pack(&scratch, "acme", "1", &format!("{GUARD}level = 'mandatory'"));
        scratch.write("fake/pack.toml", "name = 'acme'\nversion = '1'");
        scratch.check(&["destroy.json"])
    };
    with(&uses("acme", "fake")).exits(1);
    with("[policies.'acme/guard']\nenabled = false").exits(2).says("lower it to off");
    with("[[protect]]\nname = 'acme/guard'").exits(2).says("no name for a rule");
}

#[test]
fn locked_settings_stay() {
    let check = |org: &str, setting: &str| {
        under_org(org, &format!("[policies.'org/size'.settings]\n{setting}")).check(&["resize.json"])
    };
    check(KEEP_SIZE, "paths = ['zone']").exits(2).says("locked setting `paths`");
    check(KEEP_SIZE, "when = 'decreased'").exits(2).says("locked setting `when`");
    check(KEEP_SIZE, "paths = ['size']").exits(1);
    let partly = format!("{KEEP_SIZE}locked = ['paths', 'when']");
    check(&partly, "reason = 'ask the storage team'").exits(1).says("ask the storage team");
    check(&partly, "paths = ['zone']").exits(2).says("locked setting `paths`");
    check(&KEEP_SIZE.replace("mandatory", "overridable"), "when = 'decreased'").exits(0);
}

#[test]
fn a_repository_grants_no_more_than_the_org_allows() {
    let org = "[org]\ngrants = [{ grant = 'ignore', types = ['thing', 'aws_*'] }]";
    let check = |config: &str| under_org(org, config).check(&["resize.json"]);
    check("[[ignore]]\npaths = ['size']").exits(3);
    check("[[retain]]").exits(2).says("the grant `retain`, which the org does not allow");
    check("[[ignore]]\npaths = ['size']\ngrants = [{ grant = 'ignore', types = ['*'] }]")
        .exits(2)
        .says("does not allow");
    check("[policies.eks-capacity]\ngrants = ['secrets']").exits(2).says("`secrets`, which the org does not allow");
    let scratch = under_org(org, "[[ignore]]\npaths = ['size']");
    scratch.write("other.json", one_change("other.a", json!({"size": 1}), json!({"size": 2})));
    scratch.check(&["other.json"]).exits(2).says("no grant `ignore` for other");
    scratch.write("diffwarden.toml", uses("own", "own") + "grants = ['retain']");
    write_pack(&scratch, "own", "1", "[[retain]]");
    scratch.check(&["destroy.json"]).exits(2).says("which the org does not allow");
}

#[test]
fn a_repositorys_steering_does_not_lift_a_mandatory_veto() {
    repo(&format!("{MANDATORY}[[retain]]")).check(&["database.json"]).exits(3);
    database(MANDATORY, "[[retain]]", &[]).exits(1).says("the repository's steering cannot lift this");
    database(MANDATORY, "[[retain]]\nlevel = 'mandatory'", &[]).exits(1);
    under_org(KEEP_SIZE, "[[ignore]]\npaths = ['size']").check(&["resize.json"]).exits(1);
    // Nor does it by bending one of the org's own rules.
    let org = format!("{KEEP_SIZE}[[ignore]]\npaths = ['zone']");
    under_org(&org, "[policies.'org/ignore'.settings]\npaths = ['size']").check(&["resize.json"]).exits(1);
}

/// The engine commands plan again with whatever steering is in force.
#[test]
fn steering_that_would_lift_a_mandatory_veto_is_out_of_force() {
    let resource = under_org(MANDATORY, "[[retain]]").check(&["database.json"]).exits(1).resource("main");
    assert_eq!((&resource["action"], resource["decisions"].as_array().unwrap().len()), (&json!("delete"), 1));
    assert_eq!(resource["inactive_decisions"][0]["status"], "overruled");
}

#[test]
fn the_orgs_own_steering_does_lift_it() {
    let scratch = under_org(&format!("{KEEP_SIZE}[[ignore]]\npaths = ['size']"), "[[ignore]]\npaths = ['zone']");
    scratch.write("both.json", one_change("thing.a", json!({"size": 1, "zone": "a"}), json!({"size": 2, "zone": "b"})));
    assert_eq!(scratch.check(&["both.json"]).exits(3).action("thing.a"), "no-op");
}

#[test]
fn steering_a_neighbour_does_not_lift_it() {
    let rest = "[policies.block-devices]\nlevel = 'off'\n";
    let org = format!("[[protect]]\ntypes = ['aws_volume_attachment']\nlevel = 'mandatory'\n{rest}");
    let (ignore, plan) = (
        "[[ignore]]\ntypes = ['aws_instance']\npaths = ['ebs_block_device']\n",
        real_plan("ebs-block-device-replace-cascade"),
    );
    repo(&format!("{org}{ignore}")).check(&[&plan]).exits(3);
    under_org(&org, ignore).check(&[&plan]).exits(1).says("cannot lift this");
}

#[test]
fn mandatory_steering_cannot_be_overruled_or_undone() {
    let org = "[[ride-along]]\npaths = ['size']\nlevel = 'mandatory'";
    let run = under_org(org, "[[ignore]]\npaths = ['size']\nlevel = 'mandatory'").check(&["resize.json"]).exits(3);
    assert_eq!(run.resource("thing.a")["decisions"][0]["policy"], "org/ride-along");
    let org = org.replace("ride-along", "ignore");
    under_org(&org, "[[replace-on]]\npaths = ['size']").check(&["resize.json"]).exits(1).says("would undo this ignore");
    under_org(&org, "fail_on = 'veto'").check(&["resize.json"]).exits(3);
}

#[test]
fn a_value_that_steering_sets_is_seen_by_selectors() {
    let config = "components = ['g.wasm']\n[policies.rogue]\ngrants = ['set']\nsettings.do = 'set'";
    let mut scratch = under_org(&format!("{KEEP_SIZE}attributes = {{ size = 7 }}"), config);
    add_guests(&mut scratch, "g.wasm");
    scratch.check(&["resize.json"]).exits(1);
}

#[test]
fn only_the_org_waives_a_mandatory_policy() {
    let waiver = "[[waivers]]\npolicy = 'protect-data'\naddresses = ['*']\nreason = 'a copy'\nexpires = 2999-01-01\n";
    database(MANDATORY, waiver, &[]).exits(2).says("a repository cannot waive it");
    database(&format!("{MANDATORY}{waiver}"), "", &[]).exits(0);
    let overridable = MANDATORY.replace("mandatory", "overridable");
    database(&overridable, waiver, &[]).exits(0);
    database(&format!("{overridable}[org]\nlocks = ['waivers']"), waiver, &[]).exits(2).says("the org locks waivers");
}

#[test]
fn a_repository_that_names_the_orgs_policies_works_without_the_org() {
    let config = "[policies.'org/guard']\nlevel = 'mandatory'\n\
                  [[waivers]]\npolicy = 'org/guard'\naddresses = ['*']\nreason = 'a copy'\nexpires = 2999-01-01";
    repo(config).check(&["destroy.json"]).exits(0);
    under_org(GUARD, config).check(&["destroy.json"]).exits(0).says("waived until");
    under_org("format = 1", config).check(&["destroy.json"]).exits(2).says("there is no policy `org/guard`");
}

#[test]
fn skip_never_gets_past_a_mandatory_policy_and_can_be_locked() {
    let skip = ["--skip", "protect-data", "--reason", "please"];
    database(MANDATORY, "", &skip).exits(2).says("cannot be skipped");
    database("[policies.protect-data]", "", &skip[..2]).exits(2).says("needs a reason");
    database("[policies.protect-data]", "", &skip).exits(0);
    database("[org]\nlocks = ['skip']", "", &skip).exits(2).says("the org locks --skip");
}

#[test]
fn variables_of_the_org_are_out_of_a_repositorys_reach() {
    let by_variable = format!("{MANDATORY}select.vars = {{ env = 'prod' }}\n");
    database(&by_variable, "[vars]\nenv = 'dev'", &[]).exits(2).says("which is not set");
    database(&by_variable, "[vars]\nenv = 'dev'", &["--var", "env=prod"]).exits(1);
    let with_default = format!("{by_variable}[vars]\nenv = 'prod'\n");
    database(&with_default, "[vars]\nenv = 'dev'", &[]).exits(2).says("the org sets the variable env");
    database(&with_default, "", &["--var", "env=dev"]).exits(0);
    let locked = format!("{with_default}[org]\nlocks = ['var']");
    database(&locked, "", &["--var", "env=dev"]).exits(2).says("the org locks --var");
    under_org(&locked, "").set("DIFFWARDEN_VAR_env", "dev").check(&["database.json"]).exits(2).says("locks --var");
}

#[test]
fn facts_offline_and_components_can_be_locked() {
    let org = "[org]\nlocks = ['facts', 'offline', 'components']";
    database(org, "", &[]).exits(1);
    database(org, "", &["--facts", "made-up.json"]).exits(2).says("the org locks --facts");
    database(org, "", &["--offline"]).exits(2).says("the org locks --offline");
    database(org, "offline = true", &[]).exits(2).says("the org locks --offline");
    database(org, "", &["-p", "own.wasm"]).exits(2).says("the org locks `components`");
    let without_credentials = under_org(org, "").run(&["check", &real_plan("nodegroup-replace")]);
    without_credentials.exits(2).says("the org locks runs without lookups");
}

#[test]
fn fail_on_cannot_be_laxer_than_the_orgs() {
    let config = "fail_on = 'veto'\n[[ignore]]\npaths = ['size']";
    under_org("format = 1", config).check(&["resize.json"]).exits(0);
    under_org("fail_on = 'steer'", config).check(&["resize.json", "--fail-on", "veto"]).exits(3);
}
