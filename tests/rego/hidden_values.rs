//! Rego sees secrets and shows none, and a value that it cannot see does not pass in silence.

use serde_json::{Value as Json, json};

use crate::fixtures::{under_org, uses, write_pack};
use crate::secret_plans::{pulumi_steps, terraform, urn};
use crate::support::Scratch;
use crate::support::secrets::{REPORTS, assert_no_mark};
use crate::{creating, findings, with_policy};

const TABLE: &str = "[[rego]]\nfiles = ['policy']\n";
const NO_OPEN: &str = r#"package main
deny contains sprintf("%s has the password or range %s", [r.address, r.change.after.cidr]) if {
    some r in input.resource_changes
    r.change.after.cidr == "0.0.0.0/0"
}
"#;

fn secretly_open() -> Json {
    creating(&[("rule.main", json!({"cidr": {"$secret": "0.0.0.0/0"}}))])
}

#[test]
fn a_secret_is_judged_and_scrubbed() {
    let scratch = with_policy(TABLE, NO_OPEN);
    let mut plan = secretly_open();
    // A gap in an address or in the policy's own words would give these away.
    plan["changes"][0]["after"]["weak"] = json!({"$secret": ["password", "main"]});
    let run = scratch.check_plan(&plan, &[]).exits(1);
    assert_eq!(findings(&run), ["rule.main veto: rule.main has the password or range (secret)"]);
}

#[test]
fn a_secret_is_scrubbed_in_gos_spellings() {
    let rego = "package main\ndeny contains sprintf(\"%v %v\", [one, [one]]) if \
        some one in input.resource_changes[0].change.after";
    let secrets = r#"{"a": 0.00001234, "b": 12345678901234567890123.5, "c": "ab\u001bx\u200b\u00a0'\ud83d\ude00\\e\u0301\u007f"}"#;
    let secrets: serde_json::Value = serde_json::from_str(secrets).unwrap();
    let marked = secrets.as_object().unwrap().iter().map(|(key, value)| (key.clone(), json!({"$secret": value})));
    let run = with_policy(TABLE, rego).check_plan(&creating(&[("a.one", marked.collect())]), &[]).exits(1);
    let found = findings(&run).concat().replace("(plan) veto: ", "").replace("(secret)", "");
    assert_eq!(found.trim_matches([' ', '[', ']', '"']), "");
}

#[test]
fn a_secret_is_scrubbed_where_yaml_breaks_its_line() {
    let rego = "package main\ndeny contains sprintf(\"%s %q\", [text, text]) if \
        text := yaml.marshal(input.resource_changes[0].change.after)";
    for words in ["hush now ", "hush: 'now' ", "hush  \"now\"\t é ", "hush now\\n "] {
        let plan = creating(&[("a.one", json!({"phrase": {"$secret": words.repeat(20)}}))]);
        with_policy(TABLE, rego).check_plan(&plan, &[]).exits(1).says("phrase: ").never_says("hush");
    }
}

#[test]
fn a_secret_of_one_letter_leaves_no_gap_in_a_word() {
    let rego = "package main\ndeny contains sprintf(\"%v %v\", [one.word, one.key]) if one := input.resource_changes[0].change.after";
    let plan = creating(&[("a.one", json!({"word": "unknown", "key": {"$secret": "k"}}))]);
    assert_eq!(findings(&with_policy(TABLE, rego).check_plan(&plan, &[]).exits(1)), ["(plan) veto: unknown (secret)"]);
}

#[test]
fn a_variable_is_secret_if_it_is_ephemeral_or_gives_a_sensitive_output() {
    let plan = json!({
        "format_version": "1.2",
        "resource_changes": [],
        "variables": {"token": {"value": "hush-one"}, "session": {"value": "hush-two"}, "region": {"value": "west"}},
        "output_changes": {"o": {"actions": ["create"], "after": "hush-one", "after_sensitive": true}},
        "configuration": {"root_module": {"variables": {"session": {"ephemeral": true}}}},
    });
    let rego = "package main\ndeny contains sprintf(\"%s=%s\", [name, one.value]) if some name, one in input.variables";
    let run = with_policy(TABLE, rego).check_plan(&plan, &[]).exits(1);
    assert_eq!(
        findings(&run),
        ["region=west", "session=(secret)", "token=(secret)"].map(|text| format!("(plan) veto: {text}"))
    );
}

#[test]
fn what_the_code_gives_to_a_sensitive_variable_of_a_module_is_secret() {
    let call = json!({
        "expressions": {"token": {"constant_value": "hush"}, "region": {"constant_value": "west"}},
        "module": {"variables": {"token": {"sensitive": true}, "region": {}}},
    });
    let code = json!({"root_module": {"module_calls": {"m": call}}});
    let plan = json!({"format_version": "1.2", "resource_changes": [], "configuration": code});
    let rego = "package main\ndeny contains sprintf(\"%s=%s\", [name, one.constant_value]) if \
        some name, one in input.configuration.root_module.module_calls.m.expressions";
    let run = with_policy(TABLE, rego).check_plan(&plan, &[]).exits(1);
    assert_eq!(findings(&run), ["region=west", "token=(secret)"].map(|text| format!("(plan) veto: {text}")));
}

#[test]
fn a_credential_in_code_that_the_plan_does_not_reach_is_secret() {
    let given = |text: &str| json!({"constant_value": text});
    let resource = json!({"address": "a.b", "expressions": {"admin_password": given("hush"), "zone": given("west")}});
    let call = json!({"module": {"outputs": {"o": {"sensitive": true, "expression": given("hush-too")}}}});
    let code = json!({"root_module": {"resources": [resource], "module_calls": {"m": call}}});
    let plan = json!({"format_version": "1.2", "resource_changes": [], "configuration": code});
    let rego = "package main\ndeny contains one.constant_value if walk(input.configuration, [_, one])";
    with_policy(TABLE, rego).check_plan(&plan, &[]).exits(1).says("west").says("(secret)").never_says("hush");
}

#[test]
fn a_mandatory_rule_that_reads_outputs_names_those_that_are_unknown() {
    let outputs = json!({"late": {"after_unknown": true}, "early": {"after": 1, "after_unknown": false}});
    let plan = json!({"format_version": "1.2", "resource_changes": [], "output_changes": outputs});
    let rego = "package main\ndeny contains name if input.output_changes[name].after == 2";
    for (setting, code) in [("", 0), ("unknown = 'veto'", 1)] {
        let scratch = with_policy(&format!("{TABLE}\nlevel = 'mandatory'\n{setting}"), rego);
        scratch.check_plan(&plan, &[]).exits(code).says("the outputs late").never_says("early");
    }
}

#[test]
fn a_veto_of_a_records_stand_in_is_in_doubt_and_hides_no_new_one() {
    let scratch = with_policy(
        "",
        "package main\ndeny contains r.address if { some r in input.resource_changes; count(r.change.after.pin) < 12 }",
    );
    let plan = creating(&[("a.one", json!({"pin": {"$secret": "a long enough password"}, "admin": true}))]);
    scratch.check_plan(&plan, &["--record", "records"]).exits(0);
    scratch.run(&["check", "records", "-p", "policy"]).exits(0).says("cannot tell: the record has stand-ins");
    scratch.write("more/a.rego", "package main\ndeny contains sprintf(\"%s is an admin\", [r.address]) if { some r in input.resource_changes; r.change.after.admin }");
    scratch.write("old.toml", TABLE);
    scratch.write("new.toml", "[[rego]]\nfiles = ['policy', 'more']");
    scratch.run(&["impact", "old.toml", "new.toml", "records"]).exits(1).says("Perhaps newly vetoed");
}

#[test]
fn a_secret_in_any_position_reaches_no_output() {
    let leaves = r#"package main
warn contains text if {
    walk(input, pair)
    type_name(pair[1]) in {"string", "number"}
    some text in [sprintf("%v", [pair]), json.marshal(pair), sprintf("%v", [pair[1]])]
    print(text)
}
warn contains json.unmarshal(value).Statement[0].Sid if walk(input, [_, value])
"#;
    for plan in [terraform(), json!({"steps": pulumi_steps()})] {
        let scratch = with_policy(TABLE, leaves);
        scratch.write("plan", plan.to_string());
        let run = |line: &str| assert_no_mark(&scratch, scratch.run(&line.split(' ').collect::<Vec<_>>()));
        let flags = "--offline --skip eks-capacity";
        run(&format!("check plan {flags} --report {REPORTS}")).says(r#""password"], "(secret)"]"#);
        run(&format!("explain (plan) plan {flags}")).exits(0).says("log ");
    }
}

#[test]
fn a_packs_rego_needs_the_grant_once_a_plan_holds_a_secret() {
    let with = |config: &str, plan: &Json| {
        let scratch = Scratch::with_config(&format!("[packs.acme]\nsource = 'acme'\n{config}"));
        write_pack(&scratch, "acme", "1", TABLE);
        scratch.write("acme/policy/a.rego", NO_OPEN);
        scratch.check_plan(plan, &[])
    };
    with("", &creating(&[("rule.main", json!({"cidr": "0.0.0.0/0"}))])).exits(1);
    for config in ["", "grants = [{ grant = 'secrets', types = ['rule'] }]", "[policies.'acme/rego']\ngrants = []"] {
        with(config, &secretly_open()).exits(2).says("acme/rego has no grant `secrets`").says("under [packs.acme]");
    }
    for config in ["grants = ['secrets']", "[policies.'acme/rego']\ngrants = ['secrets']"] {
        with(config, &secretly_open()).exits(1).never_says("0.0.0.0/0");
    }
}

#[test]
fn a_pack_gets_no_secrets_by_putting_its_files_into_the_orgs_table() {
    let scratch = under_org(TABLE, &uses("acme", "acme"));
    scratch.write("org/policy/a.rego", NO_OPEN);
    write_pack(
        &scratch,
        "acme",
        "1",
        &format!("[policies.'org/rego']\nsettings.files = ['policy']\n{TABLE}level = 'off'"),
    );
    scratch.write("acme/policy/a.rego", NO_OPEN);
    scratch.check_plan(&secretly_open(), &[]).exits(2).says("org/rego has no grant `secrets`");
}

#[test]
fn the_orgs_bound_on_grants_holds_for_a_repositorys_rego() {
    for (bound, code) in [("[]", 2), ("['secrets']", 1)] {
        let scratch = under_org(&format!("[org]\ngrants = {bound}"), TABLE);
        scratch.write("policy/a.rego", NO_OPEN);
        scratch.check_plan(&secretly_open(), &[]).exits(code).says(if code == 2 {
            "the org does not allow"
        } else {
            "(secret)"
        });
    }
}

#[test]
fn a_mandatory_rule_says_what_it_could_not_see() {
    let step =
        |cidr: &str| json!({"steps": [{"op": "create", "urn": urn("a"), "newState": {"inputs": {"cidr": cidr}}}]});
    let with = |more: &str, plan: &Json| with_policy(&format!("{TABLE}{more}"), NO_OPEN).check_plan(plan, &[]);
    for plan in [step("04da6b54-80e4-46f7-96ec-b56ff0331ba9"), step("[secret]")] {
        with("level = 'mandatory'", &plan).exits(0).says("the mandatory Rego of rego did not judge").says("::a (cidr)");
        with("unknown = 'veto'", &plan).exits(1).says("cannot tell: the plan does not show cidr");
        with("level = 'mandatory'\ntypes = ['other']", &plan).exits(0).never_says("did not judge");
    }
    with("level = 'mandatory'", &step("10.0.0.0/8")).exits(0).never_says("did not judge");
}

#[test]
fn a_part_of_a_preview_that_rego_does_not_get_is_an_error() {
    let scratch = with_policy(TABLE, "package main\ndeny contains \"no\" if input.config[\"aws:region\"]");
    scratch.check_plan(&json!({"config": {"aws:region": "a"}, "steps": []}), &[]).exits(2).says("it reads `config`");
}
