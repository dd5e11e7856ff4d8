//! Target, scenario and values files.

pub(crate) mod encoding;
pub(crate) mod values_file;
