//! Puts jobs on workers, and ends them.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Workers;
use super::actions::Actors;
use crate::action::ACTION_TIME;
use crate::config::action::Action;
use crate::plan::step::PlannedJob;
use crate::verdict::Text;
use crate::verdict::event::{Event, RunError};

impl Workers {
    pub(crate) async fn place(&self, jobs: &[PlannedJob]) -> Result<(), RunError> {
        let placed = |PlannedJob { id, worker, takes }: &PlannedJob| Event::JobPlaced {
            job: id.clone(),
            worker: worker.clone(),
            takes: takes
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), it.clone()?)))
                .collect(),
        };
        let actions = self.target().jobs.as_ref().map(|all| &*all.value.place);
        self.for_jobs(actions.unwrap_or_default(), jobs, placed).await
    }

    pub(crate) async fn finish(&self, jobs: &[PlannedJob]) -> Result<(), RunError> {
        let running: Vec<_> = jobs.iter().filter(|job| self.is_running(&job.id)).cloned().collect();
        let finished = |job: &PlannedJob| Event::JobFinished { job: job.id.clone() };
        let actions = self.target().jobs.as_ref().map(|all| &*all.finish);
        self.for_jobs(actions.unwrap_or_default(), &running, finished).await
    }

    pub(crate) fn is_running(&self, job: &Text) -> bool {
        self.jobs.borrow().contains(job)
    }

    /// Carries out `actions` for each job, and records what is `done` then.
    async fn for_jobs(
        &self,
        actions: &[Action],
        jobs: &[PlannedJob],
        done: impl Fn(&PlannedJob) -> Event,
    ) -> Result<(), RunError> {
        let for_one = async |job: &PlannedJob| {
            let Actors { names, scope, .. } = self.actors(std::slice::from_ref(&job.worker));
            let actors = Actors {
                scope: scope.with("job", &job.id),
                values: Some(&job.takes),
                ..self.actors(names)
            };
            self.act_with(actions, &actors, ACTION_TIME, |error, _| Err(error)).await?;
            let event = done(job);
            match event {
                Event::JobPlaced { .. } => self.jobs.borrow_mut().insert(job.id.clone()),
                _ => self.jobs.borrow_mut().remove(&job.id),
            };
            self.events.record(event);
            Ok(())
        };
        let at_once = self.target().concurrency();
        stream::iter(jobs).map(Ok).try_for_each_concurrent(at_once, &for_one).await
    }
}
