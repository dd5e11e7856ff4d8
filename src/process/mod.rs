//! Starts processes, and makes sure that none outlives the run.
//!
//! The command that the user starts becomes the [`guardian`]. It forks the orchestrator, which
//! does the work in a session of its own. Both are subreapers, so whatever the run starts
//! stays a descendant of whichever of the two survives, and that one ends the [`tree`].

pub(crate) mod children;
pub(crate) mod guardian;
pub(crate) mod guardian_link;
pub(crate) mod identity;
pub(crate) mod keeper;
pub(crate) mod listener;
pub(crate) mod network;
pub(crate) mod terminal;
pub(crate) mod tree;
