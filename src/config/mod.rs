//! The types of target and scenario files, their validation, and the catalog that finds them.
//!
//! The doc comments on types that derive `JsonSchema`, and on their keys, are the descriptions
//! in the JSON Schema.

pub(crate) mod action;
pub(crate) mod catalog;
pub(crate) mod component;
mod extends;
pub(crate) mod extract;
pub(crate) mod file;
pub(crate) mod hunt;
pub(crate) mod import;
pub(crate) mod known;
pub(crate) mod layer;
pub(crate) mod link;
pub(crate) mod names;
pub(crate) mod probe;
mod range;
pub(crate) mod scalar;
pub(crate) mod scenario;
pub(crate) mod target;
#[cfg(test)]
mod tests;
mod tolerance;
pub(crate) mod unsupported;
mod validate;
pub(crate) mod worker;
