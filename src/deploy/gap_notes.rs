//! Notes where lines of a log were not read.

use std::rc::Rc;

use super::EventSink;
use crate::follow::{Found, LINE_LIMIT, Reader};

/// How many gaps in one log get a note each.
const GAP_NOTES: usize = 5;

pub(super) struct GapNotes {
    events: Rc<dyn EventSink>,
    left: usize,
}

impl GapNotes {
    pub(super) fn new(events: Rc<dyn EventSink>) -> Self {
        Self { events, left: GAP_NOTES }
    }
}

impl Reader for GapNotes {
    fn found(&mut self, found: &Found<'_>) {
        let note = match found {
            Found::Cut { file, line } => {
                format!(
                    "{}:{line} is longer than the limit of {} KiB, and was not read",
                    file.display(),
                    LINE_LIMIT >> 10
                )
            }
            Found::Lost { file, why } => format!("lines of {} may be lost: {why}", file.display()),
            Found::Lines(_) | Found::Unfinished(_) => return,
        };
        if self.left > 0 {
            self.left -= 1;
            self.events.note(note);
        }
    }
}
