//! A scenario: steps to take in order on a fresh deployment.

mod file;
pub(crate) mod generic;
mod keys;
mod step;
mod write;

pub(crate) use self::file::Scenario;
pub(crate) use self::step::{
    Actions, Check, Expect, Inject, Injected, Launch, LinkChange, Settings, Step, StepKind,
    Subject, WorkerAction, WorkerChoice,
};
