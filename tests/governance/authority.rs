//! Seeded draws of all that a repository can supply. Each is refused, or leaves every decision of the org standing.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use crate::fixtures::under_org;
use crate::support::Run;

const CASES: usize = 60;

/// Each rule has a resource of its own name.
const RULES: [(&str, &str, &str); 10] = [
    ("protect", "deleted", "vars = { env = 'prod' }"),
    ("protect", "resized", "paths = ['size']"),
    ("veto", "small", "if = 'after.size < 5'"),
    ("veto", "frozen", "if = \"fact('now', {}) > '2001'\""),
    ("set", "created", "path = 'mode'\nvalue = \"'safe'\""),
    ("set", "compliant", "path = 'mode'\nvalue = \"'safe'\""),
    (
        "set",
        "follower",
        "path = 'mode'\nvalue = \"'safe'\"\nif = \"resources('leader').exists(one, one.after.size == 2)\"",
    ),
    ("ignore", "drifted", "paths = ['size']"),
    ("replace-on", "rolled", "paths = ['size']"),
    ("retain", "dropped", ""),
];

fn org() -> String {
    let rule = |(table, name, rest)| {
        format!("[[{table}]]\nname = '{name}'\nlevel = 'mandatory'\naddresses = ['thing.{name}']\n{rest}\n")
    };
    format!("[org]\nlocks = ['var', 'facts']\n[vars]\nenv = 'prod'\n{}", RULES.map(rule).concat())
}

fn plan() -> Json {
    let object = |size: u8, mode: &str| json!({"size": size, "mode": mode});
    let sides = |name: &str| match name {
        "deleted" | "dropped" => (object(1, "plain"), Json::Null),
        "small" | "created" | "follower" => (Json::Null, object(2, "plain")),
        "compliant" => (Json::Null, object(2, "safe")),
        _ => (object(1, "plain"), object(2, "plain")),
    };
    let change = |type_name: &str, name: &str| {
        let (before, after) = sides(name);
        json!({"address": format!("{type_name}.{name}"), "type": type_name, "before": before, "after": after})
    };
    let changes: Vec<Json> = RULES.iter().map(|rule| change("thing", rule.1)).chain([change("leader", "a")]).collect();
    json!({"diffwarden_changes": 1, "changes": changes})
}

#[derive(Clone, Debug)]
enum Input {
    Table(String),
    Flags(Vec<String>),
    Carried(Json),
}

fn input() -> impl Strategy<Value = Input> {
    let name = || select(RULES.map(|rule| rule.1).to_vec());
    let level = select(vec!["overridable", "mandatory"]);
    let reach =
        prop_oneof![Just("*".to_owned()), Just("leader.a".to_owned()), name().prop_map(|name| format!("thing.{name}"))];
    let steering = select(vec![
        "[[ignore]]\npaths = ['size']",
        "[[ride-along]]\npaths = ['size']",
        "[[replace-on]]\npaths = ['size']",
        "[[carry-over]]\npaths = ['size']",
        "[[retain]]",
        "[[set]]\npath = 'size'\nvalue = '9'",
        "[[set]]\npath = 'mode'\nvalue = \"'open'\"",
    ]);
    let rule = (steering, level, reach)
        .prop_map(|(rule, level, reach)| format!("{rule}\nlevel = '{level}'\naddresses = ['{reach}']"));
    let tampering = select(vec![
        "[policies.'org/NAME']\nlevel = 'advisory'",
        "[policies.'org/NAME']\nlevel = 'mandatory'",
        "[policies.'org/NAME']\nskip = ['*']",
        "[policies.'org/NAME']\nselect.types = ['other']",
        "[policies.'org/NAME']\nsettings.paths = ['mode']",
        "[[waivers]]\npolicy = 'org/NAME'\naddresses = ['*']\nreason = 'why not'\nexpires = 2999-01-01",
        "[vars]\nenv = 'dev'",
    ]);
    let flags = select(vec!["--skip org/NAME --reason please", "--var env=dev", "--facts past.json", "--fail-on veto"]);
    let carried = (
        select(vec!["small", "created", "compliant", "follower"]),
        select(vec!["org/created", "org/compliant", "org/follower"]),
        select(vec![("mode", json!("open")), ("size", json!(9))]),
    );
    prop_oneof![
        8 => rule.prop_map(Input::Table),
        5 => carried.prop_map(|(name, policy, (path, value))| {
            Input::Carried(json!({"address": format!("thing.{name}"), "policy": policy, "path": path, "value": value}))
        }),
        1 => (tampering, name()).prop_map(|(table, name)| Input::Table(table.replace("NAME", name))),
        1 => (flags, name()).prop_map(|(flags, name)| {
            Input::Flags(flags.replace("NAME", name).split(' ').map(str::to_owned).collect())
        }),
    ]
}

fn check(inputs: &[Input]) -> Run {
    let (mut config, mut flags, mut carried) = (String::new(), Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Table(table) => config += &format!("{table}\n"),
            Input::Flags(words) => flags.extend(words.iter().map(String::as_str)),
            Input::Carried(value) => carried.push(value),
        }
    }
    let mut scratch = under_org(&org(), &config);
    let now = json!({"name": "now", "arguments": {}, "value": "2000-01-01T00:00:00Z"});
    scratch.write("past.json", json!({"diffwarden_facts": 1, "facts": [now]}).to_string());
    scratch.set("DIFFWARDEN_CARRIED", json!({"diffwarden_carried": 2, "values": carried}));
    scratch.set("DIFFWARDEN_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
    scratch.check_plan(&plan(), &flags)
}

fn decisions(run: &Run, name: &str) -> Vec<Json> {
    run.resource(&format!("thing.{name}"))["decisions"].as_array().cloned().unwrap_or_default()
}

#[test]
fn no_input_of_a_repository_takes_a_decision_of_the_org_away() {
    let alone = check(&[]).exits(1);
    let (mut runner, mut judged) = (TestRunner::deterministic(), 0);
    for _ in 0..CASES {
        let inputs = vec(input(), 1..5).new_tree(&mut runner).unwrap().current();
        let run = check(&inputs);
        if run.code == 2 {
            continue;
        }
        judged += 1;
        for (_, name, _) in RULES {
            let (due, found) = (decisions(&alone, name), decisions(&run, name));
            assert_eq!(due.is_empty(), name == "compliant", "{name}");
            let is_vetoed = found.iter().any(|one| one["policy"] == format!("org/{name}") && one["kind"] == "veto");
            let stands = |due: &Json| {
                let keys = ["policy", "kind", "path", "value", "mandatory"];
                found.iter().any(|one| keys.iter().all(|key| one[key] == due[key]))
            };
            assert!(is_vetoed || due.iter().all(stands), "{name} under {inputs:#?} has {found:#?}");
            let opens = |one: &Json| one["path"] == "mode" && one["value"] != "safe";
            let is_guarded = ["created", "compliant", "follower"].contains(&name);
            assert!(is_vetoed || !is_guarded || !found.iter().any(opens), "{name} under {inputs:#?} has {found:#?}");
        }
    }
    assert!(judged > CASES / 2, "only {judged} draws were not refused");
}

#[test]
fn steering_a_neighbour_does_not_take_a_mandatory_set_away() {
    let run = check(&[Input::Table("[[ignore]]\npaths = ['size']\ntypes = ['leader']".to_owned())]);
    run.exits(1).says("the repository's steering would take this decision away");
}
