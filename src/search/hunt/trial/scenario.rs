//! A trial as an ordinary scenario.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{Trial, only};
use crate::config::scalar::Time;
use crate::config::scenario::{Check, Injected, Scenario, Step, StepKind, WorkerAction};
use crate::search::hunt::capabilities::Capabilities;

/// The name of each step of the spare worker's.
pub(in crate::search::hunt) const SPARE: &str = "spare";

/// What a value gets once a later one has arrived.
const OVERTAKEN_TIME: Duration = Duration::from_millis(200);

/// How long a trial's checks wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::search::hunt) enum Patience {
    For(Duration),
    /// Until a later value of a spare worker has arrived, which gets this long.
    UntilOvertaken(Duration),
}

impl Trial {
    pub(in crate::search::hunt) fn scenario(
        &self,
        capabilities: &Capabilities,
        patience: Patience,
    ) -> Scenario {
        let has_spare = matches!(patience, Patience::UntilOvertaken(_));
        let workers = self.workers + usize::from(has_spare);
        let spare = |kind: StepKind| Step {
            name: Some(SPARE.into()),
            only: only(self.workers),
            ..kind.into()
        };
        let mut steps =
            Vec::from_iter(has_spare.then(|| spare(StepKind::Worker(WorkerAction::Join))));
        let mut spare_values = self.spare_values(capabilities);
        for (step, _) in &self.steps {
            let mut step = step.clone();
            if workers == 1 {
                step.only.clear();
            }
            match (&step.kind, patience) {
                (StepKind::Check(_), Patience::For(time)) => step.timeout = Some(Time(time)),
                (StepKind::Check(_), Patience::UntilOvertaken(time)) => {
                    let inject = StepKind::Inject(spare_values().into());
                    steps.push(Step { after: step.after.take(), ..spare(inject) });
                    let check = spare(StepKind::Check(Check::default()));
                    steps.push(Step { timeout: Some(Time(time)), ..check });
                    step.timeout = Some(Time(OVERTAKEN_TIME));
                }
                _ => {}
            }
            steps.push(step);
        }
        Scenario {
            set: capabilities.set.clone(),
            workers: NonZeroUsize::new(workers).filter(|_| workers > 1),
            ..Scenario::new("trial", steps)
        }
    }

    /// New values at each call, from the end that a trial's own do not reach.
    fn spare_values<'a>(&'a self, capabilities: &'a Capabilities) -> impl FnMut() -> Injected + 'a {
        let mut round = 0;
        move || {
            let resources = self.schedule.resources.iter().map(|id| &capabilities.resources[*id]);
            let pairs = resources.filter_map(|resource| {
                let value = resource.values.iter().rev().cycle().nth(round)?;
                Some(format!("{}={value}", resource.name).into())
            });
            let pairs = pairs.collect();
            round += 1;
            Injected::Pairs(pairs)
        }
    }
}
