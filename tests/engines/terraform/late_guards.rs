//! Guards that are asked again during the apply, about several resources or in the place of steering.

use super::{APPLY, Project, block};

on_both_engines!(a_guard_compares_two_late_values, a_mandatory_set_is_not_dodged_by_an_unknown);

/// Two objects whose notes are known only at apply.
fn code(second: &str) -> String {
    let note = |prefix| format!("link = \"{prefix}${{six_strict.source.id}}\"");
    block("six_strict", "source", "")
        + &block("five_strict", "a", &note("x"))
        + &block("five_strict", "b", &note(second))
}

fn a_guard_compares_two_late_values(engine: &'static str) {
    for level in ["mandatory", "overridable"] {
        let guard = format!(
            "[[veto]]\nlevel = '{level}'\ntypes = ['five_strict']\nreason = 'it is taken'\n\
             if = \"size(resources(type, 'link', after.link)) > 1\""
        );
        let clashing = Project::on_test_provider(engine, &code("x"));
        clashing.configure(&guard);
        clashing.run(APPLY).exits(1).says("vetoed by veto: it is taken").never_says("(cannot tell: ");
        assert_eq!(clashing.cloud().take_journal().len(), 2);

        let distinct = Project::on_test_provider(engine, &code("y"));
        distinct.configure(&guard);
        distinct.run(APPLY).exits(0).says("3 added").never_says("(cannot tell: ");
    }
}

fn a_mandatory_set_is_not_dodged_by_an_unknown(engine: &'static str) {
    let rule = |prefix: &str| {
        format!(
            "[[set]]\nlevel = 'mandatory'\naddresses = ['five_strict.b']\nif = \"after.link.startsWith('{prefix}')\"\npath = 'size'\nvalue = 7"
        )
    };
    let project = Project::on_test_provider(engine, &code("y"));
    project.configure(&rule("y"));
    project.run("plan -out=saved").exits(0).says("It is asked again");
    project.run("apply saved").exits(1).says("its `set` at size cannot be put in force");
    assert!(!project.cloud().take_journal().contains(&"create b".to_owned()));
    project.apply();
    assert_eq!(project.cloud().values("b", "/size"), [7]);

    let unconcerned = Project::on_test_provider(engine, &code("y"));
    unconcerned.configure(&rule("z"));
    unconcerned.run(APPLY).exits(0).says("3 added");
}
