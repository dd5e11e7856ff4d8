//! `--dry-run` prints what a run would do, and does none of it.

use super::{Own, side_by_side};
use crate::support::{Sandbox, repository};

#[test]
fn it_prints_the_files_the_commands_and_the_steps_in_order() {
    let done =
        Sandbox::new().resverify(["-t", "kubernetes", "-s", "reconfigure", "--dry-run", "cpu=2"]);
    let mut rest = done.exits(0).stdout.as_str();
    for part in [
        "files\n  file kubeconfig\n    | apiVersion: v1\n",
        "component etcd\n",
        "--data-dir=/DIR/scratch/etcd",
        "step 3, inject\n  PATCH /api/v1/nodes/resverify-worker/status",
        "step 8, restart: old\n",
        "--config=new.yaml",
        "step 15 (finally), do: remove-new-config\n  rm -f new.yaml",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in order\n{done}")).1;
    }
}

#[test]
fn the_examples_in_the_docs_are_printed_and_pass() {
    let page = std::fs::read_to_string(repository("docs/scenarios.md")).unwrap();
    let examples = Vec::from_iter(page.split("```toml\n").skip(1));
    assert!(!examples.is_empty());
    side_by_side(examples, |example| {
        let own = Own::on_sim(example.split("```").next().unwrap());
        let dry_run = own.args().into_iter().chain(["--dry-run"]);
        own.sandbox.resverify(dry_run).exits(0).prints("step 1, ");
        own.run("").passes();
    });
}

#[test]
fn a_restart_is_shown_with_the_variables_of_the_instance_that_it_replaces() {
    let own = Own::on_shell(
        "deploy = false\nsteps = [
            { start = 'daemon', set.script = 'echo one', as = 'one' },
            { start = 'daemon', set.script = 'echo two', as = 'two' },
            { restart = 'one' },
            { expect.reply.run = ['true'] },
        ]",
    );
    let done = own.sandbox.resverify(own.args().into_iter().chain(["--dry-run"]));
    done.exits(0).prints("step 3, restart: one\n  sh -c 'echo one");
}

#[test]
fn it_starts_nothing_and_writes_nothing() {
    let own = Own::on_shell("");
    let touch = format!("touch {}", own.sandbox.path("touched").display());
    own.sandbox.write(
        "own.toml",
        format!(
            "set.script = '{touch}'\nsteps = [{{ expect.reply.run = ['sh', '-c', '{touch}'] }}]"
        ),
    );
    let done = own.sandbox.resverify(own.args().into_iter().chain(["--dry-run", "--dir", "run"]));
    done.exits(0).prints(&touch);
    let left = own.sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.collect::<Vec<_>>(), ["own.toml"]);
}

#[test]
fn it_accepts_every_scenario_of_kubernetes_without_its_programs() {
    side_by_side(repository("harness/kubernetes/scenarios").read_dir().unwrap(), |file| {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let args = [
            "-t",
            "kubernetes",
            "-s",
            name,
            "--workers",
            "2",
            "--set",
            "etcd=no-such",
            "--dry-run",
        ];
        Sandbox::new().resverify(args).exits(0).prints(", check");
    });
}
