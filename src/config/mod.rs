//! The types of target and scenario files, their validation, and the catalog that finds them.

pub(crate) mod action;
pub(crate) mod catalog;
pub(crate) mod extract;
pub(crate) mod file;
pub(crate) mod layer;
pub(crate) mod scalar;
pub(crate) mod scenario;
pub(crate) mod target;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod validate;
