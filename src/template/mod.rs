//! Strings with `{{ }}` in them, compiled when their file is read.

pub(crate) mod argv;
mod compiled;
mod condition;
mod errors;
pub(crate) mod escaping;
mod limits;
mod pattern;
pub(crate) mod scope;
mod tags;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod typed;

pub(crate) use self::compiled::{Template, reads};
pub(crate) use self::pattern::{LazyRegex, group_names};
pub(crate) use self::typed::{
    JsonTemplate, LinesTemplate, PatternTemplate, RequestTemplate, TextTemplate,
};
