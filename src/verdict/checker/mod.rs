//! Folds a history, one entry at a time, into a verdict.
//!
//! The `ledger` says what each worker should hold and the `view`s what each layer shows.
//! A `check` sets one against the other, by the rules in `cell`.

mod cell;
mod check;
mod checking;
mod closing;
mod expect;
mod expected;
mod injection;
mod legacy;
mod order;
mod several;
mod view;

use std::collections::HashSet;

use indexmap::IndexMap;

use self::checking::OpenCheck;
pub(crate) use self::expect::Expecting;
use self::expect::OpenExpect;
use self::expected::{Epoch, ExpectedState};
use self::injection::Prepared;
use self::several::Planned;
use self::view::View;
#[cfg(feature = "cli")]
pub(crate) use self::{check::Pending, checking::Question};
use super::event::{Entry, Event, LayerRules, RunError};
use super::findings::{Cell, Exit, Findings, Instance, Problem, Status, Step};
use super::result::{Outcome, Verdict};
use super::sweep::SweepTerms;
use super::{Micros, Text};

#[derive(Default)]
pub(crate) struct Checker {
    findings: Findings,
    layers: Vec<LayerRules>,
    entries: u64,
    ended: bool,
    /// The first way in which the history made no sense.
    damage: Option<String>,
    planned: Planned,
    sweep: Option<SweepTerms>,

    expected: ExpectedState,
    epoch: Epoch,
    prepared: Prepared,
    claims: Vec<Claim>,
    /// For each layer: the view of each instance's log, or under `None`, of its queries.
    views: Vec<IndexMap<Option<Text>, View>>,
    /// For each layer that has been checked: the instance behind it then.
    last_asked: Vec<Option<Option<Text>>>,
    /// A mark has been set, and no step but a check has started since.
    is_injecting: bool,
    /// Answers that need a cell, each with its slot's rank. The next check takes them in.
    answer_cells: Vec<(Option<usize>, Cell)>,
    check: Option<OpenCheck>,
    expect: Option<OpenExpect>,
    /// The instances at whose layers a cell has failed.
    blamed: HashSet<Text>,
}

/// Whether some layer has shown that an injected value arrived.
enum Claim {
    Unchecked,
    /// Checked, first from this cell on, and nothing has proven it or failed.
    Unproven {
        cell: usize,
    },
    Decided,
}

impl Checker {
    pub(crate) fn apply(&mut self, entry: Entry) {
        if let Err(damage) = self.fold(entry.at, entry.event) {
            let line = self.entries + 1;
            self.damage
                .get_or_insert_with(|| format!("the history is damaged at line {line}: {damage}"));
        }
        self.entries += 1;
    }

    /// Whether the history needs `event`. A look or try that changes nothing is left out.
    pub(crate) fn needs(&self, event: &Event) -> bool {
        match event {
            Event::Looked(look) => self.is_news(look),
            Event::Tried(seen) => {
                seen.failed.is_some() || self.expect.as_ref().is_some_and(|open| open.is_news(seen))
            }
            _ => true,
        }
    }

    pub(crate) fn entries(&self) -> u64 {
        self.entries
    }

    /// What has been found so far.
    pub(crate) fn findings(&self) -> &Findings {
        &self.findings
    }

    /// Where the `expect` that is going on stands.
    pub(crate) fn expecting(&self) -> Option<Expecting> {
        self.expect.as_ref().map(OpenExpect::standing)
    }

    /// `trouble` is why the history could not be read or written to its end.
    /// `judge` gives the verdict of a planned run by its name, if it has a history.
    pub(crate) fn finish(
        mut self,
        trouble: Option<RunError>,
        judge: impl FnMut(&str) -> Option<Verdict>,
    ) -> Verdict {
        let inside_step = self.open_step().is_some()
            || self.check.is_some()
            || self.expect.is_some()
            || !self.prepared.is_answered();
        self.close_check();
        self.end_step_as(Outcome::Error);
        let unfinished =
            inside_step || self.findings.cells.iter().any(|cell| cell.status == Status::Unfinished);
        let cut = (!self.ended).then(|| "the history is cut short: the run did not end".to_owned());
        let trouble = self.damage.take().map(RunError::new).or(trouble).or(cut.map(RunError::new));
        self.findings.errors.extend(trouble);
        self.gather(judge);
        if unfinished && self.findings.errors.is_empty() {
            self.findings.errors.push(RunError::new("the run ended before it could judge"));
        }

        let unproven = match &self.sweep {
            Some(terms) => {
                self.findings.condense(&self.layers, terms);
                Vec::new()
            }
            None => self.unproven().collect(),
        };
        let exits =
            self.findings.instances.iter().filter(|instance| !instance.exit_expected).filter_map(
                |instance| {
                    let exit = instance.exit.clone()?;
                    Some(Problem::Exited {
                        instance: instance.instance.clone(),
                        status: exit.status,
                        last_lines: exit.last_lines,
                        in_cells: self.blamed.contains(&instance.instance),
                    })
                },
            );
        self.findings.problems.extend(unproven.into_iter().chain(exits));
        let is_strict = self.findings.about.strict;
        let verdict = Verdict::new(self.findings);
        if is_strict { verdict.strict() } else { verdict }
    }

    fn fold(&mut self, at: Micros, event: Event) -> Result<(), &'static str> {
        if self.ended || (self.entries == 0) != matches!(event, Event::RunStarted { .. }) {
            return Err("an event is outside the run");
        }
        self.findings.duration_us = at;
        match event {
            Event::RunStarted { about, layers } => {
                self.findings.about = *about;
                self.findings.layers = layers.iter().map(|layer| layer.name.clone()).collect();
                self.views = layers.iter().map(|_| IndexMap::new()).collect();
                self.last_asked = vec![None; layers.len()];
                self.layers = layers;
            }
            Event::RunsPlanned { runs } => self.planned.list(runs)?,
            Event::NextRun { name } => self.planned.begin(&name)?,
            Event::SweepStarted(terms) => self.sweep = Some(terms),
            Event::StepStarted { step, kind, name } => {
                if &*kind != "check" {
                    self.drop_backlogs();
                }
                self.findings.steps.push(Step {
                    step,
                    kind,
                    name,
                    began_us: at,
                    ended_us: None,
                    result: Outcome::Pass,
                    failed_tries: 0,
                });
            }
            Event::StepEnded {} => self.end_step(at)?,

            Event::InstanceStarted { instance, component, pid } => {
                if self.instance(&instance).is_ok() {
                    return Err("two instances have one name");
                }
                self.forget_queried_positions();
                self.findings.instances.push(Instance {
                    instance,
                    component,
                    pid,
                    started_us: at,
                    ready_us: None,
                    exit: None,
                    exit_expected: false,
                })
            }
            Event::InstanceReady { instance } => self.instance(&instance)?.ready_us = Some(at),
            Event::ExitExpected { instance } => self.instance(&instance)?.exit_expected = true,
            Event::InstanceExited { instance, status, last_lines } => {
                self.instance(&instance)?.exit = Some(Exit { at_us: at, status, last_lines });
                self.layers_go_down(&instance);
            }

            Event::InjectionPrepared { .. } | Event::Marked {} | Event::Answered { .. }
                if self.check.is_some() =>
            {
                return Err("an injection is inside a check");
            }
            Event::InjectionPrepared { changes, must_refuse } => {
                self.prepare(changes, must_refuse)?
            }
            Event::Marked {} => self.mark(),
            Event::Answered { worker, rejected, unanswered } => {
                self.answer(at, &worker, &rejected, &unanswered)?
            }

            Event::CheckStarted(terms) => self.start_check(at, terms)?,
            Event::Looked(look) => self.look(at, look)?,
            Event::CheckEnded {} => self.close_check(),
            Event::CameNearest(nearest) => self.findings.nearest.push(nearest),

            Event::ExpectStarted(_) if self.expect.is_some() => {
                return Err("an expect starts inside another");
            }
            Event::ExpectStarted(condition) => self.expect = Some(OpenExpect::new(condition, at)),
            Event::Tried(seen) => {
                if let Some(step) = self.open_step() {
                    step.failed_tries += u64::from(seen.failed.is_some());
                }
                if let Some(open) = &mut self.expect {
                    open.tried(seen, at);
                }
            }
            Event::ExpectEnded {} => self.close_expect()?,

            Event::Noted { message } => self.findings.notes.push(message),
            Event::Erred(error) => self.err(error),
            Event::Interrupted { signal } => {
                self.findings.interrupted = Some(signal);
                self.err(RunError::new(format!("interrupted by signal {signal}")));
            }
            Event::RunEnded { entries } if entries != self.entries => {
                return Err("lines are missing or added");
            }
            Event::RunEnded { .. } => self.ended = true,
        }
        Ok(())
    }

    /// An error abandons the step that it happens in, so that `finally` steps can follow.
    fn err(&mut self, error: RunError) {
        self.findings.errors.push(error);
        self.close_check();
        self.expect = None;
        self.prepared = Prepared::default();
        self.end_step_as(Outcome::Error);
    }

    fn end_step(&mut self, at: Micros) -> Result<(), &'static str> {
        let step = self.open_step().ok_or("a step ends that did not start")?;
        step.ended_us = Some(at);
        Ok(())
    }

    fn close_expect(&mut self) -> Result<(), &'static str> {
        match self.expect.take().as_ref().map(OpenExpect::standing) {
            Some(Expecting::Met) => {}
            Some(Expecting::Unmet { reason, evidence }) => {
                self.findings.problems.push(Problem::Unmet { step: self.step(), reason, evidence });
                self.end_step_as(Outcome::Fail);
            }
            Some(Expecting::Until(_)) | None => return Err("an expect ends before it can"),
        }
        Ok(())
    }

    fn step(&self) -> usize {
        self.findings.steps.last().map_or(0, |step| step.step)
    }

    fn open_step(&mut self) -> Option<&mut Step> {
        self.findings.steps.last_mut().filter(|step| step.ended_us.is_none())
    }

    fn end_step_as(&mut self, result: Outcome) {
        if let Some(step) = self.open_step() {
            step.result = result;
        }
    }

    fn instance(&mut self, name: &str) -> Result<&mut Instance, &'static str> {
        let found = self.findings.instances.iter_mut().find(|instance| &*instance.instance == name);
        found.ok_or("an instance is named that did not start")
    }

    fn exit_of(&self, name: Option<&str>) -> Option<&Exit> {
        let found =
            self.findings.instances.iter().find(|instance| Some(&*instance.instance) == name);
        found?.exit.as_ref()
    }
}
