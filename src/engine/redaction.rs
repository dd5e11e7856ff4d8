//! Takes the secrets out of an event before it is written or judged.
//!
//! Free text decides nothing, so it loses every secret. The two texts that the checker compares,
//! a layer's value and the answer to an `equals`, are changed so that each comparison keeps its result.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::secrets::{self, Secrets};
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::condition::Attempt;
use crate::verdict::event::{About, Change, Event, Evidence, LayerRules, Observation, Shown};

/// A shorter secret could be part of a wrong value by chance, which would then be unreadable.
const MIN_SECRET_LEN_IN_VALUES: usize = 16;

#[derive(Default)]
pub(super) struct Redactor {
    secrets: Secrets,
    layers: Vec<LayerRules>,
    /// By resource: the values that the run injects, which a layer may rightly show.
    injected: HashMap<Text, IndexSet<Text>>,
    /// What is stored for each value that holds a secret. No two values get the same.
    stand_ins: HashMap<Text, Text>,
    /// The `equals` of the latest `expect`, with its secrets.
    equals: Option<String>,
}

impl Redactor {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    /// Takes note of values that will be injected. A log may show one before that.
    pub(super) fn expect_values(&mut self, changes: &[Change]) {
        for (resource, value) in changes.iter().flat_map(|change| &change.values) {
            self.injected.entry(resource.clone()).or_default().extend(value.clone());
        }
    }

    pub(super) fn redact(&mut self, event: &mut Event) {
        // No wildcard, so that a new kind of event cannot be forgotten.
        match event {
            Event::RunStarted { about, layers } => {
                self.layers.clone_from(layers);
                self.about(about);
            }
            Event::RunsPlanned { runs } => runs.iter_mut().for_each(|about| self.about(about)),
            Event::SweepStarted(terms) => self.strings(&mut terms.command),
            Event::Hunted(hunt) => {
                let reasons = hunt.unjudged.iter_mut().map(|it| &mut it.reason);
                self.strings(hunt.unused.values_mut().chain(reasons));
            }
            Event::InstanceExited { status, last_lines, .. } => {
                self.strings(last_lines.iter_mut().chain([status]));
            }
            Event::InjectionPrepared { changes, .. } => self.expect_values(changes),
            Event::Answered { rejected, .. } => self.strings(rejected.values_mut()),
            Event::CheckStarted(terms) => {
                terms
                    .unavailable
                    .values_mut()
                    .for_each(|why| *why = self.secrets.redact(why).into());
            }
            Event::Looked(look) => self.look(look),
            Event::CameNearest(nearest) => {
                nearest.evidence.iter_mut().for_each(|evidence| self.evidence(evidence));
            }
            Event::ExpectStarted(condition) => {
                self.equals.clone_from(&condition.equals);
                self.strings(condition.matches.iter_mut().chain(&mut condition.equals));
            }
            Event::Tried(seen) => self.attempt(seen),
            Event::Noted { message } => self.strings([message]),
            Event::Erred(error) => {
                self.strings(error.detail.iter_mut().chain([&mut error.message]))
            }
            Event::NextRun { .. }
            | Event::StepStarted { .. }
            | Event::WatchStarted {}
            | Event::SentEarlier { .. }
            | Event::JobPlaced { .. }
            | Event::JobFinished { .. }
            | Event::StepEnded {}
            | Event::InstanceStarted { .. }
            | Event::InstanceReady { .. }
            | Event::ExitExpected { .. }
            | Event::Marked {}
            | Event::CheckEnded {}
            | Event::ExpectEnded {}
            | Event::Interrupted { .. }
            | Event::RunEnded { .. } => {}
        }
    }

    fn about(&self, about: &mut About) {
        self.strings(about.command.iter_mut().chain(&mut about.programs));
        self.strings(about.known.iter_mut().map(|entry| &mut entry.reason));
    }

    fn attempt(&self, seen: &mut Attempt) {
        let was_equal = self.equals.as_deref() == Some(seen.evidence.text.trim());
        self.strings(&mut seen.failed);
        self.evidence(&mut seen.evidence);
        if let Some(equals) = self.equals.as_ref().map(|text| self.secrets.redact(text)) {
            seen.masked = !was_equal && seen.evidence.text.trim() == equals;
            if was_equal {
                seen.evidence.text = equals.into();
            }
        }
    }

    fn look(&mut self, look: &mut Observation) {
        look.failed.iter_mut().for_each(|evidence| self.evidence(evidence));
        for sighting in &mut look.sightings {
            self.evidence(&mut sighting.evidence);
            for (resource, shown) in &mut sighting.shows {
                let values = match shown {
                    Shown::Value(value) => std::slice::from_mut(value),
                    Shown::Conflict(values) => values,
                    Shown::Absent | Shown::Unknown => continue,
                };
                values.iter_mut().for_each(|value| self.value(&look.layer, resource, value));
            }
        }
    }

    /// Replaces a wrong value that holds a secret by another wrong value.
    fn value(&mut self, layer: &str, resource: &str, value: &mut Text) {
        let all = self.secrets.spellings();
        let long = &all[..all.partition_point(|secret| secret.len() >= MIN_SECRET_LEN_IN_VALUES)];
        if !holds_any(value, long) && !value.contains(secrets::REDACTED) {
            return;
        }
        let plain = Comparison::default();
        let rules = self.layers.iter().find(|rules| &*rules.name == layer);
        let comparison = rules.map_or(&plain, |rules| &rules.comparison);
        let has_meaning = |shown: &str| {
            let mut injected = self.injected.get(resource).into_iter().flatten();
            injected.any(|injected| comparison.matches(resource, injected, shown))
                || comparison.observed(resource, shown).is_some_and(|number| number.is_zero())
        };
        if has_meaning(value) {
            return;
        }
        if !self.stand_ins.contains_key(value) {
            let mut stand_in = secrets::replace(value, long);
            let is_taken = |text: &str| self.stand_ins.values().any(|other| **other == *text);
            while is_taken(&stand_in) || has_meaning(&stand_in) {
                stand_in.push('\'');
            }
            self.stand_ins.insert(value.clone(), stand_in.into());
        }
        *value = self.stand_ins[value].clone();
    }

    fn evidence(&self, evidence: &mut Evidence) {
        for text in [&mut evidence.source, &mut evidence.text] {
            if holds_any(text, &self.secrets.spellings()) {
                *text = self.secrets.redact(text).into();
            }
        }
    }

    fn strings<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| *text = self.secrets.redact(text));
    }
}

fn holds_any(text: &str, secrets: &[String]) -> bool {
    secrets.iter().any(|secret| text.contains(secret))
}
