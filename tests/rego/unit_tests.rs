//! `policy test` on `*_test.rego`.

use crate::fixtures::write_pack;
use crate::support::Scratch;
use crate::with_policy;

const POLICY: &str = "package main\ndeny contains \"large\" if input.size > data.most";
const TESTS: &str = r#"package main
test_large if count(deny) == 1 with input as {"size": 9}
test_wrong if {
    print("asked")
    count(deny) == 1 with input as {"size": 1}
}
todo_test_later if false
"#;
const TABLE: &str = "[[rego]]\nfiles = ['policy']\ndata = ['limits.yaml']\n";

#[test]
fn tests_run_with_their_tables_files_and_data() {
    let scratch = with_policy(&format!("{TABLE}[[rego]]\nfiles = ['other.rego']"), POLICY);
    scratch.write("limits.yaml", "most: 5");
    scratch.write("policy/a_test.rego", format!("\u{feff}{}", TESTS.replace('\n', "\r\n")));
    scratch.write("other.rego", "package main\ndeny[\"always\"] { true }");
    scratch.write("other_test.rego", "package main\ntest_other { deny == {\"always\"} }");
    let case = "name = 'a case'\ntype = 'a'\nafter = {}\nexpect.resources.'(plan)'.decisions = [{ kind = 'veto', policy = 'rego-2' }]";
    scratch.write("a.cases.toml", format!("format = 1\n[[case]]\n{case}"));
    let run = scratch.run(&["policy", "test", "--junit", "out.xml"]).exits(1).says("3 passed, 1 failed.");
    run.says("failed main.test_wrong (policy/a_test.rego:3)").says("asked");
    assert!(scratch.read("out.xml").contains("main.test_other"));
    scratch.run(&["policy", "test", "policy/a_test.rego", "--filter", "large"]).exits(0).says("1 passed");
}

#[test]
fn tests_need_no_configuration_and_may_lie_apart() {
    let scratch = with_policy("", POLICY);
    scratch.write("limits.yaml", "most: 5");
    scratch.write("tests/a_test.rego", TESTS);
    for arguments in [&["."][..], &["tests", "-p", "policy"]] {
        scratch
            .run(&[&["policy", "test", "-d", "limits.yaml"], arguments].concat())
            .exits(1)
            .says("1 passed, 1 failed.");
    }
}

#[test]
fn a_packs_tests_are_confined_too() {
    let scratch = Scratch::new();
    write_pack(&scratch, "acme", "1", TABLE);
    scratch.write("acme/policy/a.rego", POLICY);
    scratch.write("acme/limits.yaml", "most: 5");
    let with = |tests: &str| {
        scratch.write("acme/policy/a_test.rego", tests);
        scratch.run(&["policy", "test", "acme"])
    };
    with(TESTS).exits(1).says("1 passed");
    with("package main\ntest_a if opa.runtime()").exits(2).says("a_test.rego:2: opa.runtime is refused");
    with("package main\nhelper := 1").exits(2).says("no rule whose name starts with `test_`");
}
