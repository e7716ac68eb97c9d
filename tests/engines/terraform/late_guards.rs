//! Guards that are asked again during the apply, about several resources or in the place of steering.

use super::{APPLY, Project, block};

on_both_engines!(
    a_hidden_null_is_not_configured,
    a_guard_compares_two_late_values,
    a_mandatory_set_is_not_dodged_by_an_unknown
);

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

#[test]
fn a_dynamic_block_does_not_get_a_value_past_a_selector() {
    let code = r#"
        terraform {
          required_providers { tls = { source = "registry.terraform.io/hashicorp/tls" } }
        }
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        resource "tls_cert_request" "request" {
          private_key_pem = tls_private_key.key.private_key_pem
          dynamic "subject" {
            for_each = tls_private_key.key.id != "" ? [1] : []
            content { common_name = "bad" }
          }
        }"#;
    let project = Project::new("terraform", code);
    project.plain("plan -out=made-alone").exits(0);
    for path in ["subject.common_name", "subject[*].common_name"] {
        project.configure(&format!("[[veto]]\nlevel = 'mandatory'\nattributes = {{ '{path}' = 'bad' }}"));
        for line in [APPLY, "apply made-alone"] {
            project.run(line).exits(1).says("request: vetoed").never_says("key: vetoed");
        }
    }
}

fn a_hidden_null_is_not_configured(engine: &'static str) {
    for note in ["sensitive(null)", "six_strict.source.id == \"\" ? \"x\" : null"] {
        let code =
            block("six_strict", "source", "note = \"x\"") + &block("six_strict", "user", &format!("note = {note}"));
        let project = Project::on_test_provider(engine, &code);
        project.configure("[[veto]]\nlevel = 'mandatory'\nif = \"!configured('note')\"");
        project.run(APPLY).exits(1).says("vetoed by veto");
        assert!(project.cloud().values("user", "/name").is_empty());
    }
}

on_one_engine!(terraform: a_null_that_the_provider_fills_in_is_not_configured);

fn a_null_that_the_provider_fills_in_is_not_configured(engine: &'static str) {
    let parameter = "name = \"null-tier\"\ntype = \"String\"\nvalue = \"x\"\ntier = local.tier";
    let code = format!("locals {{ tier = null }}\nresource \"aws_ssm_parameter\" \"it\" {{\n{parameter}\n}}\n");
    let project = Project::new(engine, &format!("{}{code}", super::AWS));
    project.configure("[[veto]]\nlevel = 'mandatory'\nif = \"configured('tier') && after.tier != 'Standard'\"");
    project.apply().never_says("cannot tell");
}
