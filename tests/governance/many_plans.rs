use crate::fixtures::repo;
use crate::support::{Run, Scratch};

fn monorepo() -> Scratch {
    let scratch = repo("");
    scratch.write("live/app/plan.json", scratch.read("resize.json"));
    scratch.write("live/db/any-name.json", scratch.read("database.json"));
    scratch.write("live/db/backup-plan.json", "{}");
    scratch.write("live/db/.terraform/plan.json", "");
    scratch
}

fn names(run: &Run) -> Vec<String> {
    run.json()["inputs"].as_array().unwrap().iter().map(|input| input["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_folder_gives_one_report_with_the_gravest_verdict() {
    let scratch = monorepo();
    let run = scratch.check(&["live", "live/app/plan.json", "--report", "json=live/report.json"]).exits(1);
    assert_eq!(names(&run), ["live/app/plan.json", "live/db/any-name.json"]);
    assert_eq!(names(&scratch.check(&["live"])), names(&run));
    scratch.run(&["check", "live", "-o", "markdown"]).says("| live/db/any-name.json | veto | 1 to delete. |");
}

#[test]
fn a_stacks_own_configuration_is_not_passed_over_in_silence() {
    let scratch = monorepo();
    scratch.write("live/app/diffwarden.toml", "");
    scratch.check(&["live"]).says("live/app/diffwarden.toml was not used");
    scratch.check(&["live", "-c", "live/app/diffwarden.toml"]).never_says("was not used");
}

#[test]
fn a_glob_takes_what_it_matches() {
    let scratch = monorepo();
    assert_eq!(names(&scratch.check(&["live/*/plan.json"]).exits(0)), ["live/app/plan.json"]);
    assert_eq!(names(&scratch.check(&["**/any-*.json"]).exits(1)), ["live/db/any-name.json"]);
}

#[test]
fn a_plan_that_is_missing_or_empty_is_never_a_pass() {
    let scratch = monorepo();
    scratch.check(&["live/app", "prod/*.json"]).exits(2).says("prod/*.json: it matches no file");
    scratch.write("docs/package.json", "{}");
    scratch.check(&["docs"]).exits(2).says("no JSON plan in it");
    scratch.write("live/net/prod.tfplan.json", "");
    assert_eq!(names(&scratch.check(&["live"]).exits(2).says("prod.tfplan.json: it is empty")).len(), 2);
}
