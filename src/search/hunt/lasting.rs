//! Turns a wrong value that came and went into one that stays, where a shorter trial shows that.

use futures_util::future::join_all;

use super::Hunter;
use super::investigate::Suspect;
use super::runner::Run;
use super::trial::{Patience, Trial};
use crate::verdict::findings::Cell;
use crate::verdict::hunt::failure::{Failure, Symptom};

impl Hunter<'_> {
    /// A later step of the trial may be all that mended the value. Without that step the scenario
    /// is shorter, and its failure does not depend on a look at the right moment.
    pub(super) async fn lasting(&self, suspect: &Suspect) -> Option<Suspect> {
        let Suspect { trial, run, failure, number, found_us } = suspect;
        let is_it = |cell: &&Cell| cell.on_the_way && cell.layer == failure.place;
        let brief = run.verdict.findings.cells.iter().find(is_it);
        let brief = brief.filter(|_| failure.symptom == Symptom::Transient)?;
        // The same value at the same layer, so that it is no other loss.
        let lasting_failure = |run: &Run| {
            let findings = &run.verdict.findings;
            let is_same = |it: &&Cell| {
                it.layer == brief.layer
                    && it.resource == brief.resource
                    && it.observed == brief.observed
            };
            let cell =
                findings.cells.iter().filter(is_same).find(|it| it.failed() && !it.on_the_way)?;
            let failure = Failure {
                place: cell.layer.clone(),
                symptom: findings.symptom(cell, self.layers)?,
            };
            findings.failures(self.layers).contains(&failure).then_some(failure)
        };
        // If a run cannot be made, the next one will say why.
        let try_for = async |trial: &Trial, time| {
            let run = self
                .runner
                .run(trial.scenario(&self.capabilities, Patience::For(time)))
                .await
                .ok()?;
            Some((lasting_failure(&run)?, run))
        };
        let starts = trial.schedule.moves.iter().map(|next| trial.schedule.before(next.id));
        let starts: Vec<_> =
            starts.filter_map(|start| Trial::of(&self.capabilities, &start)).collect();
        for starts in starts.chunks(self.runner.parallelism.busy) {
            let quick =
                join_all(starts.iter().map(|start| try_for(start, self.quick_patience()))).await;
            if let Some((trial, _)) = starts.iter().zip(quick).find(|(_, it)| it.is_some()) {
                let (failure, run) = try_for(trial, self.recovery).await?;
                let (number, found_us, trial) = (*number, *found_us, trial.clone());
                return Some(Suspect { number, found_us, trial, run, failure });
            }
        }
        None
    }
}
