//! Turns a reply or a log line into (worker, resource, value), by a chain of steps.

mod chain;
mod duplicate_keys;
mod json_list;
mod step;
mod yaml;

pub(crate) use self::chain::{Chain, Fact, has_group};

/// The most values of JSON or YAML that are parsed at one time. Parsed, each is many times its text.
const VALUE_LIMIT: usize = 1_000_000;
