//! Tells on stderr what a run is doing.

use std::io::Write;

use crate::verdict::event::Event;
use crate::verdict::lines::{Plain, prefix};

pub(crate) struct Progress {
    prefix: String,
}

impl Progress {
    pub(crate) fn new(label: Option<&str>) -> Self {
        Self { prefix: prefix(label) }
    }

    pub(crate) fn event(&self, event: &Event) {
        match event {
            Event::RunStarted { about, .. } => self.say(&format!("run directory: {}", about.dir)),
            Event::InstanceExited { instance, status, .. } => {
                self.say(&format!("{instance} ended: {status}"))
            }
            Event::Noted { message } => self.say(&format!("note: {message}")),
            _ => {}
        }
    }

    pub(crate) fn say(&self, line: &str) {
        let _ = writeln!(std::io::stderr(), "{}{}", self.prefix, Plain(line));
    }
}
