//! The runs before a hunt's first trial. They have no fault, and find out what the system does not
//! support, which would otherwise look like a loss.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use super::capabilities::Capabilities;
use super::operation::Kind;
use super::runner::{Parallelism, Run, Runner, Stopped};
use super::schedule::{ResourceId, Schedule, What};
use super::trial::{Patience, Trial};
use crate::config::target::Network;
use crate::verdict::event::{LayerRules, RunError};
use crate::verdict::findings::{Cell, Findings, Status};
use crate::verdict::hunt::failure::Symptom;
use crate::verdict::{Outcome, Verdict};

/// The folder that keeps a plain run that has failed.
pub(super) const PLAIN: &str = "plain";

/// Long enough for two runs to get in each other's way.
const OVERLAP: Duration = Duration::from_millis(400);

pub(super) struct Calibration<'a> {
    pub(super) capabilities: &'a Capabilities,
    pub(super) layers: &'a [LayerRules],
    /// How long a value gets.
    pub(super) patience: Duration,
    /// The runs so far that have lost a value, or were too impatient.
    pub(super) leads: RefCell<Vec<Schedule>>,
}

/// Resources that are left out, each with the reason.
type Refusals = Vec<(ResourceId, String)>;

impl Calibration<'_> {
    /// One worker joins and reports. If that does not pass, nothing can be blamed on a fault.
    pub(super) async fn plain_run(
        &self,
        runner: &Runner<'_>,
        dir: &Path,
    ) -> Result<Verdict, Stopped> {
        self.must_pass(runner, vec![self.report_all(0, 0)], dir).await
    }

    async fn must_pass(
        &self,
        runner: &Runner<'_>,
        moves: Vec<What>,
        dir: &Path,
    ) -> Result<Verdict, Stopped> {
        let (_, run) = self.run(runner, moves).await?;
        if run.verdict.outcome() == Outcome::Pass {
            return Ok(run.verdict);
        }
        let verdict = run.keep_at(dir.join(PLAIN))?;
        let errors = verdict.findings.errors.iter();
        let errors = errors.flat_map(|it| [&it.message].into_iter().chain(&it.detail)).cloned();
        let hint = format!(
            "mend that first, or list it for --known; the run is in {}",
            dir.join(PLAIN).display()
        );
        let detail = errors.chain(verdict.failures().take(10)).chain([hint]);
        Err(RunError::new("the system fails with no fault at all").with_detail(detail).into())
    }

    /// Why runs of this target cannot go on side by side, if they cannot.
    pub(super) async fn conflict(
        &self,
        runner: &Runner<'_>,
        dir: &Path,
    ) -> Result<Option<String>, Stopped> {
        if self.capabilities.target.network == Network::Private {
            return Ok(None);
        }
        let pair = runner.with(Parallelism::exactly(2));
        let moves = |variation| vec![self.report_all(0, variation), What::Check { hold: OVERLAP }];
        let (one, other) = tokio::join!(self.run(&pair, moves(1)), self.run(&pair, moves(2)));
        let mut runs = [(1, one?.1), (2, other?.1)].into_iter();
        let Some((variation, run)) = runs.find(|(_, it)| it.verdict.outcome() != Outcome::Pass)
        else {
            return Ok(None);
        };
        // If it fails alone too, the other run was not the cause. Runs that share their state
        // may have left it these very values, so others go first.
        let others = [self.report_all(0, 3), What::CHECK];
        self.must_pass(runner, others.into_iter().chain(moves(variation)).collect(), dir).await?;
        Ok(Some(cause(&run.verdict)))
    }

    /// The capabilities, less what the system turns out not to support.
    pub(super) async fn narrow(&self, runner: &Runner<'_>) -> Result<Capabilities, Stopped> {
        let (workers, parts, zeros, removals) = tokio::join!(
            self.second_worker(runner),
            self.report_in_part(runner),
            self.unsupported(runner, Kind::Inject),
            self.unsupported(runner, Kind::Remove),
        );
        let (parts, zeros, removals) = (parts?, zeros?, removals?);
        let mut narrowed = self.capabilities.clone();
        workers?.into_iter().for_each(|why| narrowed.keep_to_one_worker(why));
        if let Some(why) = parts {
            narrowed.reports_in_part = false;
            narrowed.resources.iter_mut().for_each(|resource| resource.can_be_zero = false);
            narrowed.leave_out(&Kind::Remove.on(""), why.clone());
            narrowed.unused.insert("a report of some values".into(), why);
            return Ok(narrowed);
        }
        for (id, why) in zeros {
            narrowed.resources[id].can_be_zero = false;
            narrowed.unused.insert(format!("{}=0", narrowed.resources[id].name), why);
        }
        for (id, why) in removals {
            narrowed.leave_out(&Kind::Remove.on(&self.capabilities.resources[id].name), why);
        }
        Ok(narrowed)
    }

    /// Why a second worker cannot join, if it cannot.
    async fn second_worker(&self, runner: &Runner<'_>) -> Result<Option<String>, Stopped> {
        if self.capabilities.most_workers == 1 {
            return Ok(None);
        }
        let (_, run) = self.run(runner, vec![self.report_all(0, 0), self.report_all(1, 1)]).await?;
        Ok((run.verdict.outcome() == Outcome::Error).then(|| cause(&run.verdict)))
    }

    /// Why a worker must send all its values each time, if it must.
    async fn report_in_part(&self, runner: &Runner<'_>) -> Result<Option<String>, Stopped> {
        let Some(id) =
            self.all().into_iter().find(|id| self.capabilities.allows(Kind::Inject, *id))
        else {
            return Ok(None);
        };
        let moves = vec![self.report_all(0, 0), What::CHECK, What::report(0, &[id], 1)];
        let (_, run) = self.run(runner, moves).await?;
        let findings = &run.verdict.findings;
        let is_wiped = |cell: &Cell| {
            cell.resource != self.capabilities.resources[id].name
                && findings.layers.first() == Some(&cell.layer)
                && findings.symptom(cell, self.layers) == Some(Symptom::Missing)
        };
        let why = "a report replaces all that the worker held; `inject` could send `held`";
        Ok(findings.cells.iter().any(is_wiped).then(|| why.into()))
    }

    /// The resources that cannot be zero or, with [`Kind::Remove`], cannot be removed.
    async fn unsupported(&self, runner: &Runner<'_>, kind: Kind) -> Result<Refusals, Stopped> {
        let resources = &self.capabilities.resources;
        let mut open = self.all();
        open.retain(|id| {
            self.capabilities.allows(kind, *id)
                && (kind == Kind::Remove || resources[*id].can_be_zero)
        });
        let mut refusals = Refusals::new();
        while !open.is_empty() {
            let tries = open.iter().map(|&resource| match kind {
                Kind::Remove => What::Remove { worker: 0, resource },
                _ => {
                    What::Report { worker: 0, resources: vec![resource], variation: 1, zero: true }
                }
            });
            let first = [self.report_all(0, 0), What::CHECK];
            let (trial, run) = self.run(runner, first.into_iter().chain(tries).collect()).await?;
            let findings = &run.verdict.findings;
            let Some(erred) = trial.move_with(Outcome::Error, &run.verdict) else {
                let refusal = |id: &ResourceId| Some((*id, self.refusal(findings, *id)?));
                refusals.extend(open.iter().filter_map(refusal));
                break;
            };
            // The step that erred names the resource. If it is another step, all are in doubt.
            let index = erred.id.checked_sub(2);
            let range =
                index.filter(|index| *index < open.len()).map_or(0..open.len(), |it| it..it + 1);
            refusals.extend(open.drain(range).map(|id| (id, cause(&run.verdict))));
        }
        Ok(refusals)
    }

    /// A layer that keeps the old value has lost the change, which is for the hunt to find. One
    /// that shows a default, or nothing for zero, has its own way to say it.
    fn refusal(&self, findings: &Findings, id: ResourceId) -> Option<String> {
        let name = &self.capabilities.resources[id].name;
        findings.cells.iter().filter(|cell| cell.resource == *name).find_map(|cell| {
            let shown = match findings.symptom(cell, self.layers) {
                _ if cell.status == Status::Rejected => {
                    return Some("the system refuses it".into());
                }
                Some(Symptom::Missing) => "no value",
                Some(Symptom::Zero) => "zero",
                // Behind the first layer it is no default, but a value that was changed on its way.
                Some(Symptom::Wrong) if findings.layers.first() == Some(&cell.layer) => {
                    cell.observed.as_deref().unwrap_or_default()
                }
                _ => return None,
            };
            Some(format!("even with no fault, {} then shows {shown}", cell.layer))
        })
    }

    fn all(&self) -> Vec<ResourceId> {
        (0..self.capabilities.resources.len()).collect()
    }

    fn report_all(&self, worker: usize, variation: usize) -> What {
        What::report(worker, &self.all(), variation)
    }

    async fn run(&self, runner: &Runner<'_>, moves: Vec<What>) -> Result<(Trial, Run), Stopped> {
        let trial = Trial::of(self.capabilities, &Schedule::new(self.all(), moves));
        let trial = trial.ok_or_else(|| RunError::new("a worker cannot join"))?;
        let run =
            runner.run(trial.scenario(self.capabilities, Patience::For(self.patience))).await?;
        if !run.verdict.findings.failures(self.layers).is_empty() {
            self.leads.borrow_mut().push(trial.schedule.clone());
        }
        Ok((trial, run))
    }
}

/// The first thing that went wrong in a run, on one line.
pub(super) fn cause(verdict: &Verdict) -> String {
    let error = verdict.findings.errors.first().map(|error| error.message.clone());
    error.or_else(|| verdict.failures().next()).unwrap_or_default()
}
