//! Keeps count of what a hunt has tried and found, in a space that does not grow with its trials.

use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;
use std::path::Path;

use super::calibrate::cause;
use super::capabilities::Capabilities;
use super::runner::Run;
use super::trial::Trial;
use crate::deploy::EventSink;
use crate::engine::recorder::Recorder;
use crate::verdict::Verdict;
use crate::verdict::event::{Event, RunError};
use crate::verdict::hunt::{Finding, Hunt, Unjudged};

/// The folder that keeps an example of each reason why trials could not be judged.
pub(super) const UNJUDGED: &str = "unjudged";
const MOST_REASONS: usize = 5;

pub(super) struct Tally<'a> {
    recorder: &'a Recorder,
    hunt: RefCell<Hunt>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(recorder: &'a Recorder, hunt: Hunt) -> Self {
        Self { recorder, hunt: RefCell::new(hunt) }
    }

    pub(super) fn get(&self) -> Ref<'_, Hunt> {
        self.hunt.borrow()
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Hunt)) {
        change(&mut self.hunt.borrow_mut());
    }

    /// Whether `--known` tolerates findings of this kind.
    pub(super) fn is_tolerated(&self, kind: &str) -> bool {
        self.recorder.checker().findings().about.excuse_for_kind(kind).is_some()
    }

    /// Whether a finding has been replayed, and fails the hunt.
    pub(super) fn has_new_finding(&self) -> bool {
        self.get().findings.iter().any(|it| it.replays.is_some() && !self.is_tolerated(&it.kind))
    }

    /// Writes the hunt as it stands to the history.
    pub(super) fn record(&self) {
        self.recorder.record(Event::Hunted(Box::new(self.get().clone())));
    }

    /// Notes the versions in `plain`, and lists the operations, so that one which never gets its turn shows as such.
    pub(super) fn list(&self, capabilities: &Capabilities, plain: &Verdict) {
        let mut hunt = self.hunt.borrow_mut();
        let versions = plain.findings.instances.iter().filter_map(|instance| {
            Some((instance.component.to_string(), instance.program.as_ref()?.version.clone()?))
        });
        hunt.versions = versions.collect();
        let programs = plain.findings.instances.iter().filter_map(|it| it.program.as_ref());
        hunt.programs =
            Vec::from_iter(BTreeSet::from_iter(programs.filter_map(|it| it.path.clone())));
        hunt.operations = capabilities.operations.iter().map(|it| (it.name().into(), 0)).collect();
        hunt.unused.clone_from(&capabilities.unused);
    }

    pub(super) fn count_judged(&self, trial: &Trial, verdict: &Verdict) {
        let mut hunt = self.hunt.borrow_mut();
        hunt.trials += 1;
        hunt.judged += 1;
        hunt.resources += verdict.resources();
        let used = BTreeSet::from_iter(verdict.findings.excuses().flat_map(|it| &it.entries));
        for entry in used.into_iter().filter_map(|index| verdict.findings.about.known.get(*index)) {
            *hunt.known.entry(entry.to_string()).or_default() += 1;
        }
        for name in BTreeSet::from_iter(trial.operations().iter().map(|it| it.name())) {
            *hunt.operations.entry(name.into()).or_default() += 1;
        }
        for (fault, inner) in
            BTreeSet::from_iter(trial.pairs.iter().map(|(a, b)| (a.name(), b.name())))
        {
            *hunt.pairs.entry(fault.into()).or_default().entry(inner.into()).or_default() += 1;
        }
    }

    /// The first run with each reason is kept in `dir`.
    pub(super) fn count_unjudged(&self, run: Run, dir: &Path) -> Result<(), RunError> {
        let mut hunt = self.hunt.borrow_mut();
        hunt.trials += 1;
        let reason = cause(&run.verdict);
        // Steps, ports and values differ from one trial to the next.
        let shape = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        let count = hunt.unjudged.len();
        if let Some(known) = hunt.unjudged.iter_mut().find(|it| shape(&it.reason) == shape(&reason))
        {
            known.trials += 1;
        } else if count < MOST_REASONS {
            let dir = dir.join(UNJUDGED).join((count + 1).to_string());
            hunt.unjudged.push(Unjudged { reason, trials: 1, dir: dir.to_string_lossy().into() });
            run.keep_at(dir)?;
        }
        Ok(())
    }

    /// Gives the finding the lowest free number.
    pub(super) fn add_finding(&self, finding: Finding) -> usize {
        let findings = &mut self.hunt.borrow_mut().findings;
        let index =
            findings.iter().zip(1..).take_while(|(it, number)| it.number == *number).count();
        findings.insert(index, Finding { number: index + 1, ..finding });
        index + 1
    }

    pub(super) fn change_finding(&self, number: usize, change: impl FnOnce(&mut Finding)) {
        self.hunt.borrow_mut().findings.iter_mut().find(|it| it.number == number).map(change);
    }

    /// Another trial has failed as this finding did.
    pub(super) fn count_again(&self, number: usize) {
        self.change_finding(number, |finding| finding.seen += 1);
    }

    pub(super) fn remove_finding(&self, number: usize) {
        self.hunt.borrow_mut().findings.retain(|finding| finding.number != number);
        self.record();
    }
}
