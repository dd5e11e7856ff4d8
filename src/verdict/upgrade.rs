//! Fills in what an older resverify left implicit in its histories, before the checker reads them.

use super::event::{Event, InjectionTerms};

#[derive(Default)]
pub(super) struct Upgrade {
    /// The history is a sweep of resverify 0.1, which recorded no terms with its injections.
    is_sweep_of_0_1: bool,
}

impl Upgrade {
    /// Must be given every event of the history, in order.
    pub(super) fn apply(&mut self, event: &mut Event) {
        match event {
            Event::SweepStarted(sweep) => self.is_sweep_of_0_1 = !sweep.confirms,
            Event::InjectionPrepared { terms, .. } if self.is_sweep_of_0_1 => {
                *terms = InjectionTerms::SWEEP;
            }
            _ => {}
        }
    }
}
