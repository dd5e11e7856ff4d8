//! The tutorial, the reference on targets, the example workflow and the page on installing.

use super::read;
use crate::support::{Sandbox, repository};

const WORKFLOW: &str = "docs/examples/verify.yml";

/// The fenced blocks of `page`, each with its language.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
#[ignore = "needs Redis"]
fn the_tutorial_goes_as_it_is_written() {
    let sandbox = Sandbox::new();
    let page = read("docs/tutorial.md");
    let mut last = None;
    for (language, block) in blocks(&page) {
        if language == "toml" {
            sandbox.write("mine/target.toml", block);
            continue;
        }
        for turn in block.split("$ resverify ").skip(1) {
            let (arguments, shown) = turn.split_once('\n').unwrap();
            let done = sandbox.resverify(shlex::split(arguments).unwrap());
            for line in shown.lines() {
                done.prints(&format!("{line}\n"));
            }
            done.exits(shown.contains("FAILURE").into());
            last = Some(done);
        }
    }
    last.unwrap().prints(" status=REJECTED ");
}

#[test]
fn each_example_of_the_reference_fits_the_first_one() {
    let pages = ["targets", "layers", "actions"].map(|it| read(&format!("docs/{it}.md"))).concat();
    let mut examples = blocks(&pages).filter(|(language, _)| *language == "toml").map(|it| it.1);
    let sandbox = Sandbox::new();
    sandbox.write("first.toml", examples.next().unwrap());
    for example in examples.filter(|example| !example.starts_with("extends")) {
        sandbox.write("target.toml", format!("extends = 'first.toml'\n{example}"));
        sandbox
            .resverify(["-t", "target.toml", "--dry-run"])
            .exits(0)
            .prints(" /nodes/resverify-worker");
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_is_sound() {
    let sandbox = Sandbox::new();
    let lint = |file| {
        let mut actionlint = sandbox.command("actionlint");
        actionlint.arg(file);
        sandbox.finish(actionlint)
    };
    lint(repository(WORKFLOW)).exits(0);
    lint(repository("docs/examples/hunt.yml")).exits(0);
    lint(sandbox.write("bad.yml", read(WORKFLOW).replace("steps.cache.", "steps.cash."))).exits(1);
}

#[test]
fn the_command_of_the_workflow_gates_on_the_verdict() {
    let workflow = read(WORKFLOW);
    let command = workflow.lines().find_map(|line| line.trim().strip_prefix("run: resverify "));
    let command = command.unwrap();
    assert!(read("docs/ci.md").contains(command));
    let sandbox = Sandbox::new();
    sandbox.resverify(["init", "verify"]).exits(0);
    sandbox.resverify(command.split(' ')).passes();
    assert!(sandbox.path("reports/junit.xml").exists());
    sandbox.resverify(command.split(' ').chain(["--set", "bug=true"])).exits(1);
    sandbox.write("verify/system.sh", "exit 1");
    sandbox.resverify(command.split(' ')).exits(3);
}

#[test]
fn the_page_on_installing_names_the_minimum_rust() {
    assert!(read("docs/install.md").contains(concat!(
        "Rust ",
        env!("CARGO_PKG_RUST_VERSION"),
        " "
    )));
}
