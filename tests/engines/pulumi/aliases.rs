//! An alias does not shake off a guard.

use serde_json::json;

use super::{Stack, thing, with_options};

#[test]
fn a_child_that_is_moved_and_replaced_is_still_protected() {
    let program = |zone: &str, options| {
        let db = with_options(thing("db", json!({"zone": zone})), options);
        json!({"data": thing("data", json!({})), "scratch": thing("scratch", json!({})), "db": db})
    };
    let stack = Stack::deployed(&program("a", json!({"parent": "${data}"})));
    stack.configure("[[protect]]\naddresses = ['data']");
    let former = "urn:pulumi:dev::p::test:index:Thing$test:index:Thing::db";
    for options in [json!({"aliases": [former]}), json!({"parent": "${scratch}"})] {
        stack.edit(&program("b", options));
        stack.run("up --yes").exits(1).says("vetoed by protect");
        assert_eq!(stack.cloud().take_journal(), [""; 0]);
    }
}
