//! The mandatory guards of a plan file read their data sources when it is applied.

use super::{Project, block};

on_one_engine!(terraform: a_guard_that_cannot_read_again_stops_the_apply);
on_one_engine!(tofu: a_freeze_stops_a_plan_that_was_saved_before_it);

const FREEZE: &str = "[[veto]]\nlevel = 'mandatory'\ngrants = ['secrets', 'facts:data.six_lookup']\nreason = 'a freeze'\n\
                      if = \"fact('data.six_lookup', {'name': 'flag'}).secret == 'frozen'\"";

fn resized(engine: &'static str) -> Project {
    let code = format!("variable \"size\" {{ default = 1 }}\n{}", block("six_strict", "db", "size = var.size"));
    let mut project = Project::deployed(engine, &code);
    project.edit(&code.replace("default = 1", ""));
    project.last_plan.set("plan -var=size=1");
    project.under_org(FREEZE);
    flag(&project, "open");
    project
}

fn flag(project: &Project, value: &str) {
    project.scratch.write("cloud/lookup-flag.json", format!(r#"{{"name": "flag", "size": 0, "secret": "{value}"}}"#));
}

fn changes(project: &Project) -> Vec<String> {
    project.cloud().take_journal().into_iter().filter(|call| !call.starts_with("lookup")).collect()
}

fn a_freeze_stops_a_plan_that_was_saved_before_it(engine: &'static str) {
    let project = resized(engine);
    for (flags, is_ours, call) in [
        ("-var=size=2", true, "update db"),
        ("-var=size=3", false, "update db"),
        ("-var=size=3 -destroy", true, "delete db"),
    ] {
        let line = format!("plan -out=saved {flags}");
        if is_ours { project.run(&line) } else { project.plain(&line) }.exits(0);
        flag(&project, "frozen");
        project.run("apply saved").exits(1).says("a freeze").never_says("cannot tell");
        assert_eq!(changes(&project), [""; 0]);
        flag(&project, "open");
        project.run("apply saved").exits(0);
        assert_eq!(changes(&project), [call]);
    }
}

fn a_guard_that_cannot_read_again_stops_the_apply(engine: &'static str) {
    let project = resized(engine);
    project.run("plan -out=saved -var=size=2").exits(0);
    project.scratch.write("later.tf", "variable \"unset\" {}");
    project.run("apply saved").exits(1).says("has to read a data source for it again");
    assert_eq!(changes(&project), [""; 0]);
    project.scratch.write("later.tf", "");
}
