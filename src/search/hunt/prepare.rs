//! Finds every mistake in a hunt's arguments and target before anything starts.

use std::rc::Rc;
use std::time::Duration;

use super::HuntOptions;
use super::capabilities::Capabilities;
use super::operation::{Kind, Operation, Selection};
use super::schedule::{Schedule, What};
use super::trial::{Patience, Trial};
use crate::config::catalog::{self, DEFAULT_SCENARIO};
use crate::config::names::is_word;
use crate::config::scenario::{Check, Injected, Scenario, StepKind, WorkerAction};
use crate::config::target::Target;
use crate::engine::{PreparedRun, Request};
use crate::search::command_line;
use crate::source::InputError;
use crate::values::Collector;
use crate::verdict::event::About;

pub(crate) struct PreparedHunt {
    /// A run with no fault. It is not made, but has the layers and the variables.
    pub(crate) plain: PreparedRun,
    /// What all trials have in common.
    pub(super) request: Request,
    pub(super) options: HuntOptions,
    pub(super) capabilities: Capabilities,
    pub(super) recovery: Duration,
}

impl PreparedHunt {
    /// `request` names the system, and `pairs` are the `NAME=VALUE` arguments.
    pub(crate) fn new(
        request: Request,
        pairs: &[String],
        options: HuntOptions,
    ) -> Result<Self, InputError> {
        let target = Rc::new(catalog::target(&request.target)?);
        let mut with_values = request.clone();
        with_values.options.values = Collector::new(&target).given(None, pairs)?.given;
        let (plain, _) = with_values.prepare(&target, &Rc::new(plain_scenario(&target)?))?;

        let plan = &plain.plan;
        check_own_faults(&plan.target)?;
        let selection = Selection::new(&plan.target, &options.only, &options.without)?;
        let values = plan.steps.iter().find_map(|step| step.changes.first());
        let values = values.map(|change| change.values.clone()).unwrap_or_default();
        let mut named = selection.only.iter().chain(&selection.without);
        let is_unknown = |it: &&Operation| {
            it.kind.is_for_a_resource()
                && !it.subject.is_empty()
                && !values.contains_key(&*it.subject)
        };
        if let Some(operation) = named.find(is_unknown) {
            return Err(InputError::unknown("resource", &operation.subject, values.keys()));
        }
        let capabilities = Capabilities::of(plan, &values, &selection)?;
        let slowest = plan.layers.iter().map(|layer| layer.times.timeout).max().unwrap_or_default();
        let recovery = request.options.times.timeout.or(target.hunt.recovery);
        let recovery = recovery.map_or(Duration::from_micros(slowest), |time| time.0);

        if recovery.is_zero() {
            let error = InputError::new("with no time to recover, every fault would be a finding");
            return Err(
                error.hint("give `--timeout`, or the target's `hunt.recovery`, a time above zero")
            );
        }

        let mut hunt = Self { plain, request, options, capabilities, recovery };
        hunt.drop_inexpressible(&target)?;
        let Capabilities { operations, unused, .. } = &hunt.capabilities;
        if let Some(wanted) =
            selection.only.iter().find(|it| !operations.iter().any(|other| it.covers(other)))
        {
            let why = unused.get(&wanted.to_string()).or(unused.get(wanted.name()));
            let error = InputError::new(format!("this hunt cannot use `{wanted}`"));
            return Err(error.hint(why.map_or("take it out of `--only`", String::as_str)));
        }
        Ok(hunt)
    }

    pub(crate) fn about(&self) -> About {
        let mut command = command_line::as_typed(&self.capabilities.target);
        if !command.iter().any(|word| word == "--seed" || word.starts_with("--seed=")) {
            let place = command.iter().position(|word| word == "--").unwrap_or(command.len());
            command.splice(place..place, ["--seed".into(), self.options.seed.to_string()]);
        }
        let about = self.plain.request.about.clone();
        About { scenario: None, workers: 0, judging_steps: 0, extended: true, command, ..about }
    }

    /// Plans a trial with each operation. One that the target's actions cannot carry is left out,
    /// unless it is the target's own fault, which is then a mistake.
    fn drop_inexpressible(&mut self, target: &Rc<Target>) -> Result<(), InputError> {
        let all: Vec<_> = (0..self.capabilities.resources.len()).collect();
        for operation in self.capabilities.operations.clone() {
            let resources = &self.capabilities.resources;
            let resource =
                resources.iter().position(|it| *it.name == operation.subject).unwrap_or(0);
            let what = match operation.kind {
                Kind::Remove => What::Remove { worker: 0, resource },
                Kind::Job => What::Place { worker: 0, job: 0, resource, size: 0 },
                Kind::Own | Kind::Cut => {
                    What::Begin { fault: operation.clone(), worker: 0, lag: Duration::ZERO }
                }
                _ => continue,
            };
            let schedule = Schedule::new(all.clone(), [What::report(0, &all, 0), what]);
            let Some(trial) = Trial::of(&self.capabilities, &schedule) else {
                continue;
            };
            let scenario = trial.scenario(&self.capabilities, Patience::For(self.recovery));
            match (self.request.clone().prepare(target, &Rc::new(scenario)), operation.kind) {
                (Ok(_), _) => {}
                (Err(_), Kind::Remove) => self.capabilities.leave_out(
                    &operation,
                    "`inject` must handle a `value` that is none, or send `held` whatever is missing from it".into(),
                ),
                (Err(error), Kind::Job) => self.capabilities.leave_out(&operation, error.message),
                (Err(error), _) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Join, inject and check, with the variables and the values that the hunt's trials have.
fn plain_scenario(target: &Target) -> Result<Scenario, InputError> {
    let Scenario { mut set, values, .. } = catalog::scenario(target, DEFAULT_SCENARIO)?;
    set.extend(target.hunt.set.clone());
    let steps = [
        StepKind::Worker(WorkerAction::Join),
        StepKind::Inject(Injected::Given.into()),
        StepKind::Check(Check::default()),
    ];
    Ok(Scenario { set, values, ..Scenario::new("hunt", steps) })
}

fn check_own_faults(target: &Target) -> Result<(), InputError> {
    let mut taken = Vec::from(Kind::BUILT_IN.map(|(name, _)| name.to_owned()));
    for (name, fault) in target.hunt.named_faults() {
        if !is_word(&name) || taken.contains(&name) {
            let error = fault.place.error(format!("`{name}` cannot name this fault"));
            return Err(error.hint("give it a `name`: one word that no other operation has"));
        }
        taken.push(name);
        fault.undo.iter().chain([&fault.begin]).try_for_each(|it| target.resolve(it).map(drop))?;
    }
    Ok(())
}
