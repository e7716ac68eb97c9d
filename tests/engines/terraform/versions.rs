//! The oldest engines that are supported, and what newer ones do otherwise.

use super::{APPLY, Project, block};
use crate::support::tool;

on_both_engines!(the_oldest_engine_is_steered);

fn the_oldest_engine_is_steered(engine: &'static str) {
    let code = |lines: &str| {
        let twins = block("five_legacy", "twin", &format!("count = 2; {lines}"));
        twins + &block("six_strict", "a", "size = var.size") + "variable \"size\" {}\noutput \"o\" { value = var.size }"
    };
    let mut project = Project::on_test_provider(engine, &code("size = 8 + count.index"));
    project
        .scratch
        .set(&format!("DIFFWARDEN_{}", engine.to_uppercase()), tool("oldest-engines/bin").join(engine).display());
    project.run("version").exits(0).says(if engine == "tofu" { "v1.9.1" } else { "v1.5.7" });
    project.run(&format!("{APPLY} -var size=1")).exits(0).says("3 added").says("o = \"1\"");
    project.edit(&code("size = 1; zone = \"b\""));
    project.configure("[[carry-over]]\npaths = ['size']\n[[ignore]]\ntypes = ['six_strict']\npaths = ['size']");
    project.run("plan -var size=2 -out=saved").exits(0);
    project.run("show saved").exits(0).says("2 to add, 0 to change");
    project.run("apply saved").exits(0);
    assert_eq!([project.cloud().values("twin", "/size"), project.cloud().values("a", "/size")], [vec![8, 9], vec![1]]);
    project.run("refresh -var size=2").exits(0);
    project.configure("[[retain]]\ntypes = ['six_strict']");
    project.run("destroy -auto-approve -var size=2").exits(0).says("2 destroyed, 1 retained");
    project.last_plan.set("plan -var size=2");
}

/// As in OpenTofu 1.13, `show` does not come to the proxy.
#[test]
fn a_saved_plan_is_enforced_where_show_starts_no_provider() {
    let mut project = Project::deployed("tofu", &block("five_legacy", "db", ""));
    project.configure("[[retain]]");
    project.run("plan -destroy -out=saved").exits(0);
    project.wrap("unset TF_REATTACH_PROVIDERS\nexec $REAL \"$@\"");
    project.assert_refused("apply saved", "it cannot be proxied");
    project.wrap("[ \"$1\" != show ] || unset TF_REATTACH_PROVIDERS\nexec $REAL \"$@\"");
    project.run("apply saved").exits(0).says("1 retained");
    assert_eq!(project.cloud().take_journal(), [""; 0]);
}
