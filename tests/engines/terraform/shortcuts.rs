//! A shortcut or an extra command of the engine may cost time, and never a result.

use super::{APPLY, Project, TEST_PROVIDERS, block};

on_both_engines!(
    a_saved_plan_applies_where_a_module_names_a_type_with_no_instance,
    a_variable_may_name_a_module,
    test_files_do_not_matter_to_a_plan,
    a_set_finds_objects_whose_values_differ_in_every_pass,
    a_provider_that_is_not_needed_need_not_start,
);

fn a_saved_plan_applies_where_a_module_names_a_type_with_no_instance(engine: &'static str) {
    let project = Project::on_test_provider(engine, "");
    let output =
        "output \"id\" { value = try(five_legacy.none[0].id, data.five_draw.none[0].value, five_strict.a.id) }";
    let inner = block("five_strict", "a", "") + &block("five_legacy", "none", "count = 0");
    project.scratch.write(
        "inner/main.tf",
        format!("{TEST_PROVIDERS}{inner}data \"five_draw\" \"none\" {{ count = 0 }}\n{output}"),
    );
    project.edit(&(block("six_strict", "b", "link = module.m.id") + "module \"m\" { source = \"./inner\" }"));
    project.run("init").exits(0);
    project.run("plan -out=saved").exits(0);
    project.run("show saved").exits(0).says("2 to add");
    project.run("apply saved").exits(0);
    assert_eq!(project.cloud().take_journal(), ["create a", "create b"]);
    project.plain("plan -destroy -out=native").exits(0);
    project.run("apply native").exits(0).says("2 destroyed");
}

fn a_variable_may_name_a_module(engine: &'static str) {
    let project = Project::on_test_provider(engine, "");
    let constant = if engine == "terraform" { "const = true" } else { "" };
    project.scratch.write("inner/main.tf", block("five_strict", "a", "") + TEST_PROVIDERS);
    project.edit(&format!(
        "variable \"m\" {{\n type = string\n {constant}\n}}\nmodule \"m\" {{ source = \"./${{var.m}}\" }}"
    ));
    project.run("init -var m=inner").exits(0);
    project.run("plan -var m=inner -out=saved").exits(0).says("1 to add");
    // OpenTofu alone needs the variable there too.
    project.run(if engine == "terraform" { "apply saved" } else { "apply -var m=inner saved" }).exits(0);
    project.run("destroy -auto-approve -var m=inner").exits(0);
    assert_eq!(project.cloud().take_journal(), ["create a", "delete a"]);
    project.last_plan.set("plan -var m=inner");
}

fn test_files_do_not_matter_to_a_plan(engine: &'static str) {
    let project = Project::on_test_provider(engine, &block("five_strict", "a", ""));
    project.scratch.write("tests/new.tftest.hcl", "run \"r\" {\n  module { source = \"./not-installed\" }\n}\n");
    project.scratch.write("half.tftest.hcl", "run {");
    project.apply().says("1 added");
}

fn a_set_finds_objects_whose_values_differ_in_every_pass(engine: &'static str) {
    let stamped = |name| block("six_strict", name, "tags = { at = plantimestamp() }");
    let mut project = Project::on_test_provider(engine, &(stamped("a") + &stamped("b")));
    project.wrap("[ \"$1\" != plan ] || sleep 1\nexec $REAL \"$@\"");
    project.configure("[[set]]\npath = 'note'\nvalue = 'address'");
    project.run(APPLY).exits(0);
    assert_eq!(["a", "b"].map(|name| project.cloud().values(name, "/note")), [["six_strict.a"], ["six_strict.b"]]);
}

fn a_provider_that_is_not_needed_need_not_start(engine: &'static str) {
    let project = Project::on_test_provider(engine, &block("five_strict", "a", ""));
    let installed = project.scratch.path(".terraform/providers/example.com/test");
    let platform =
        std::fs::read_dir(installed.join("five/1.0.0")).unwrap().flatten().find(|entry| entry.path().is_dir());
    let platform = platform.unwrap().file_name().into_string().unwrap();
    project
        .scratch
        .write(&format!(".terraform/providers/example.com/test/old/1.0.0/{platform}/terraform-provider-old"), "");
    let lock =
        project.scratch.read(".terraform.lock.hcl") + "provider \"example.com/test/old\" {\n  version = \"1.0.0\"\n}\n";
    project.scratch.write(".terraform.lock.hcl", lock);
    project.apply().says("1 added");
}
