use crate::fixtures::{add_guests, repo};

fn at_level(level: &str) -> crate::support::Scratch {
    repo(&format!("[policies.protect-data]\nlevel = '{level}'"))
}

#[test]
fn off_is_not_asked() {
    let run = at_level("off").check(&["database.json"]).exits(0).never_says("protect-data");
    assert_eq!(run.action("main"), "delete");
}

#[test]
fn advisory_reports_and_changes_nothing() {
    let veto = at_level("advisory").check(&["database.json", "--fail-on", "warn"]).exits(0).resource("main");
    assert_eq!(veto["inactive_decisions"][0]["status"], "advisory");
    assert_eq!(veto["inactive_decisions"][0]["kind"], "veto");
    let run = repo("[[ignore]]\npaths = ['size']\nlevel = 'advisory'").check(&["resize.json"]).exits(0);
    assert_eq!(run.action("thing.a"), "update");
    assert_eq!(run.resource("thing.a")["inactive_decisions"][0]["path"], "size");
}

#[test]
fn an_advisory_veto_is_dropped_with_the_change_that_was_steered_away() {
    let scratch = repo("[[ignore]]\npaths = ['size']\n[[protect]]\npaths = ['size']\nlevel = 'advisory'");
    assert_eq!(
        scratch.check(&["resize.json"]).exits(3).resource("thing.a")["inactive_decisions"],
        serde_json::json!([])
    );
}

#[test]
fn an_advisory_policy_that_fails_says_so_and_stops_nothing() {
    let mut scratch = repo("components = ['g.wasm']\n[policies.rogue]\nlevel = 'advisory'\nsettings.do = 'fail'");
    add_guests(&mut scratch, "g.wasm");
    scratch.check(&["resize.json"]).exits(0).says("the policy failed: no thanks");
}

#[test]
fn an_override_needs_a_reason_which_is_recorded() {
    let scratch = at_level("overridable");
    scratch.run(&["check", "database.json"]).exits(1).says("--skip protect-data=aws_db_instance.main --reason TEXT");
    scratch.check(&["database.json", "--skip", "protect-data"]).exits(2).says("needs a reason");
    scratch.check(&["database.json", "--skip", "protect-data", "--reason", " "]).exits(2).says("needs a reason");
    let skip = ["database.json", "--skip", "protect-data=aws_db_instance.main", "--reason", "migrated last week"];
    assert_eq!(scratch.check(&skip).exits(0).json()["overrides"][0]["reason"], "migrated last week");
    for format in ["text", "markdown", "sarif", "junit", "github"] {
        scratch
            .run(&[&["check", "-o", format], &skip[..]].concat())
            .exits(0)
            .says("Override")
            .says("migrated last week");
    }
}

#[test]
fn mandatory_cannot_be_skipped() {
    let scratch = at_level("mandatory");
    scratch.run(&["check", "database.json"]).exits(1).never_says("--skip");
    scratch.check(&["database.json", "--skip", "protect-data", "--reason", "please"]).exits(2).says("is mandatory");
}

#[test]
fn mandatory_steering_wins_its_path_and_fails_a_lax_check() {
    let scratch = repo("[[ignore]]\npaths = ['size']\n[[ride-along]]\npaths = ['size']\nlevel = 'mandatory'");
    let resource = scratch.check(&["resize.json", "--fail-on", "veto"]).exits(3).resource("thing.a");
    assert_eq!(resource["decisions"][0]["kind"], "ride-along");
    assert_eq!(resource["inactive_decisions"][0]["status"], "overruled");
}

#[test]
fn wrong_levels_are_refused() {
    at_level("mandatry").check(&["database.json"]).exits(2).says("Did you mean `mandatory`?");
    let both = repo("[policies.protect-data]\nlevel = 'mandatory'\nenabled = false");
    both.check(&["database.json"]).exits(2).says("contradict");
}
