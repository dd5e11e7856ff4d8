//! Reads what users write, and finds every mistake that can be found before anything starts.
//!
//! A [`target`] and a [`scenario`], with variables and values, make a [`plan`].

pub(crate) mod action;
pub(crate) mod argv;
mod bounds;
pub(crate) mod call;
pub(crate) mod catalog;
pub(crate) mod encoding;
pub(crate) mod extract;
pub(crate) mod file;
#[cfg(test)]
mod fuzz_tests;
pub(crate) mod layer;
pub(crate) mod plan;
pub(crate) mod programs;
pub(crate) mod rehearsal;
mod reword;
pub(crate) mod scalar;
pub(crate) mod scenario;
pub(crate) mod scope;
pub(crate) mod sink;
pub(crate) mod source;
mod spacing;
mod tags;
pub(crate) mod target;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod tree;
mod validate;
pub(crate) mod values;
pub(crate) mod values_file;
pub(crate) mod variables;
