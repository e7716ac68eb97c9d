use diffwarden_sdk::Action;
use diffwarden_sdk::testing::Case;

use super::table::{CURATED, Row, Rule, SCHEMA_SETS, ending_in};
use super::*;
use crate::noise::testing::{UNKNOWN, instance_of, json, with};

const KEY: &str = "0a0a0a0a-1b1b-4c2c-8d3d-4e4e4e4e4e4e";
const KEY_ARN: &str = "arn:aws:kms:eu-west-1:111122223333:key/0a0a0a0a-1b1b-4c2c-8d3d-4e4e4e4e4e4e";
const GROUP: &str = "/subscriptions/0a0a0a0a-1b1b-4c2c-8d3d-4e4e4e4e4e4e/resourceGroups";

/// An old value, other spellings of it, and look-alikes that mean something else.
struct Sample {
    old: Value,
    same: Vec<Value>,
    different: Vec<Value>,
}

fn sample(spelling: &Spelling) -> Sample {
    let (kind, argument) = (spelling.kind.name, &spelling.argument);
    let of = |read: fn(&str) -> Value, old: &str, same: &[&str], different: &[&str]| Sample {
        old: read(old),
        same: same.iter().map(|text| read(text)).collect(),
        different: different.iter().map(|text| read(text)).collect(),
    };
    let text = |old: &str, same: &[&str], different: &[&str]| of(|text| text.into(), old, same, different);
    match kind {
        "json" => text(
            r#"{"a":[1,2],"b":"x y"}"#,
            &["{ \"b\": \"x y\",\n \"a\": [1, 2] }"],
            &[
                r#"{"a":[2,1],"b":"x y"}"#,
                r#"{"a":[1,2],"b":"xy"}"#,
                r#"{"a":[1,2],"b":"x y","c":null}"#,
                r#"{"a":0,"a":[1,2],"b":"x y"}"#,
            ],
        ),
        "event-pattern" => {
            text(r#"{"a":[300],"b":["1.0"]}"#, &[r#"{"b":["1.0"], "a":[300]}"#], &[r#"{"a":[300.0],"b":["1.0"]}"#])
        }
        "iam-policy" => {
            let policy = |fields: &str| format!(r#"{{"Statement":{{"Effect":"Allow",{fields}}}}}"#);
            let fields = r#""Action":"s3:Get*","Resource":"a","Principal":{"AWS":"111122223333"},"Condition":{"Bool":{"k":true}}"#;
            let edited = |from, to| policy(&fields.replace(from, to));
            text(
                &policy(fields),
                &[
                    &edited(r#""s3:Get*""#, r#"["S3:get*"]"#),
                    &edited("111122223333", "arn:aws:iam::111122223333:root"),
                    &edited("true", r#"["true"]"#),
                    &format!(r#"{{"Statement":[{{"Sid":"","Effect":"Allow",{fields}}}]}}"#),
                ],
                &[
                    &edited("Action", "NotAction"),
                    &edited(r#""a""#, r#""A""#),
                    &edited("true", "false"),
                    &edited("AWS", "Service"),
                    &edited(r#""a""#, "[]"),
                ],
            )
        }
        "ecs-containers" => text(
            r#"[{"name":"a","cpu":0,"essential":true,"mountPoints":[],"portMappings":[{"containerPort":80,"hostPort":0,"protocol":"tcp"}]}]"#,
            &[r#"[{"name":"a","portMappings":[{"containerPort":80}]}]"#],
            &[
                r#"[{"name":"a","portMappings":[{"containerPort":80,"protocol":"udp"}]}]"#,
                r#"[{"name":"a","portMappings":[{"containerPort":80,"hostPort":80}]}]"#,
                r#"[{"name":"a","essential":false,"portMappings":[{"containerPort":80}]}]"#,
                r#"[{"name":"a","entryPoint":[],"portMappings":[{"containerPort":80}]}]"#,
            ],
        ),
        "set" => of(
            json,
            r#"["a","b","c"]"#,
            &[r#"["c","a","b"]"#],
            &[r#"["c","a"]"#, r#"["c","a","B"]"#, r#"["c","a","b","b"]"#],
        ),
        "empty-list" | "unreported-list" => of(json, "null", &["[]"], &["[{}]", r#"[""]"#, r#""""#]),
        "empty-map" => of(json, "null", &["{}"], &[r#"{"a":""}"#]),
        "empty-text" => of(json, "null", &[r#""""#], &[r#"" ""#, "[]", "false"]),
        "blank-block" => of(
            json,
            "[]",
            &[r#"[{"a": "", "b": 0, "c": false, "d": [], "e": [{"f": null}]}]"#, "{}"],
            &[
                r#"[{"a": "x"}]"#,
                r#"[{"e": [{"f": 1}]}]"#,
                "[{}, {}]",
                r#"[{"a": [""]}]"#,
                r#"[{"labels": {"k": ""}}]"#,
            ],
        ),
        "default" | "filled-default" => match argument {
            Value::List(_) if matches!(argument.items(), [Value::Map(_)]) => {
                let element = |name: &str, rest: &Value| Value::List(vec![with(rest, "named", &name.into())]);
                let (old, same) = (element("a", &argument.items()[0]), element("a", &Value::Absent));
                Sample { old, same: vec![same], different: vec![element("b", &Value::Absent), json("[]")] }
            }
            _ => Sample { old: argument.clone(), same: vec![Value::Null], different: vec![other_than(argument)] },
        },
        "unreported-default" => {
            Sample { old: Value::Null, same: vec![argument.clone()], different: vec![other_than(argument)] }
        }
        "local-path" => text("/runs/1/a.zip", &["/runs/2/a.zip", "a.zip", r"C:\runs\a.zip"], &["/runs/1/b.zip", ""]),
        "computed" => of(json, r#""a""#, &[UNKNOWN], &[r#""b""#, "null"]),
        "path-tail" => text(
            "arn:aws:ecs:eu-west-1:111122223333:cluster/blue",
            &["blue"],
            &["Blue", "lue", "", "arn:aws:ecs:eu-west-1:999922223333:cluster/blue", "projects/p/clusters/blue"],
        ),
        "date" => text(
            "2028-03-01T00:00:00Z",
            &["2028-03-01", "2028-03-01T01:00:00+01:00"],
            &["2028-03-02", "2028-03-01T00:00:01Z"],
        ),
        "any-case" => text("sun:01", &["Sun:01"], &["Sun:02"]),
        "azure-id" => text(&format!("{GROUP}/prod"), &[&format!("{GROUP}/Prod")], &[&format!("{GROUP}/Prod2")]),
        "azure-location" => text("westus", &["West US"], &["West US 2"]),
        "google-link" => text(
            "projects/a/global/networks/n",
            &["https://www.googleapis.com/compute/v1/projects/a/global/networks/n"],
            &["https://www.googleapis.com/compute/v1/projects/b/global/networks/n", "n"],
        ),
        "kms-key" => text(
            KEY_ARN,
            &[KEY],
            &[&KEY.replace('4', "5"), &KEY_ARN.replace("1111", "9999"), &KEY_ARN.replace("west", "east")],
        ),
        "kms-alias" => text(KEY_ARN, &["alias/data"], &["alias/other"]),
        "aws-account" => text(
            "arn:aws:iam::111122223333:root",
            &["111122223333"],
            &["111122223334", "arn:aws-cn:iam::111122223333:root"],
        ),
        "host-name" => text("a.example.com", &["A.example.com."], &["a.example.com..", "aexample.com."]),
        "ip-address" => {
            text("2001:db8::/64", &["2001:0DB8:0:0::/64"], &["2001:db8::/63", "2001:db8::1/64", "2001:db8::"])
        }
        "ip-protocol" => text("tcp", &["6", "TCP"], &["17", "-1"]),
        "pem" => text(
            "-----BEGIN A-----\nbWFk\nZQ==\n-----END A-----\n",
            &["-----BEGIN A-----\r\nbWFkZQ==\r\n-----END A-----"],
            &[
                "-----BEGIN A-----\nbWFK\nZQ==\n-----END A-----",
                "-----BEGIN B-----\nbWFkZQ==\n-----END B-----",
                "-----BEGIN A-----bWFkZQ==-----END A-----",
            ],
        ),
        "quantity" => text(
            "1536Mi",
            &["1.5Gi", "1610612736", "1610612736000m", "1.610612736e9"],
            &["1536M", "1.5G", "1610612737", "1.5gi"],
        ),
        "duration" => text("1h30m0s", &["90m", "1.5h", "5400s", "5400000ms"], &["90ms", "1h30s", "5400", ""]),
        "iso-duration" => text("PT1M", &["PT60S", "P0DT0H1M0S", "P0Y0M0DT1M"], &["P1M", "PT1H", "P1MT1M"]),
        "timestamp" => text(
            "2028-03-01T01:00:00Z",
            &["2028-02-29T20:00:00.000-05:00", "2028-03-01T01:00:00+00:00"],
            &[
                "2028-02-28T20:00:00-05:00",
                "2028-03-01T01:00:00.001Z",
                "2028-03-01T01:00:00+01:00",
                "2028-03-01T01:00:00",
                "2028-02-30T01:00:00Z",
            ],
        ),
        _ => panic!("{kind} needs a sample"),
    }
}

/// The value with its first scalar changed.
fn other_than(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => json(&format!("1{}", number.as_str())),
        Value::List(items) if !items.is_empty() => Value::List(vec![other_than(&items[0])]),
        Value::Map(fields) if !fields.is_empty() => Value::Map(
            [(fields[0].0.clone(), other_than(&fields[0].1))].into_iter().chain(fields[1..].iter().cloned()).collect(),
        ),
        _ => format!("other than {value}").into(),
    }
}

/// Every kind, with an argument where it needs one.
fn every_spelling() -> impl Iterator<Item = Spelling> {
    kinds::KINDS.iter().map(|kind| {
        let argument = kind.argument.map(|name| if name == "hash" { r#""sum""# } else { "20" });
        Rule { types: &[], kind: kind.name, argument, when: &[] }.spelling().unwrap()
    })
}

/// With what the kind demands of the rest of the object.
fn case_of(spelling: &Spelling, type_name: &str, rest: &Value, path: &str, old: &Value, new: &Value) -> Case {
    let hash = spelling.argument.as_str().filter(|_| spelling.kind.name == "local-path");
    let rest =
        hash.map_or(rest.clone(), |hash| with(rest, &conditions::resolve(names::parent(path), hash), &"h".into()));
    let case = case(type_name, &rest, path, old, new);
    if spelling.kind.name == "computed" && new.to_string() == json(UNKNOWN).to_string() {
        case.computed(path)
    } else {
        case
    }
}

fn case(type_name: &str, rest: &Value, path: &str, old: &Value, new: &Value) -> Case {
    let alias = format!(r#"{{"name": "alias/data", "target_key_arn": "{KEY_ARN}"}}"#);
    Case::new(type_name)
        .before(&with(rest, path, old).to_string())
        .after(&with(rest, path, new).to_string())
        .beside(Case::new("aws_kms_alias").unchanged(&alias))
}

fn is_cleared(case: &Case) -> bool {
    let outcome = case.run::<Spellings>().unwrap();
    assert_eq!(outcome.decisions.is_empty(), outcome.action != Action::NoOp, "{outcome:?}");
    outcome.action == Action::NoOp
}

fn check_row(row: &Row) {
    let spelling = row.rule.spelling().unwrap();
    let Sample { old, same, different } = sample(&spelling);
    let path = row.path.replace("**", "outer").replace('*', "x");
    let rest = row.rule.when.iter().fold(Value::Absent, |rest, (condition, globs)| {
        with(&rest, &conditions::resolve(names::parent(&path), condition), &instance_of(globs).into())
    });
    let secret =
        Value::map([("$secret", if spelling.kind.name == "computed" { old.clone() } else { same[0].clone() })]);
    let hidden = if spelling.kind.name == "computed" {
        vec![Value::map([("$secret", other_than(&secret))])]
    } else {
        vec![json(UNKNOWN), secret]
    };
    for type_name in row.rule.types.iter().map(|name| instance_of(name)) {
        for (values, is_noise) in [(&same[..], true), (&different[..], false), (&hidden[..], false)] {
            for new in values {
                let case = case_of(&spelling, &type_name, &rest, &path, &old, new);
                assert_eq!(is_cleared(&case), is_noise, "{type_name} {path}: {old} to {new}");
            }
        }
    }
}

#[test]
fn every_row_clears_its_noise_and_lets_each_look_alike_through() {
    CURATED.iter().for_each(check_row);
}

#[test]
fn every_set_of_the_schemas_clears_a_new_order_and_nothing_else() {
    SCHEMA_SETS.iter().for_each(check_row);
}

#[test]
fn every_path_of_the_tables_is_indexed() {
    let texts = [include_str!("../../../noise/spellings.toml"), include_str!("../../../noise/schema-sets.toml")];
    for (table, text) in [CURATED, SCHEMA_SETS].into_iter().zip(texts) {
        let file: toml::Table = text.parse().unwrap();
        let paths = file["rules"].as_array().unwrap().iter().flat_map(|rule| rule["paths"].as_array().unwrap());
        let mut written: Vec<String> = paths.map(|path| path.as_str().unwrap().replace("[*]", "")).collect();
        written.sort();
        let found = written.chunk_by(|a, b| a == b).flat_map(|same| {
            let name = same[0].rsplit('.').find(|step| !step.starts_with('*')).unwrap_or_default();
            ending_in(table, name).map(|row| row.path).filter(|path| *path == same[0])
        });
        assert_eq!(written, found.collect::<Vec<_>>());
        assert_eq!(written.len(), table.len());
    }
}

#[test]
fn no_spelling_counts_outside_its_rows() {
    let places = [
        ("aws_ssm_parameter", "value"),
        ("aws_s3_object", "content"),
        ("aws_lambda_function", "layers"),
        ("aws_lambda_function", "environment.variables.kms_key_id"),
        ("aws_sqs_queue", "tags.policy"),
        ("aws_sqs_queue", "kms_master_key_id"),
        ("azurerm_linux_web_app", "app_settings.vault_id"),
        ("azurerm_key_vault_secret", "value"),
        ("cloudflare_dns_record", "content"),
        ("kubernetes_config_map", "data.container.resources.limits.cpu"),
        ("other_thing", "policy"),
    ];
    for spelling in every_spelling() {
        let (kind, Sample { old, same, .. }) = (spelling.kind, sample(&spelling));
        for (type_name, path) in places {
            let case = case_of(&spelling, type_name, &json(r#"{"type": "TXT"}"#), path, &old, &same[0]);
            assert!(!is_cleared(&case), "{} at {type_name} {path}", kind.name);
        }
    }
}

#[test]
fn a_users_rule_takes_every_kind() {
    for spelling in every_spelling() {
        let (kind, Sample { old, same, different }) = (spelling.kind, sample(&spelling));
        let argument = kind.argument.map(|key| format!(r#", "{key}": {}"#, spelling.argument)).unwrap_or_default();
        let settings = format!(r#"{{"paths": ["a.*.b"], "as": "{}", "when": {{"on": true}}{argument}}}"#, kind.name);
        let action = |on: &str, new: &Value| {
            let case = case_of(&spelling, "acme_thing", &Value::map([("on", json(on))]), "a.*.b", &old, new);
            case.settings(&settings).run::<Equivalent>().unwrap().action
        };
        assert_eq!(action("true", &same[0]), Action::NoOp, "{}", kind.name);
        assert_eq!(action("false", &same[0]), Action::Update, "{}", kind.name);
        assert_eq!(action("true", &different[0]), Action::Update, "{}", kind.name);
    }
}

#[test]
fn a_bare_key_id_is_in_the_resources_own_account_and_region() {
    let cleared = |own_arn: &str, id: &str| {
        let (rest, arn) = (Value::map([("arn", own_arn.into())]), KEY_ARN.replace(KEY, id));
        is_cleared(&case("aws_ebs_volume", &rest, "kms_key_id", &id.into(), &arn.into()))
    };
    for id in [KEY, "mrk-0a0a0a0a1b1b4c2c8d3d4e4e4e4e4e4e"] {
        assert!(cleared("arn:aws:ec2:eu-west-1:111122223333:volume/v", id));
        assert!(!cleared("arn:aws:ec2:eu-west-2:111122223333:volume/v", id));
        assert!(!cleared("arn:aws:ec2:eu-west-1:999922223333:volume/v", id));
        assert_eq!(cleared("", id), id == KEY);
    }
}

#[test]
fn an_alias_that_moves_to_another_key_is_a_change() {
    let alias =
        |key: &str| format!(r#"{{"name": "alias/moving", "target_key_id": "{key}", "target_key_arn": "{KEY_ARN}"}}"#);
    let case = case("aws_ebs_volume", &Value::Absent, "kms_key_id", &KEY_ARN.into(), &"alias/moving".into());
    let beside = |alias: Case| is_cleared(&case.clone().beside(alias));
    assert!(beside(Case::new("aws_kms_alias").unchanged(&alias(KEY))));
    assert!(!beside(Case::new("aws_kms_alias").before(&alias(KEY)).after(&alias("other"))));
    assert!(!beside(Case::new("aws_kms_alias").before(&alias(KEY))));
}

#[test]
fn variables_that_share_a_name_keep_their_order() {
    let cleared = |second_name: &str| {
        let (first, second) = (r#"{"name":"A","value":"1"}"#, format!(r#"{{"name":"{second_name}","value":"2"}}"#));
        let [old, new] =
            [[first, &second], [&second, first]].map(|list| format!(r#"[{{"environment":[{}]}}]"#, list.join(",")));
        is_cleared(&case("aws_ecs_task_definition", &Value::Absent, "container_definitions", &old.into(), &new.into()))
    };
    assert!(cleared("B") && !cleared("A"));
}

#[test]
fn case_counts_in_the_names_of_databases_and_containers() {
    let id = |tail: &str| {
        let group = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g";
        super::identifiers::azure_id(&format!("{group}/providers/Microsoft.DocumentDB/databaseAccounts/{tail}"))
            .unwrap()
    };
    assert_eq!(id("Shop/sqlDatabases/Orders/containers/Items"), id("shop/SQLDatabases/Orders/Containers/Items"));
    assert_ne!(id("shop/sqlDatabases/Orders"), id("shop/sqlDatabases/orders"));
    assert_ne!(id("shop/sqlDatabases/Orders/containers/Items"), id("shop/sqlDatabases/Orders/containers/items"));
}

fn by_rule(settings: &str, before: &str, after: &str) -> diffwarden_sdk::testing::Outcome {
    Case::new("thing").before(before).after(after).settings(settings).run::<Equivalent>().unwrap()
}

#[test]
fn unset_means_the_default_in_both_directions_in_blocks_and_in_json_text() {
    let as_text = |document: &str| Value::from(document).to_string();
    for (default, one, other, is_same) in [
        (r#""rack""#, r#""rack""#.to_owned(), r#""""#.to_owned(), true),
        (r#""rack""#, r#""host""#.to_owned(), "null".to_owned(), false),
        ("20", "0".to_owned(), "null".to_owned(), false),
        (r#"["a"]"#, r#"["a"]"#.to_owned(), "[]".to_owned(), false),
        (r#"{"max_age": 5}"#, r#"[{"max_age": 5, "note": ""}]"#.to_owned(), "[]".to_owned(), true),
        (r#"{"max_age": 5}"#, r#"{"maxAge": 5, "name": "a"}"#.to_owned(), r#"{"name": "a"}"#.to_owned(), true),
        (r#"{"max_age": 5}"#, r#"[{"max_age": 5, "on": false}]"#.to_owned(), "[]".to_owned(), false),
        (r#"{"labels": {"k": "v"}}"#, r#"[{"labels": {"k": "v", "j": ""}}]"#.to_owned(), "[]".to_owned(), false),
        (r#"{"A": {"On": false}}"#, as_text(r#"{"A":{"On":false,"B":null},"C":1}"#), as_text(r#"{"C": 1}"#), true),
        (r#"{"A": {"On": false}}"#, as_text(r#"{"A":{"On":true},"C":1}"#), as_text(r#"{"C": 1}"#), false),
        (r#"{"A": {"On": false}}"#, as_text(r#"{"A":{"On":false},"C":""}"#), as_text("{}"), false),
        (r#"[{"mode": "N"}]"#, as_text(r#"[{"mode":"N","x":1},{"x":2}]"#), as_text(r#"[{"x":1},{"x":2}]"#), true),
        (r#"[{"mode": "N"}]"#, as_text(r#"[{"mode":"N"}]"#), as_text("[]"), false),
    ] {
        let settings = format!(r#"{{"paths": ["a"], "as": "default", "value": {default}}}"#);
        for [old, new] in [[&one, &other], [&other, &one]] {
            let outcome = by_rule(&settings, &format!(r#"{{"a": {old}}}"#), &format!(r#"{{"a": {new}}}"#));
            assert_eq!(outcome.action == Action::NoOp, is_same, "{default}: {old} to {new}");
        }
    }
}

#[test]
fn a_short_name_is_looked_up_where_the_resource_lives() {
    for (own, long, is_same) in [
        (r#""project": "p", "region": "r""#, "projects/p/regions/r/routers/x", true),
        (r#""project": "p", "region": "r""#, "projects/other/regions/r/routers/x", false),
        (r#""project": "p", "region": "r""#, "projects/p/regions/other/routers/x", false),
        (r#""arn": "arn:aws:ecs:r:1:service/s""#, "arn:aws:iam::1:role/x", true),
        (r#""arn": "arn:aws:ecs:r:1:service/s""#, "arn:aws:iam::2:role/x", false),
        (r#""arn": "arn:aws:ecs:r:1:service/s""#, "arn:aws:lambda:r:1:function:f:x", false),
    ] {
        let [old, new] = [long, "x"].map(|name| format!(r#"{{{own}, "a": "{name}"}}"#));
        assert_eq!(
            by_rule(r#"{"paths": ["a"], "as": "path-tail"}"#, &old, &new).action == Action::NoOp,
            is_same,
            "{long}"
        );
    }
}

#[test]
fn an_update_that_happens_anyway_gets_the_new_local_path() {
    let settings = r#"{"paths": ["file"], "as": "local-path", "hash": "sum"}"#;
    let old = r#"{"file": "1/a.zip", "sum": "h", "memory": 1}"#;
    for new in [r#"{"file": "2/a.zip", "sum": "h", "memory": 2}"#, r#"{"file": "2/a.zip", "sum": "i", "memory": 1}"#] {
        assert!(by_rule(settings, old, new).decisions.is_empty(), "{new}");
    }
}

#[test]
fn a_rule_that_lacks_its_argument_is_refused_and_one_that_cannot_fire_warns() {
    let error = |settings| Equivalent::validate(&json(settings)).unwrap_err().to_string();
    assert_eq!(error(r#"{"as": "default"}"#), "the kind `default` needs `value`");
    assert_eq!(error(r#"{"as": "json", "hash": "h"}"#), "the kind `json` takes no `hash`");
    let warns = |old, new| by_rule(r#"{"paths": ["a"], "as": "json"}"#, old, new).decision("warn").is_some();
    assert!(warns(r#"{"a": "x: 1"}"#, r#"{"a": "x:  1"}"#) && !warns(r#"{"a": "[1]"}"#, r#"{"a": "[2]"}"#));
}
