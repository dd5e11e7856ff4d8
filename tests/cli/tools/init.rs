//! `resverify init`.

use std::fs;

use super::built_in_targets;
use crate::support::{Sandbox, repository};

#[test]
fn what_it_says_to_run_next_does_as_it_says() {
    // One name is a built-in target's, and the other needs quotes.
    for name in ["sim", "it's mine"] {
        let sandbox = Sandbox::new();
        let done = sandbox.resverify(["init", name]);
        let lines = done.exits(0).stdout.lines();
        let next: Vec<_> = lines.filter_map(|line| line.split_once(" resverify ")).collect();
        let run = |index: usize| sandbox.run(shlex::split(next[index].1).unwrap());
        run(0).passes().prints(" layers_checked=2 ");
        run(1)
            .fails_with(&["resource=mem layer=scheduler status=MISMATCH injected=8.5 observed=8"]);
        run(2).passes();
    }
}

#[test]
fn its_target_takes_several_workers_and_can_refuse() {
    let sandbox = Sandbox::new();
    sandbox.resverify(["init", "."]).exits(0).prints("resverify -t .\n");
    sandbox.run(["-t", ".", "--workers", "3", r"model=a\nb"]).passes();
    sandbox.run(["-t", ".", "mem=-1"]).fails_with(&[
        r#"resource=mem layer=injection status=REJECTED detail="rejected: mem cannot be negative""#,
    ]);
}

#[test]
fn it_writes_nothing_if_any_file_is_there() {
    let sandbox = Sandbox::new();
    let own = sandbox.write("a/scenarios/restart.toml", "mine");
    sandbox.resverify(["init", "a"]).is_refused("a/scenarios/restart.toml exists already");
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
    assert!(!sandbox.path("a/target.toml").exists());

    std::os::unix::fs::symlink("elsewhere", sandbox.path("system.sh")).unwrap();
    sandbox.resverify(["init", "."]).is_refused("system.sh exists already");
    assert!(!sandbox.path("elsewhere").exists());
}

#[test]
fn it_takes_back_what_it_wrote_if_it_cannot_finish() {
    let sandbox = Sandbox::new();
    sandbox.write("a/scenarios", "a file, where a folder belongs");
    sandbox.resverify(["init", "a"]).is_refused("cannot write a/scenarios/restart.toml");
    assert_eq!(fs::read_dir(sandbox.path("a")).unwrap().count(), 1);
}

#[test]
fn from_copies_every_file_of_a_built_in_target() {
    let sandbox = Sandbox::new();
    for name in built_in_targets() {
        sandbox.resverify(["init", &name, "--from", &name]).exits(0);
        let original = repository("harness").join(&name);
        let pattern = format!("{}/**/*", glob::Pattern::escape(original.to_str().unwrap()));
        for file in glob::glob(&pattern).unwrap().flatten().filter(|path| path.is_file()) {
            let copy = sandbox.path(&name).join(file.strip_prefix(&original).unwrap());
            assert_eq!(fs::read(copy).ok(), fs::read(&file).ok(), "{}", file.display());
        }
        // Only a copy has all its patterns compiled as it is read.
        sandbox.resverify(["list", &format!("./{name}")]).exits(0);
    }
    sandbox.resverify(["init", "a", "--from", "slrum"]).is_refused("did you mean `slurm`?");
    sandbox.run(["-t", "./sim"]).passes();
}
