//! The parts of the library that need the program: `Run`, and `Verdict::from_dir`.

use std::fs;
use std::time::Duration;

use resverify::{Error, ErrorKind, Outcome, ProblemKind, Run, Verdict};

use crate::support::{BINARY, Sandbox, repository};

/// What docs/library.md and the page of `Run` show.
#[rustfmt::skip]
fn documented_examples() -> Result<(), Error> {
    let verdict = Run::new("sim").set("fault", "scheduler:corrupt:mem").value("mem", 8).verify()?;
    assert_eq!(verdict.outcome(), Outcome::Fail);
    assert_eq!(verdict.failed_cells().map(|cell| cell.layer()).collect::<Vec<_>>(), ["scheduler"]);
    Run::new("sim").scenario("restart").workers(3).value("mem", 8).verify()?.assert_pass();
    Ok(())
}

/// They find the program by the environment, so the test runs again in a process of its own.
#[test]
fn the_documented_examples_pass_with_the_program_in_the_variable_or_on_path() {
    const INNER: &str = "RESVERIFY_TEST_EXAMPLES";
    if std::env::var_os(INNER).is_some() {
        return documented_examples().unwrap();
    }
    let page = fs::read_to_string(repository("docs/library.md")).unwrap();
    let shown = page
        .split("```rust,no_run")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().lines());
    for line in shown.filter(|line| line.contains("verdict") || line.contains("Run::")) {
        assert!(include_str!("library.rs").contains(line), "{line}");
    }

    let sandbox = Sandbox::new();
    let again = |variable: &str, path: &str| {
        let mut command = sandbox.command(std::env::current_exe().unwrap());
        command.args(["the_documented_examples_pass", "--nocapture"]).env(INNER, "");
        command.env("RESVERIFY_BIN", variable).env("PATH", path).output().unwrap()
    };
    let folder = BINARY.rsplit_once('/').unwrap().0;
    let [named, on_path, missing] = std::thread::scope(|threads| {
        [(BINARY, ""), ("", folder), ("", "/nowhere")]
            .map(|(a, b)| threads.spawn(move || again(a, b)))
            .map(|it| it.join().unwrap())
    });
    assert!(named.status.success() && on_path.status.success(), "{named:?}\n{on_path:?}");
    let said = String::from_utf8(missing.stderr).unwrap();
    assert!(
        said.contains("`resverify` was not found") && said.contains("set RESVERIFY_BIN"),
        "{said}"
    );
    assert_eq!(
        sandbox.path("").read_dir().unwrap().count(),
        2,
        "only the two FAILs keep their directories"
    );
    assert_eq!(sandbox.processes(), []);
}

fn sim(sandbox: &Sandbox) -> Run {
    Run::new("sim").program(BINARY).dir(sandbox.dir())
}

#[test]
fn a_run_gives_its_cells_and_problems_with_their_evidence() {
    let sandbox = Sandbox::new();
    let run = sim(&sandbox).set("fault", "scheduler:exit").timeout(Duration::from_secs(30));
    let verdict = run.value("mem", 8.5).verify().unwrap();
    let right = verdict.cells().next().unwrap();
    assert_eq!((right.worker(), right.observed()), (Some("resverify-worker"), Some("8.500000")));
    assert!(right.evidence().unwrap().text().contains("8.5") && right.latency().is_some());
    let exit = verdict.problems().next().unwrap();
    assert_eq!((exit.kind(), exit.instance()), (ProblemKind::Exited, Some("scheduler")));
    assert!(!exit.last_lines().is_empty());
    assert_eq!(Verdict::from_dir(sandbox.dir()).unwrap(), verdict);
}

#[test]
fn a_mistake_is_an_error_and_a_system_that_does_not_start_is_a_verdict() {
    let sandbox = Sandbox::new();
    let error = sim(&sandbox).set("falut", "x").verify().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("did you mean `fault`?"), "{error}");
    assert_eq!(sim(&sandbox).value("a=b", 1).verify().unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(sim(&sandbox).program("true").verify().unwrap_err().kind(), ErrorKind::Io);

    let verdict = sim(&sandbox).set("interval", 0).verify().unwrap();
    assert_eq!(verdict.outcome(), Outcome::Error);
    assert!(verdict.errors().any(|error| error.contains("deployment failed")), "{verdict}");
}

#[test]
#[ignore = "takes seconds of CPU"]
fn from_dir_agrees_with_check_on_every_kind_of_directory() {
    let sandbox = Sandbox::new();
    let agrees = |dir: &std::path::Path| {
        let checked = sandbox.resverify(["check", "--format", "json", dir.to_str().unwrap()]);
        assert_eq!(
            Verdict::from_dir(dir).unwrap().to_json() + "\n",
            checked.stdout,
            "{}",
            dir.display()
        );
    };
    for name in ["pass", "fail", "error", "scenario", "several", "sweep"] {
        agrees(&repository("testdata/release-0.1").join(name));
    }
    sandbox.run(
        "hunt --seed 1 --only inject --timeout 300ms --set fault=controller:freeze mem=8"
            .split(' '),
    );
    fs::rename(sandbox.dir(), sandbox.path("moved")).unwrap();
    agrees(&sandbox.path("moved"));
    fs::remove_dir_all(sandbox.path("moved/findings")).unwrap();
    agrees(&sandbox.path("moved"));

    assert_eq!(Verdict::from_dir(sandbox.path("none")).unwrap_err().kind(), ErrorKind::Io);
}
