//! Makes one run, from its [`Request`] to its verdict.
//!
//! A [`testbed::Testbed`] is the running system with its workers. A [`ScenarioRun`] takes steps on
//! it and records what happens. It judges nothing: it asks the checker when to go on waiting.

pub(crate) mod attach;
mod keeper;
pub(crate) mod orchestrator;
pub(crate) mod recorder;
mod recovery;
mod redaction;
mod request;
mod run;
mod scenario_run;
pub(crate) mod subprocess;
mod target_reports;
mod testbed;

pub(crate) use self::keeper::KeptRun;
pub(crate) use self::recovery::RecoveryTask;
pub(crate) use self::request::Request;
pub(crate) use self::run::{PreparedRun, error_verdict, takes_no_values};
pub(crate) use self::scenario_run::ScenarioRun;
