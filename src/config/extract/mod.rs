//! Turns a reply or a log line into (worker, resource, value), by a chain of steps.

mod chain;
mod duplicate_keys;
mod step;
mod yaml;

pub(crate) use self::chain::{Chain, Fact, has_group};
