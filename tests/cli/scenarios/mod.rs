//! Scenarios: those that ship with `sim`, and every kind of step.
//!
//! Where a step must end early, its `timeout` is an hour: waiting for that fails the test.

mod doubts;
mod dry_run;
mod expects;
mod finally;
mod instances;
mod jobs;
mod links;
mod mistakes;
mod pauses;
mod shipped;
mod workers;

use serde_json::Value;

use crate::support::{Done, Sandbox, repository};

const JOIN_AND_INJECT: &str = r#"{ worker = "join" }, { inject = "given" }"#;

/// A scenario of a test's own, in a sandbox.
struct Own {
    sandbox: Sandbox,
    target: String,
}

impl Own {
    fn on_sim(scenario: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("own.toml", scenario);
        Self { sandbox, target: "sim".into() }
    }

    /// On a target whose one daemon runs the variable `script`.
    fn on_shell(scenario: &str) -> Self {
        let target = repository("testdata/scenarios/shell.toml").to_str().unwrap().into();
        Self { target, ..Self::on_sim(scenario) }
    }

    /// With `keys` laid over its target.
    fn extended(self, keys: &str) -> Self {
        self.sandbox.write("extended.toml", format!("extends = '{}'\n{keys}", self.target));
        Self { target: "extended.toml".into(), ..self }
    }

    fn args(&self) -> [&str; 4] {
        ["-t", &self.target, "-s", "own.toml"]
    }

    /// `more` is split at spaces.
    #[track_caller]
    fn run(&self, more: &str) -> Done {
        self.sandbox.run(self.args().into_iter().chain(more.split_whitespace()))
    }
}

/// The number and the result of each step that was taken.
fn steps(done: &Done) -> Vec<String> {
    let line = |step: &Value| format!("{} {}", step["step"], step["result"].as_str().unwrap());
    done.verdict()["steps"].as_array().unwrap().iter().map(line).collect()
}

/// The FAILURE line of an `expect`, where it is the only step that judges.
fn unmet(source: &str, reason: &str) -> String {
    format!("expect=\"{source}\" status=UNMET detail=\"{reason}\"")
}

/// Does `work` for all `cases` at once, as most of their time is waiting.
fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    std::thread::scope(|threads| {
        for case in cases {
            let work = &work;
            threads.spawn(move || work(case));
        }
    });
}
