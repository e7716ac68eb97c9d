//! The engine gets an interrupt exactly once, whoever it is sent to.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{APPLY, Project, block};
use crate::rig::{processes, signal, wait_until};
use crate::support::{BINARY, Run, repository};

on_both_engines!(one_interrupt_stops_the_engine_once);

fn one_interrupt_stops_the_engine_once(engine: &'static str) {
    for target in ["process", "process on a terminal", "group", "tree"] {
        let code = block("six_strict", "a", "")
            + &block("six_strict", "b", "link = six_strict.a.id")
            + &block("six_strict", "c", "link = six_strict.b.id");
        let project = Project::on_test_provider(engine, &code);
        project.scratch.write("cloud/hold-create-b", "");
        project.scratch.write("cloud/finishes-calls", "");
        let mut command = project.command(APPLY);
        if target == "process on a terminal" {
            command = project.scratch.command("python3");
            command.args([&repository("tests/support/terminal.py"), "[]", BINARY, engine]).args(APPLY.split(' '));
        }
        let running = command.process_group(0).spawn().unwrap();
        wait_until("the apply is under way", || project.scratch.path("cloud/held").exists());
        let all = processes(&project.scratch);
        let (ours, _) = all.iter().find(|(_, line)| line.starts_with(&format!("{BINARY}\0{engine}\0"))).unwrap();
        let id = |id: u32| Pid::from_raw(id as i32).unwrap();
        match target {
            "group" => kill_process_group(id(running.id()), Signal::INT).unwrap(),
            "tree" => all.iter().for_each(|(one, _)| _ = kill_process(id(*one), Signal::INT)),
            _ => signal(*ours, Signal::INT),
        }
        wait_until("the engine has stopped its providers", || project.scratch.path("cloud/stopping").exists());
        // A second interrupt would come by now.
        std::thread::sleep(std::time::Duration::from_secs(1));
        std::fs::remove_file(project.scratch.path("cloud/hold-create-b")).unwrap();
        Run::from(running.wait_with_output().unwrap()).exits(1).never_says("Two interrupts");
        assert_eq!(["b", "c"].map(|name| project.instances(name).len()), [1, 0], "{target}");
    }
}
