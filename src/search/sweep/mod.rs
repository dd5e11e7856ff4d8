//! Finds the numbers that each layer cannot hold, in rounds on one deployment.

mod candidates;
mod rounds;

use std::rc::Rc;

use indexmap::IndexMap;

use self::rounds::Rounds;
use super::command_line;
use crate::config::catalog::{self, DEFAULT_SCENARIO};
use crate::config::target::Target;
use crate::deploy::directory::Directory;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::{PreparedRun, Request, ScenarioRun};
use crate::source::InputError;
use crate::values::{Collector, Given, WORKER_LIMIT};
use crate::verdict::Text;
use crate::verdict::Verdict;
use crate::verdict::event::Values;

const WORKERS: usize = 64;

/// The ordinary value of a resource that the target gives none. No first candidate rounds to it.
const ORDINARY: &str = "12";

pub(crate) struct Sweep {
    pub(crate) run: PreparedRun,
    /// The resources to sweep, each with a value that the system can be expected to hold.
    ordinary: IndexMap<Text, Text>,
    /// The command for a plain run, which lacks only the values.
    command: Vec<String>,
    samples: Option<u16>,
}

impl Sweep {
    /// `request` names the system. The other arguments are those of `resverify sweep`.
    pub(crate) fn plan(
        mut request: Request,
        names: &[String],
        workers: Option<usize>,
        samples: Option<u16>,
    ) -> Result<Self, InputError> {
        let mut target = catalog::target(&request.target)?;
        // A sum mixes the values of all workers, each of which tries another.
        target.remove_layers(|layer| !layer.shows.is_value());
        target.validate_remains()?;
        let target = Rc::new(target);
        let command = command_line::without_values(&target, &request);
        let ordinary = ordinary_values(&target, names)?;
        let takes_many = target.layers.iter().all(|layer| layer.tells_workers_apart(&target));
        let count = workers.unwrap_or(if takes_many { target.worker.at_most(WORKERS) } else { 1 });
        let values: Values =
            ordinary.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        let given = if count == 1 {
            // It keeps the name that it has in a plain run, which may be the only one that can join.
            Given::Shared(values)
        } else {
            // Given for each worker, so that none is varied. The plan refuses a count past the limit.
            let names =
                (1..=count.min(WORKER_LIMIT + 1)).map(|number| format!("sweep-{number}").into());
            Given::PerWorker(names.map(|name| (name, values.clone())).collect())
        };
        request.options.values = Some(given);
        let scenario = Rc::new(catalog::scenario(&target, DEFAULT_SCENARIO)?);
        let (mut run, _) = request.prepare(&target, &scenario)?;
        if !run.plan.takes_values() || !scenario.deploy {
            return Err(InputError::new(
                "a sweep needs a default scenario that deploys the target and injects the given values",
            ));
        }
        let about = &mut run.request.about;
        (about.scenario, about.judging_steps) = (None, 0);
        about.command = command_line::as_typed(&target);
        Ok(Self { run, ordinary, command, samples })
    }

    pub(crate) async fn run(self, orchestrator: &Orchestrator, dir: Directory) -> Verdict {
        let Self { run, ordinary, command, samples } = self;
        let rounds =
            async |run: &ScenarioRun<'_>| Rounds::new(run, ordinary).take(command, samples).await;
        run.run_with(orchestrator, dir, rounds).await.0
    }
}

/// For each resource to sweep, a whole number that the system can be expected to hold.
fn ordinary_values(target: &Target, names: &[String]) -> Result<IndexMap<Text, Text>, InputError> {
    let (collector, comparison) = (Collector::new(target), target.comparison());
    let defaults = target.values.iter().filter_map(|pair| pair.split_once('='));
    let numbers: IndexMap<_, _> = defaults
        .filter_map(|(name, text)| Some((name, (text, comparison.injected(name, text).ok()?))))
        .collect();
    let names: Vec<_> = match names {
        [] => numbers.keys().copied().collect(),
        names => names.iter().map(String::as_str).collect(),
    };
    if names.is_empty() {
        return Err(InputError::new("none of the target's values is a number")
            .hint("name the resources to sweep"));
    }
    let mut ordinary = Values::new();
    for name in names {
        if name.contains('=') {
            return Err(InputError::new(format!("`{name}` is not a resource's name"))
                .hint("give names alone: a sweep chooses the values"));
        }
        if comparison.injected(name, ORDINARY).is_err() {
            return Err(InputError::new(format!(
                "`{name}` is text, and a sweep tries only numbers"
            )));
        }
        // Zero, one and two are what the first candidates are cut or rounded to.
        let own = numbers.get(name).filter(|(_, number)| *number > 2.into());
        let whole = own.map(|(_, number)| number.rounded_up().to_string());
        let typed = numbers.get(name).map(|(text, _)| *text);
        let is_allowed =
            |value: &&str| collector.add(&mut Values::new(), name, Some(value)).is_ok();
        let value =
            [whole.as_deref(), Some(ORDINARY), typed].into_iter().flatten().find(is_allowed);
        collector.add(&mut ordinary, name, value.or(Some(ORDINARY)))?;
    }
    Ok(ordinary.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}
