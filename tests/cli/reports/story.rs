//! What the reports tell of real runs with faults.

use super::{DEAD_CONNECTION, assert_in_order};
use crate::support::{Sandbox, repository, run};

#[test]
fn a_dead_connection_is_told_in_words_as_a_tree_and_on_the_timeline() {
    let done = run(DEAD_CONNECTION);
    let steps = [
        "the worker joins",
        "orphan the connections from scheduler to controller",
        "the worker reports mem=",
        "check every layer, throughout",
    ];
    for report in [done.exits(1).stdout.clone(), done.read("junit.xml"), done.read("report.html")] {
        assert_in_order(&report, &steps);
    }
    assert_in_order(
        &done.stdout,
        &["is right at controller and", " at apiserver", "ok |- scheduler ", "!! `- apiserver "],
    );
    assert_in_order(
        &done.read("report.html"),
        &["Timeline", ">apiserver-controller<", ">orphaned<", "↳ apiserver<", ">✗ lost<", "Values"],
    );
}

#[test]
fn a_wrong_amount_in_use_names_the_job_that_is_running() {
    let done = run(
        "-s rejoin-with-jobs --set fault=scheduler:forget-jobs --timeout 3s --grace 50ms mem=1",
    );
    assert_in_order(
        &done.exits(1).stdout,
        &[
            "job batch takes res999=3 on the worker",
            "its amount in use is",
            "since job batch takes 3",
        ],
    );
}

#[test]
fn a_pause_under_an_alias_is_drawn_on_its_instance_and_a_finished_job_is_known() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        description = "d"
        steps = [
            { restart = "apiserver", as = "new" }, { pause = "new" }, { resume = "new" },
            { worker = "join" }, { inject = "given" },
            { place = "a", takes = ["mem=1"] }, { finish = "a" }, { check = true },
        ]"#;
    sandbox.write("s.toml", scenario);
    let done = sandbox.run(["-s", "./s.toml", "--settle", "0", "mem=2"]);
    let page = done.passes().read("report.html");
    assert_in_order(&page, &["name>apiserver<", ">stopped<", ">paused<", "<h4>layers"]);
    let job = &done.verdict()["jobs"][0];
    assert_eq!([&job["step"], &job["finished_step"]], [6, 7]);
}

#[test]
fn versions_are_named_and_so_is_the_layer_that_one_cannot_show() {
    let sandbox = Sandbox::new();
    let target = r#"
        extends = "sim"
        components.scheduler.version = { run = ["echo", "1.18"], ok = '(?<version>1\.(?<minor>\d+))' }
        layers = [{ name = "scheduler", when = "{{ minor | int > 20 }}" }]"#;
    sandbox.write("old.toml", target);
    let done = sandbox.run(["-t", "./old.toml", "--settle", "0", "mem=2"]);
    for report in [done.exits(0).stdout.clone(), done.read("junit.xml"), done.read("report.html")] {
        assert_in_order(&report, &["mem at scheduler: ", "minor | int"]);
        assert_in_order(&report, &["versions", "scheduler 1.18"]);
    }
    assert_in_order(&done.read("junit.xml"), &["<skipped message=", "minor | int", "/>"]);
    assert_in_order(&done.read("report.html"), &["Files", "<dt>scheduler<dd><code>/", " bytes"]);
}

#[test]
fn a_slow_version_does_not_hold_back_files_that_the_next_component_reads() {
    let sandbox = Sandbox::new();
    let target = r#"
        extends = "sim"
        [components.first]
        version.run = ["sh", "-c", "seq 200000 | tail -n 1"]
        files.shared = "up\n"
        run = ["tail", "-f", "/dev/null"]
        [components.second]
        run = ["sh", "-c", "read line <shared && echo $line && exec tail -f /dev/null"]
        ready.log = "up""#;
    sandbox.write("two.toml", target);
    sandbox.run(["-t", "./two.toml", "--settle", "0"]).passes();
}

#[test]
fn the_steps_that_the_first_release_stored_get_words_too() {
    let stored = repository("testdata/release-0.1/scenario");
    let done = Sandbox::new().resverify(["check", stored.to_str().unwrap()]);
    assert_in_order(&done.exits(0).stdout, &["ok 1 ", " inject values", " check the layers"]);
    assert!(!done.stdout.contains(" do\n") && !done.stdout.contains(" do "), "{done}");
}
