//! Judges what a run recorded. Nothing here does I/O or reads a clock.
//!
//! A history is a list of [`event::Entry`]. The [`checker::Checker`] folds it into a
//! [`Verdict`], both while the run goes on and when a stored history is read again.

pub(crate) mod checker;
pub(crate) mod compare;
pub(crate) mod condition;
pub(crate) mod event;
pub(crate) mod findings;
pub(crate) mod history;
pub(crate) mod hunt;
mod into_value;
pub(crate) mod known;
pub(crate) mod latency;
pub(crate) mod lines;
pub(crate) mod names;
pub(crate) mod number;
pub(crate) mod range;
mod record;
mod result;
mod strict;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;
mod upgrade;
mod wire;

pub use findings::Status;
pub use into_value::IntoValue;
pub use record::Record;
pub use result::{Outcome, Verdict};

/// The newest version of `history.jsonl` and `verdict.json`.
pub(crate) const FORMAT: u32 = 2;

/// A span of time, or a moment counted from the start of the run.
pub(crate) type Micros = u64;

/// A name or value. Many cells share one, so a copy must be cheap.
pub(crate) type Text = std::sync::Arc<str>;
