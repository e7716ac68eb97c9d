//! What would strand an object is refused before anything changes, and what can work does.

use super::{APPLY, Project, block, kubernetes_provider};
use crate::rig;

on_both_engines!(
    an_object_that_moves_with_a_renamed_dependency_is_not_retained,
    no_object_keeps_a_name_that_the_code_passes_on,
    a_set_is_validated_by_the_provider,
    a_late_veto_cannot_come_after_a_dependents_delete,
    a_retained_object_does_not_block_its_replacement,
    an_ignore_holds_when_one_side_is_a_secret,
    nothing_is_replaced_over_a_twins_unknown,
    a_late_veto_costs_neither_a_look_alike_nor_an_instance_with_a_new_key,
    a_set_is_refused_where_it_could_fail_only_after_a_delete,
    what_steering_causes_elsewhere_is_refused_too,
);

fn a_set_is_validated_by_the_provider(engine: &'static str) {
    for (type_name, count) in [("five_legacy", 1), ("six_strict", 2)] {
        let code = |lines: &str| block(type_name, "db", &format!("count = {count}; {lines}"));
        let project = Project::deployed(engine, &code("size = count.index"));
        project.edit(&code("size = 5; zone = \"b\""));
        project.configure("[[set]]\npath = 'size'\nvalue = 'before.size - 1'");
        project.assert_refused(APPLY, "the size is negative");
    }
}

fn a_late_veto_cannot_come_after_a_dependents_delete(engine: &'static str) {
    let code = |mode: &str, lifecycle: &str| {
        format!(
            "resource \"terraform_data\" \"v\" {{ input = \"{mode}\" }}\nlocals {{ between = five_strict.between.name }}\n"
        ) + &block("five_strict", "guarded", "note = terraform_data.v.output")
            + &block("five_strict", "between", "depends_on = [five_strict.guarded]")
            + &block("five_strict", "last", &format!("zone = \"{mode}\"; link = local.between; {lifecycle}"))
    };
    let project = Project::deployed(engine, &code("private", ""));
    project.configure("[[veto]]\naddresses = ['five_strict.guarded']\nif = \"after.note == 'public'\"");
    project.edit(&code("public", ""));
    project.assert_refused(APPLY, "five_strict.last, which depends on it, is deleted before it can");
    project.edit(&code("public", "lifecycle { create_before_destroy = true }"));
    project.assert_refused(APPLY, "Now that its values are known");
}

fn a_retained_object_does_not_block_its_replacement(engine: &'static str) {
    let project = Project::on_test_provider(engine, &block("five_legacy", "db", ""));
    project.scratch.write("cloud/named-db", "");
    project.apply();
    project.cloud().take_journal();
    project.configure("[[retain]]");
    let moved = block("five_legacy", "db", "zone = \"b\"");
    project.edit(&moved);
    project.assert_refused(APPLY, "would keep the name that its replacement needs");
    project.configure("[[replace-on]]\npaths = ['size']");
    project.edit(&block("five_legacy", "db", "size = 2; lifecycle { create_before_destroy = true }"));
    project.assert_refused(APPLY, "needs the name that the old one has");
    project.configure("[[set]]\npath = 'name'\nvalue = \"'db'\"");
    project.edit(&block("five_legacy", "successor", ""));
    project.assert_refused("apply -auto-approve --skip renames", "needs the name that the old one has");
    project.configure("[[carry-over]]\npaths = ['name']");
    project.edit(
        &block("five_legacy", "db", "zone = \"b\"; lifecycle { create_before_destroy = true }")
            .replace("= \"db\"", "= \"new\""),
    );
    project.assert_refused(APPLY, "needs the name that the old one has");
    project.configure("[[retain]]");
    project.edit(&moved.replace("name = \"db\"", "name = \"db-2\""));
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["create db-2"]);
}

fn an_ignore_holds_when_one_side_is_a_secret(engine: &'static str) {
    let code = |zone: &str, lines: &str| block("six_strict", "a", &format!("zone = {zone}; {lines}"));
    let project = Project::deployed(engine, &code("\"hunter1\"", ""));
    project.configure("[[ignore]]\npaths = ['zone']");
    project.edit(&code("sensitive(\"hunter2\")", ""));
    project.apply().never_says("hunter").says("0 added");
    assert_eq!(project.cloud().values("a", "/zone"), ["hunter1"]);

    // The engine would take the mark off, and the next run would print the secret.
    project.edit(&code("\"plain\"", ""));
    project.assert_refused(APPLY, "it keeps a secret where the engine would show it");
    project.configure("[[carry-over]]\npaths = ['zone']");
    project.edit(&code("\"plain\"", "parent = \"other\""));
    project.assert_refused(APPLY, "it puts a secret where the engine would show it");
}

fn nothing_is_replaced_over_a_twins_unknown(engine: &'static str) {
    let code = |lines: &str| {
        block("six_strict", "twin", &format!("count = 2; {lines}"))
            + &block("five_strict", "user", "zone = six_strict.twin[0].size")
    };
    let project = Project::deployed(engine, &code("size = 4 + count.index"));
    project.edit(&code("size = 4; zone = \"b\""));
    project.configure("[[carry-over]]\ntypes = ['six_strict']\npaths = ['size']");
    project.assert_refused(APPLY, "five_strict.user: it would be replaced because a steered value");
}

#[test]
fn twins_on_the_legacy_sdk_each_get_their_key_of_a_map() {
    let provider = kubernetes_provider(&format!("{:?}", rig::open_endpoint("map-twins")));
    let twins = "resource \"kubernetes_config_map_v1\" \"c\" {\ncount = 2\ndata = { a = \"1\" }\nmetadata { generate_name = \"twin-\" }\n}";
    let project = Project::new("tofu", &format!("{provider}{twins}"));
    project.configure("[[set]]\npath = 'data.who'\nvalue = 'address'");
    project.apply();
    for (index, twin) in project.instances("c").iter().enumerate() {
        let live = rig::kubernetes(&format!("configmaps/{}", twin["metadata"][0]["name"].as_str().unwrap()));
        assert_eq!(live["data"], serde_json::json!({"a": "1", "who": format!("kubernetes_config_map_v1.c[{index}]")}));
    }
    assert_eq!(project.instances("c").len(), 2);
}

fn a_late_veto_costs_neither_a_look_alike_nor_an_instance_with_a_new_key(engine: &'static str) {
    let late = |zone: &str| format!("resource \"terraform_data\" \"v\" {{ input = \"{zone}\" }}\n");
    let guarded = block("five_strict", "guarded", "zone = terraform_data.v.output");
    let alike =
        |zone: &str| format!("resource \"five_strict\" \"alike\" {{\nname = \"guarded\"\nzone = \"{zone}\"\n}}\n");
    let keyed = |key: &str| {
        block("six_strict", "keyed", &format!("for_each = toset([\"{key}\"]); depends_on = [five_strict.guarded]"))
    };
    let project = Project::deployed(engine, &(alike("a") + &keyed("a").replace("five_strict.guarded", "")));
    project.configure("[[veto]]\naddresses = ['five_strict.guarded']\nif = \"after.zone == 'b'\"");
    project.edit(&(late("b") + &guarded + &alike("b") + &keyed("a")));
    project.assert_refused(APPLY, "five_strict.alike, which its veto could stop too, is deleted before it can");
    project.edit(&(late("b") + &guarded + &alike("a") + &keyed("b")));
    project.assert_refused(APPLY, "which depends on it, is deleted before it can");

    let code = |key: &str| {
        let call = format!("source = \"./m\"\nfor_each = toset([\"{key}\"])\ndepends_on = [five_strict.guarded]");
        late(key)
            + &block("five_strict", "guarded", "note = terraform_data.v.output")
            + &format!("module \"m\" {{\n{call}\n}}\n")
    };
    let project = Project::on_test_provider(engine, "");
    project.scratch.write("m/main.tf", block("six_strict", "inner", "") + super::TEST_PROVIDERS);
    project.edit(&code("a"));
    project.shell(&format!("{engine} init && {engine} apply -auto-approve && : >cloud/journal")).exits(0);
    project.configure("[[veto]]\naddresses = ['five_strict.guarded']\nif = \"after.note == 'b'\"");
    project.edit(&code("b"));
    project.assert_refused(APPLY, "which depends on it, is deleted before it can");
}

fn a_set_is_refused_where_it_could_fail_only_after_a_delete(engine: &'static str) {
    let code = |zone: &str, lines: &str| {
        "resource \"terraform_data\" \"v\" { input = 3 }\n".to_owned()
            + &block("six_strict", "a", &format!("zone = \"{zone}\"; {lines}"))
            + &block("five_strict", "b", "zone = six_strict.a.zone")
    };
    let project =
        Project::deployed(engine, &code("a", "size = 1; scaling {; desired = 8; max = 9; }").replace("= 3", "= 9"));
    project.configure("[[carry-over]]\ntypes = ['six_strict']\npaths = ['scaling.desired']");
    project.edit(&code("b", "scaling {; desired = 2; max = terraform_data.v.output; }"));
    project.assert_refused(APPLY, "a number beside it is not known yet");
    let condition = "condition = \"${self.id}${self.scaling[0].desired}\" == \"${self.id}2\"; error_message = \"no\"";
    project.edit(&code(
        "b",
        &format!("scaling {{; desired = 2; max = 9; }}; lifecycle {{; postcondition {{; {condition}; }}; }}"),
    ));
    project.assert_refused(APPLY, "is checked only after an object has been deleted");
    let condition = "condition = six_strict.a.size + terraform_data.v.output == 5; error_message = \"no\"";
    let with_precondition = format!("zone = \"b\"; lifecycle {{; precondition {{; {condition}; }}; }}");
    project.configure("[[ignore]]\npaths = ['size']");
    project.edit(&code("a", "size = 2").replace("zone = six_strict.a.zone", &with_precondition.replace(';', "\n")));
    project.assert_refused(APPLY, "is checked only after an object has been deleted");
}

fn what_steering_causes_elsewhere_is_refused_too(engine: &'static str) {
    let code = |size: u32| {
        let module = "module \"m\" {\nsource = \"./inner\"\nx = { size = six_strict.a.size, late = terraform_data.v.output }\n}\n";
        format!("resource \"terraform_data\" \"v\" {{ input = {size} }}\n{module}")
            + &block("six_strict", "a", &format!("size = {size}"))
            + &block("five_legacy", "fixed", "parent = six_strict.a.id; lifecycle { create_before_destroy = true }")
    };
    let project = Project::on_test_provider(engine, "");
    let variable =
        "variable \"x\" {\nvalidation {\ncondition = var.x.size == var.x.late\nerror_message = \"No.\"\n}\n}\n";
    project
        .scratch
        .write("inner/main.tf", block("five_strict", "b", "zone = var.x.late") + variable + super::TEST_PROVIDERS);
    project.scratch.write("cloud/named-fixed", "");
    project.edit(&code(1));
    project.run("init").exits(0);
    project.apply();
    project.cloud().take_journal();
    project.edit(&code(2));
    project.configure("[[ignore]]\naddresses = ['six_strict.a']\npaths = ['size']");
    project.assert_refused(APPLY, "is checked only after an object has been deleted");
    project.configure("[[replace-on]]\naddresses = ['six_strict.a']\npaths = ['size']");
    project.assert_refused(APPLY, "five_legacy.fixed: as steered, its new object is created first");
}

fn no_object_keeps_a_name_that_the_code_passes_on(engine: &'static str) {
    let thing = |label: &str, name: &str| format!("resource \"six_strict\" \"{label}\" {{ name = \"{name}\" }}\n");
    let project = Project::deployed(engine, &thing("a", "current"));
    project.configure("[[ignore]]\npaths = ['name']");
    project.edit(&(thing("a", "archive") + &thing("b", "current")));
    project.assert_refused(APPLY, "six_strict.a would keep or get the name of six_strict.b");
    project.edit(&(thing("a", "archive") + &thing("b", "${sensitive(\"current\")}")));
    project.assert_refused(APPLY, "six_strict.a would keep or get the name");
    project.configure("[[set]]\npath = 'name'\nvalue = 'after.name.lowerAscii()'");
    project.edit(&(thing("a", "current") + &thing("b", "Current")));
    project.assert_refused(APPLY, "six_strict.b would keep or get the name of six_strict.a");
    project.configure("[[retain]]");
    project.edit(&thing("renamed", "current"));
    project.assert_refused(APPLY, "six_strict.a would keep or get the name");

    let code = |name: &str| {
        block("six_strict", "source", &format!("note = \"{name}\"")) + &thing("a", "${six_strict.source.note}")
    };
    let upstream = Project::deployed(engine, &code("current"));
    upstream.configure("[[ignore]]\npaths = ['note']");
    upstream.edit(&(code("archive") + &thing("b", "current")));
    upstream.assert_refused(APPLY, "six_strict.a would keep or get the name");

    let late = |name: &str| {
        format!("resource \"terraform_data\" \"late\" {{ input = [\"{name}\", timestamp()] }}\n")
            + &thing("b", "${terraform_data.late.output[0]}")
    };
    for (config, old) in [("[[retain]]", String::new()), ("[[ignore]]\npaths = ['name']", thing("a", "archive"))] {
        let project = Project::deployed(engine, &thing("a", "current"));
        project.configure(config);
        project.edit(&(old.clone() + &late("current")));
        project.run("plan -out=saved").exits(0);
        project.run("apply saved").exits(1).says("it would take the name");
        assert_eq!(project.cloud().take_journal(), [""; 0]);
        project.edit(&(old + &late("other")));
        project.apply().never_says("take the name");
        assert_eq!(project.cloud().take_journal(), ["create other"]);
    }

    project.configure("[[ignore]]\npaths = ['name']");
    project.edit(&(thing("a", "archive") + &thing("b", "other")));
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["create other"]);
}

#[test]
fn a_file_is_not_retained_under_the_name_of_its_replacement() {
    let code = |name: &str, content: &str| {
        format!("resource \"local_file\" \"key\" {{\nfilename = \"{name}\"\ncontent = \"{content}\"\n}}")
    };
    let project = Project::new("terraform", &code("key", "old"));
    project.apply();
    project.configure("[[retain]]");
    for name in ["key", "${path.module}/key", "${path.cwd}/tmp/../key"] {
        project.edit(&code(name, "new"));
        project.run(APPLY).exits(1).says("would keep the name that its replacement needs");
    }
    project.edit(&code("./key", "new").replace("\"key\" {", "\"renamed\" {"));
    project.run(APPLY).exits(1).says("would keep or get the name");
    assert_eq!(project.scratch.read("key"), "old");
}

fn an_object_that_moves_with_a_renamed_dependency_is_not_retained(engine: &'static str) {
    let code = |path: &str, name: &str| {
        let secret = block("six_strict", "secret", "parent = six_strict.mount.tags.path");
        block("six_strict", "mount", &format!("tags = {{ path = \"{path}\" }}"))
            + &secret.replace("= \"secret", &format!("= \"{name}"))
    };
    let project = Project::deployed(engine, &code("kv", "a"));
    project.configure("[[retain]]");
    project.edit(&code("kv2", "a"));
    project.assert_refused(APPLY, "six_strict.secret would keep or get the name of its replacement");
    project.edit(&code("kv2", "b"));
    project.apply().says("1 retained");
}

#[test]
fn a_name_that_is_known_late_is_checked_in_any_spelling_and_costs_no_object() {
    let file = |label: &str, name: &str, lines: &str| {
        format!("resource \"local_file\" \"{label}\" {{\nfilename = \"{name}\"\n{}\n}}\n", lines.replace(';', "\n"))
    };
    let source = "resource \"terraform_data\" \"late\" { input = [\"link\", timestamp()] }\n";
    let late = |name: &str| format!("./${{terraform_data.late.output[0]}}/{name}");
    let project = Project::new("terraform", &file("a", "real/x", "content = \"a\""));
    project.apply();
    std::os::unix::fs::symlink("real", project.scratch.path("link")).unwrap();
    project.configure("[[ignore]]\npaths = ['filename']");
    project.edit(&(file("a", "real/y", "content = \"a\"") + source + &file("b", &late("x"), "content = \"b\"")));
    project.run(APPLY).exits(1).says("the name that a policy keeps for local_file.a");
    assert_eq!(project.scratch.read("real/x"), "a");

    // The replacement's own call looks like that of its new sibling.
    let counted = |count: u32, name: &str| file("f", name, &format!("count = {count}; content = \"{count}\""));
    let project = Project::new("terraform", &counted(1, "first"));
    project.apply();
    project.configure("[[carry-over]]\npaths = ['filename']");
    project.edit(&(counted(2, &late("${count.index}")) + source));
    project.apply();
    assert_eq!(["first", "link/1"].map(|name| project.scratch.read(name)), ["2", "2"]);

    let project = Project::new(
        "terraform",
        &(file("a", "y", "content = \"\"") + source + &file("b", &late("x"), "content = \"\"")),
    );
    project.configure("[[set]]\naddresses = ['*.a']\npath = 'filename'\nvalue = \"'link/x'\"");
    project.run(APPLY).exits(1).says("the name that a policy keeps for local_file.a");

    let rotating = |input: &str| {
        let lines = format!("content = \"{input}\"; lifecycle {{ create_before_destroy = true }}");
        format!("resource \"random_id\" \"it\" {{\nbyte_length = 4\nkeepers = {{ a = \"{input}\" }}\n}}\n")
            + &format!("resource \"terraform_data\" \"late\" {{ input = [random_id.it.hex, \"{input}\"] }}\n")
            + &file("a", &late("x"), &lines)
    };
    let project = Project::new("terraform", &rotating("old"));
    project.apply();
    project.configure("[[ignore]]\ntypes = ['random_id']\npaths = ['keepers']");
    project.edit(&rotating("new"));
    project.run(APPLY).exits(1).says("the name of the old object of local_file.a");
    assert_eq!(project.scratch.read(project.instances("a")[0]["filename"].as_str().unwrap()), "old");

    let lingering = |name| file("a", name, "content = \"a\"; lifecycle { create_before_destroy = true }");
    let project = Project::new("terraform", &lingering("x"));
    project.apply();
    project
        .configure("policies.renames.level = 'off'\n[[set]]\naddresses = ['*.b']\npath = 'filename'\nvalue = \"'x'\"");
    project.edit(&(lingering("z") + &file("b", "y", "content = \"b\"")));
    project.run(APPLY).exits(1).says("local_file.b would keep or get the name of local_file.a");
}
