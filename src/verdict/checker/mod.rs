//! Folds a history, one entry at a time, into a verdict.
//!
//! | module | job |
//! |---|---|
//! | `injection`, `expected_state` | what each worker should hold |
//! | `uncertain` | injections that got no answer |
//! | `sums` | what should be used, free and in total |
//! | `throughout` | what each instance showed between two checks |
//! | `arrivals` | when each value came to each layer |
//! | `view`, `order` | what each layer shows, and whether in the order sent |
//! | `open_check`, `layer_check` | a `check` step, and one layer's part of it |
//! | `cell`, `legacy` | the rules for one cell, today and in resverify 0.1 |
//! | `close_check`, `final_cell` | the cells as the verdict holds them, and where a value was lost |
//! | `open_expect` | an `expect` step |
//! | `worker_processes` | what the start and the end of a worker's process mean for its cells |
//! | `planned_runs` | a command that makes several runs |
//! | `finish` | the verdict |

mod arrivals;
mod cell;
mod close_check;
mod expected_state;
mod final_cell;
mod finish;
mod injection;
mod layer_check;
mod legacy;
mod open_check;
mod open_expect;
mod order;
mod planned_runs;
mod sums;
mod throughout;
mod uncertain;
mod view;
mod worker_processes;

use std::collections::HashSet;

use indexmap::IndexMap;

use self::arrivals::Arrivals;
use self::expected_state::{Epoch, ExpectedState};
use self::injection::{PreparedInjection, SentEarlier};
use self::open_check::OpenCheck;
pub(crate) use self::open_expect::Expecting;
use self::open_expect::OpenExpect;
use self::planned_runs::PlannedRuns;
use self::sums::Sums;
use self::throughout::Throughout;
use self::view::LayerView;
#[cfg(feature = "cli")]
pub(crate) use self::{layer_check::Pending, open_check::Question};
use super::event::{Entry, Event, LayerRules, RunError};
use super::findings::{Cell, ExitRecord, Findings, InstanceRecord, JobRecord, Problem, StepRecord};
use super::result::Outcome;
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
    planned: PlannedRuns,
    /// Only kept to draw the map at the end. No rule depends on it.
    sweep: Option<SweepTerms>,

    expected: ExpectedState,
    sums: Sums,
    /// `None` unless a check of the run judges `throughout`.
    throughout: Option<Throughout>,
    arrivals: Arrivals,
    sent_earlier: SentEarlier,
    epoch: Epoch,
    prepared: PreparedInjection,
    /// Indexed by each expectation's `proof_id`.
    proof_states: Vec<ProofState>,
    /// For each layer: the view of each instance's log, or under `None`, of its queries.
    views: Vec<IndexMap<Option<Text>, LayerView>>,
    /// For each layer that has been checked: the instance behind it then.
    last_checked_instances: Vec<Option<Option<Text>>>,
    /// A mark has been set, and no step but a check has started since.
    is_injecting: bool,
    /// The cells of answers to injections, each with its slot's rank, until the next check ends.
    answer_cells: Vec<(Option<usize>, Cell)>,
    check: Option<OpenCheck>,
    expect: Option<OpenExpect>,
    /// The instances at whose layers a cell has failed.
    instances_with_failures: HashSet<Text>,
}

/// Whether some layer has shown that an injected value arrived.
enum ProofState {
    Unchecked,
    /// Checked, and nothing has proven it or failed.
    Unproven(Box<Problem>),
    /// Proven, failed, or in no need of proof.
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

    /// Whether the history needs `event`. It needs no observation or attempt that changes nothing.
    pub(crate) fn needs(&self, event: &Event) -> bool {
        match event {
            Event::Looked(observation) => self.can_change_state(observation),
            Event::Tried(attempt) => {
                attempt.failed.is_some()
                    || self.expect.as_ref().is_some_and(|open| open.can_change_state(attempt))
            }
            _ => true,
        }
    }

    pub(crate) fn entries(&self) -> u64 {
        self.entries
    }

    /// The most cells that one layer can have in a check now.
    pub(crate) fn slot_count(&self) -> usize {
        self.expected.slots.len()
    }

    /// What has been found so far.
    pub(crate) fn findings(&self) -> &Findings {
        &self.findings
    }

    /// The state of the `expect` that is going on.
    pub(crate) fn expecting(&self) -> Option<Expecting> {
        self.expect.as_ref().map(OpenExpect::state)
    }

    fn fold(&mut self, at: Micros, event: Event) -> Result<(), &'static str> {
        if self.ended || (self.entries == 0) != matches!(event, Event::RunStarted { .. }) {
            return Err("an event is outside the run");
        }
        self.findings.duration_us = at;
        match event {
            Event::RunStarted { about, layers } => {
                self.findings.about = *about;
                self.set_layers(layers);
            }
            Event::RunsPlanned { runs } => self.planned.list(runs)?,
            Event::NextRun { name } => self.planned.begin(&name)?,
            Event::SweepStarted(terms) => self.sweep = Some(terms),
            Event::Hunted(hunt) => self.findings.hunt = Some(*hunt),
            Event::StepStarted { step, kind, name, description } => {
                if &*kind != "check" {
                    self.drop_backlogs();
                }
                self.findings.steps.push(StepRecord {
                    step,
                    kind,
                    name,
                    description,
                    began_us: at,
                    ended_us: None,
                    result: Outcome::Pass,
                    failed_tries: 0,
                });
            }
            Event::StepEnded {} => self.end_step(at)?,
            Event::WatchStarted {} => self.throughout = Some(Throughout::default()),
            Event::SentEarlier { layers, values } => {
                self.sent_earlier = SentEarlier { layers, values };
            }

            Event::InstanceStarted { instance, component, pid, program, worker } => {
                if self.instance(&instance).is_ok() {
                    return Err("two instances have one name");
                }
                self.forget_queried_positions();
                self.sums.count_from_start();
                self.throughout.iter_mut().for_each(Throughout::forget_nameless);
                worker.iter().for_each(|worker| self.worker_started(worker));
                self.findings.instances.push(InstanceRecord {
                    worker,
                    instance,
                    component,
                    pid,
                    program,
                    started_us: at,
                    ready_us: None,
                    exit: None,
                    exit_expected: false,
                })
            }
            Event::InstanceReady { instance } => self.instance(&instance)?.ready_us = Some(at),
            Event::ExitExpected { instance } => {
                let record = self.instance(&instance)?;
                record.exit_expected = true;
                record.worker.clone().inspect(|worker| self.expect_outage(worker));
            }
            Event::InstanceExited { instance, status, last_lines } => {
                let record = self.instance(&instance)?;
                record.exit = Some(ExitRecord { at_us: at, status, last_lines });
                record.worker.clone().inspect(|worker| self.worker_ended(worker));
                self.mark_layers_down(&instance);
            }

            Event::InjectionPrepared { .. } | Event::Marked {} | Event::Answered { .. }
                if self.check.is_some() =>
            {
                return Err("an injection is inside a check");
            }
            Event::InjectionPrepared { changes, must_refuse, terms, unasked } => {
                self.prepare(changes, must_refuse, terms, &unasked)?
            }
            Event::Marked {} => self.mark(at),
            Event::Answered { worker, rejected, unanswered, sent } => {
                self.answer(at, &worker, (&rejected, &unanswered), sent.as_ref())?
            }

            Event::JobPlaced { .. } | Event::JobFinished { .. } if self.check.is_some() => {
                return Err("a job is placed or ended inside a check");
            }
            Event::JobPlaced { job, worker, takes } => {
                self.sums.place(job.clone(), worker.clone(), takes.clone())?;
                let step = self.step_number();
                self.findings.jobs.push(JobRecord {
                    job,
                    worker,
                    takes,
                    step,
                    finished_step: None,
                });
            }
            Event::JobFinished { job } => {
                self.sums.finish(&job)?;
                let step = self.step_number();
                if let Some(record) = self.findings.jobs.iter_mut().rfind(|it| it.job == job) {
                    record.finished_step = Some(step);
                }
            }

            Event::CheckStarted(terms) => self.start_check(at, terms)?,
            Event::Looked(observation) => self.observe(at, observation)?,
            Event::CheckEnded {} => self.close_check(),
            Event::CameNearest(nearest) => self.findings.nearest.push(nearest),

            Event::ExpectStarted(_) if self.expect.is_some() => {
                return Err("an expect starts inside another");
            }
            Event::ExpectStarted(condition) => self.expect = Some(OpenExpect::new(condition, at)),
            Event::Tried(attempt) => {
                if let Some(step) = self.open_step() {
                    step.failed_tries += u64::from(attempt.failed.is_some());
                }
                if let Some(open) = &mut self.expect {
                    open.tried(attempt, at);
                }
            }
            Event::ExpectEnded {} => self.close_expect()?,

            Event::Noted { message } => self.findings.notes.push(message),
            Event::Erred(error) => self.record_error(error),
            Event::Interrupted { signal } => {
                self.findings.interrupted = Some(signal);
                self.record_error(RunError::new(format!("interrupted by signal {signal}")));
            }
            Event::RunEnded { entries } if entries != self.entries => {
                return Err("lines are missing or added");
            }
            Event::RunEnded { .. } => self.ended = true,
        }
        Ok(())
    }

    fn set_layers(&mut self, layers: Vec<LayerRules>) {
        let findings = &mut self.findings;
        findings.layers = layers.iter().map(|layer| layer.name.clone()).collect();
        if layers.iter().any(|layer| layer.from.is_some()) {
            for (before, layer) in layers.iter().zip(layers.iter().skip(1)) {
                let feeder = layer.from.as_ref().unwrap_or(&before.name);
                findings.feeders.insert(layer.name.clone(), feeder.clone());
            }
        }
        let sums = layers.iter().filter(|layer| !layer.shows.is_value());
        findings.shows = sums.map(|layer| (layer.name.clone(), layer.shows)).collect();
        self.sums.are_shown = !findings.shows.is_empty();
        self.views = layers.iter().map(|_| IndexMap::new()).collect();
        self.arrivals = Arrivals::new(layers.len());
        self.last_checked_instances = vec![None; layers.len()];
        self.layers = layers;
    }

    /// An error abandons the step that it happens in, so that `finally` steps can follow.
    fn record_error(&mut self, error: RunError) {
        self.findings.errors.push(error);
        self.close_check();
        self.expect = None;
        self.prepared = PreparedInjection::default();
        self.end_step_as(Outcome::Error);
    }

    fn end_step(&mut self, at: Micros) -> Result<(), &'static str> {
        let step = self.open_step().ok_or("a step ends that did not start")?;
        step.ended_us = Some(at);
        Ok(())
    }

    fn close_expect(&mut self) -> Result<(), &'static str> {
        match self.expect.take().as_ref().map(OpenExpect::state) {
            Some(Expecting::Met) => {}
            Some(Expecting::Unmet { reason, evidence }) => {
                let step = self.step_number();
                if self.findings.add_problem(Problem::Unmet { step, reason, evidence }) {
                    self.end_step_as(Outcome::Fail);
                }
            }
            Some(Expecting::Until(_)) | None => return Err("an expect ends before it can"),
        }
        Ok(())
    }

    fn step_number(&self) -> usize {
        self.findings.steps.last().map_or(0, |step| step.step)
    }

    fn open_step(&mut self) -> Option<&mut StepRecord> {
        self.findings.steps.last_mut().filter(|step| step.ended_us.is_none())
    }

    fn end_step_as(&mut self, result: Outcome) {
        if let Some(step) = self.open_step() {
            step.result = result;
        }
    }

    fn instance(&mut self, name: &str) -> Result<&mut InstanceRecord, &'static str> {
        let found = self.findings.instances.iter_mut().find(|instance| &*instance.instance == name);
        found.ok_or("an instance is named that did not start")
    }

    fn exit_of(&self, name: Option<&str>) -> Option<&ExitRecord> {
        let found =
            self.findings.instances.iter().find(|instance| Some(&*instance.instance) == name);
        found?.exit.as_ref()
    }
}
