//! `resverify sweep`.

mod candidates;
mod rounds;

use std::rc::Rc;

use indexmap::IndexMap;

use self::rounds::Rounds;
use super::args::SweepArgs;
use super::{again, jobs, run};
use crate::config::catalog::{self, DEFAULT_SCENARIO};
use crate::config::target::Target;
use crate::plan::RunOptions;
use crate::source::InputError;
use crate::values::{Collector, Given, WORKER_LIMIT};
use crate::verdict::Text;
use crate::verdict::event::{About, Values};

const WORKERS: usize = 64;

/// The ordinary value of a resource that the target gives none. No first candidate rounds to it.
const ORDINARY: &str = "12";

pub(super) fn main(args: &SweepArgs) -> Result<u8, InputError> {
    let system = &args.system;
    let target = Rc::new(catalog::target(&system.target)?);
    let ordinary = ordinary_values(&target, &args.names)?;
    let takes_many = target.layers.iter().all(|layer| layer.tells_workers_apart());
    let count = args.workers.unwrap_or(if takes_many { WORKERS } else { 1 });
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
    let options = RunOptions {
        values: Some(given),
        workers: None,
        set: system.set.clone(),
        times: system.times(),
    };
    let scenario = Rc::new(catalog::scenario(&target, DEFAULT_SCENARIO)?);
    let (mut job, _) = jobs::rehearse(&target, &scenario, &options)?;
    if !job.plan.takes_values() || !scenario.deploy {
        return Err(InputError::new(
            "a sweep needs a default scenario that deploys the target and injects the given values",
        ));
    }
    job.about =
        About { scenario: None, judging_steps: 0, command: again::typed(&target), ..job.about };

    let command = again::command(&target, system, DEFAULT_SCENARIO, &system.set, None);
    run::carry_out(system, &args.output, &job.plan, &job.about, async |host, dir| {
        Ok(job
            .run_with(host, dir, async |run| {
                Rounds::new(run, ordinary).take(command, args.samples).await
            })
            .await)
    })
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
