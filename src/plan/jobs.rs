//! Works out which jobs each `place` and `finish` step is about.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Plan;
use super::step::{PlannedJob, PlannedStep};
use crate::config::names::is_word;
use crate::config::scenario::StepKind;
use crate::source::{At, InputError};
use crate::values::Collector;
use crate::verdict::number::Number;

impl Plan {
    /// Fills in the `jobs` of `steps`, whose injections are planned already.
    pub(super) fn plan_jobs<'a>(
        &self,
        steps: impl Iterator<Item = &'a mut PlannedStep>,
    ) -> Result<(), InputError> {
        let mut running = IndexMap::<String, Vec<PlannedJob>>::new();
        for step in steps {
            step.jobs = match &step.spec.kind {
                StepKind::Place { .. } | StepKind::Finish(_) if self.target.jobs.is_none() => {
                    let error = step.spec.place.error("this target cannot run jobs");
                    return Err(error.hint("give it `[jobs]`, with `place` and `finish`"));
                }
                StepKind::Place { job, takes } => {
                    let jobs = self.place(step, job, takes)?;
                    // Two names can lead to one id, since that may end in a worker's name.
                    let ids: HashSet<_> = running.values().flatten().map(|it| &it.id).collect();
                    let taken = match running.get(&job.value) {
                        Some(earlier) if !earlier.is_empty() => Some(job.as_str()),
                        _ => jobs.iter().find(|it| ids.contains(&it.id)).map(|it| &*it.id),
                    };
                    if let Some(name) = taken {
                        let error = job.place.error(format!("`{name}` is running already"));
                        return Err(error.hint("finish it first, or choose another name"));
                    }
                    running.insert(job.value.clone(), jobs.clone());
                    jobs
                }
                StepKind::Finish(job) => {
                    let unknown = InputError::unknown("job", job, running.keys()).at(&job.place);
                    let all = running.get_mut(&job.value).ok_or(unknown)?;
                    let is_meant = |it: &mut PlannedJob| {
                        step.only.is_empty() || step.only.contains(&it.worker)
                    };
                    let jobs: Vec<_> = all.extract_if(.., is_meant).collect();
                    if jobs.is_empty() {
                        let error = job.place.error(format!("`{}` is not running here", job.value));
                        return Err(error.hint("it has finished, or is on another worker"));
                    }
                    jobs
                }
                _ => continue,
            };
        }
        Ok(())
    }

    fn place(
        &self,
        step: &PlannedStep,
        job: &At<String>,
        pairs: &[At<String>],
    ) -> Result<Vec<PlannedJob>, InputError> {
        if !is_word(job) || job.starts_with('-') {
            let error = job.place.error(format!("`{}` cannot name a job", job.value));
            return Err(error.hint("use letters, digits, `-` and `_`, and no `-` first"));
        }
        let (takes, comparison) =
            (Collector::new(&self.target).pairs(pairs)?, self.target.comparison());
        for (pair, (name, amount)) in pairs.iter().zip(&takes) {
            if !self.resources.contains(name) {
                let error = pair.place.error(format!("no step injects `{name}`"));
                return Err(error.hint("a job can take only what a worker reports"));
            }
            let amount = comparison.injected(name, amount.as_deref().unwrap_or_default());
            if !amount.is_ok_and(|amount| amount >= Number::from(0)) {
                return Err(pair.place.error("a job takes an amount: a number, zero or more"));
            }
        }
        let workers = self.workers_of(step);
        let on = |worker: &crate::verdict::Text| PlannedJob {
            id: match workers.len() {
                1 => job.as_str().into(),
                _ => format!("{}-{worker}", job.value).into(),
            },
            worker: worker.clone(),
            takes: takes.clone(),
        };
        Ok(workers.iter().map(on).collect())
    }
}
