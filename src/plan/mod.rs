//! Everything that one run needs, put together and checked.

pub(crate) mod call;
mod conditions;
pub(crate) mod dry_run;
#[cfg(test)]
mod fuzz_tests;
mod jobs;
pub(crate) mod programs;
pub(crate) mod step;
pub(crate) mod variables;
pub(crate) mod version;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use minijinja::Value;
use serde::{Deserialize, Serialize};

use self::step::PlannedStep;

use crate::config::layer::TimeFlags;
use crate::config::scenario::{
    Inject, Injected, Scenario, Settings, StepKind, WorkerChoice, generic,
};
use crate::config::target::Target;
use crate::plan::variables::{Assignment, Overrides};
use crate::source::{At, InputError};
use crate::template::scope::Scope;
use crate::values::{Collector, Given, TOTAL_LIMIT, WORKER_LIMIT, check_worker};
use crate::verdict::Text;
use crate::verdict::event::{Change, LayerRules, Times, Values};
use crate::verdict::names::Names;

const WORKER_NAME: &str = "resverify-worker";

/// Stands for a port that has not been chosen.
pub(crate) const ANY_PORT: u16 = 0;

/// What the command line says about a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunOptions {
    pub(crate) values: Option<Given>,
    pub(crate) workers: Option<usize>,
    pub(crate) set: Vec<Assignment>,
    pub(crate) times: TimeFlags,
    pub(crate) rerun: Option<Rerun>,
}

/// How a run on a system that an earlier run has used keeps apart from that one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rerun {
    /// What the templates know as `run`: the id of the run that started the system.
    pub(crate) system_id: String,
    /// It ends each worker's name.
    pub(crate) worker_suffix: String,
    /// How often the run's values are varied before their first injection.
    pub(crate) first_round: usize,
}

pub(crate) struct Plan {
    pub(crate) target: Rc<Target>,
    pub(crate) scenario: Rc<Scenario>,
    pub(crate) layers: Vec<LayerRules>,
    /// For what is no layer's, such as an `expect`.
    pub(crate) times: Times,
    pub(crate) workers: IndexSet<Text>,
    /// Every resource that a step injects.
    pub(crate) resources: IndexSet<Text>,
    pub(crate) steps: Vec<PlannedStep>,
    /// Taken last, on every path.
    pub(crate) finally: Vec<PlannedStep>,
    /// The variables that do not depend on the run directory.
    pub(crate) scope: Scope,
    set: Vec<Assignment>,
}

/// What a deployment adds to the variables.
#[derive(Default)]
pub(crate) struct Site {
    pub(crate) dir: String,
    pub(crate) scratch: String,
    pub(crate) ports: IndexMap<String, u16>,
    /// The port to dial for each link.
    pub(crate) links: IndexMap<String, u16>,
    pub(crate) token: String,
}

impl Site {
    /// For a run that is not made.
    pub(crate) fn stand_in(target: &Target) -> Self {
        Self {
            dir: "/DIR".into(),
            scratch: "/DIR/scratch".into(),
            token: "TOKEN".into(),
            ports: target.ports.iter().map(|name| (name.clone(), ANY_PORT)).collect(),
            links: target.links.keys().map(|name| (name.clone(), ANY_PORT)).collect(),
        }
    }

    pub(crate) fn certificate(&self) -> String {
        format!("{}/tls.crt", self.scratch)
    }

    pub(crate) fn key(&self) -> String {
        format!("{}/tls.key", self.scratch)
    }
}

impl Plan {
    /// `id` tells this run from every other.
    pub(crate) fn new(
        target: Rc<Target>,
        scenario: Rc<Scenario>,
        options: &RunOptions,
        id: &str,
    ) -> Result<Self, InputError> {
        let rerun =
            options.rerun.clone().unwrap_or(Rerun { system_id: id.into(), ..Rerun::default() });
        let overrides =
            Overrides { scenario: Some(&scenario.set), flags: &options.set, step: None };
        let scope = target.with_variables(&target.outer_scope(&rerun.system_id), overrides)?;
        let target = target.configured(&scope)?;
        let scenario = fitted(scenario, &target)?;
        let given = match &options.values {
            Some(given) => given.clone(),
            None => Given::Shared(
                Collector::new(&target)
                    .pairs(scenario.values.as_ref().unwrap_or(&target.values))?,
            ),
        };
        let own_count = scenario.workers.filter(|_| matches!(given, Given::Shared(_)));
        let count = options.workers.or(own_count.map(usize::from));
        let names = worker_names(&target, &scope, &given, count)?;
        let workers =
            names.iter().map(|name| format!("{name}{}", rerun.worker_suffix).into()).collect();
        let layers =
            target.layers.iter().map(|layer| layer.rules(&target, options.times)).collect();
        let mut plan = Self {
            target,
            scenario: scenario.clone(),
            layers,
            times: options.times.over(Times::default()),
            workers,
            resources: IndexSet::new(),
            steps: Vec::new(),
            finally: Vec::new(),
            scope,
            set: options.set.clone(),
        };

        let mut round = rerun.first_round;
        let mut option_like = HashSet::new();
        let (mut steps, mut finally) = step::number(&scenario);
        for step in steps.iter_mut().chain(&mut finally) {
            step.only = plan.choose_workers(&step.spec.only, &given, &names)?;
            let StepKind::Inject(inject) = &step.spec.kind else {
                continue;
            };
            round += usize::from(matches!(inject.values, Injected::Next));
            let own_round =
                if matches!(inject.values, Injected::Given) { rerun.first_round } else { round };
            let changes = plan.changes(inject, &step.only, &given, own_round)?;
            if changes.iter().any(|change| change.values.is_empty()) {
                return Err(InputError::new("there are no values to inject")
                    .hint("give some as NAME=VALUE, or in `values`"));
            }
            for (name, value) in changes.iter().flat_map(|change| &change.values) {
                plan.resources.insert(name.clone());
                let texts = value.iter().chain([name]);
                option_like.extend(texts.filter(|text| is_option_like(text)).cloned());
            }
            plan.skip_by_values(&changes)?;
            step.changes = changes;
        }
        plan.plan_jobs(steps.iter_mut().chain(&mut finally))?;
        (plan.steps, plan.finally) = (steps, finally);
        plan.scope = plan
            .scope
            .with("workers", Value::from_iter(&plan.workers))
            .with("resources", Value::from_iter(&plan.resources));
        plan.scope.option_like = option_like.into_iter().collect();
        Ok(plan)
    }

    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &PlannedStep> {
        self.steps.iter().chain(&self.finally)
    }

    /// The workers that `step` is for.
    pub(crate) fn workers_of(&self, step: &PlannedStep) -> Vec<Text> {
        if step.only.is_empty() {
            self.workers.iter().cloned().collect()
        } else {
            step.only.clone()
        }
    }

    /// Whether a step does something to the link, which then leads through a proxy.
    pub(crate) fn touches_link(&self, name: &str) -> bool {
        let touches =
            |kind: &StepKind| matches!(kind, StepKind::Link { link, .. } if link.value == name);
        self.all_steps().any(|step| touches(&step.spec.kind))
    }

    pub(crate) fn judges_throughout(&self) -> bool {
        self.all_steps().any(|step| matches!(&step.spec.kind, StepKind::Check(it) if it.throughout))
    }

    /// Whether the checker of resverify 0.1 could not judge its history.
    pub(crate) fn needs_format_2(&self) -> bool {
        self.all_steps().any(PlannedStep::needs_format_2)
            || self.layers.iter().any(LayerRules::needs_format_2)
            || self.target.worker.process.is_some()
    }

    /// Whether a step injects the run's values, and not only values of its own.
    pub(crate) fn takes_values(&self) -> bool {
        let takes = |kind: &StepKind| {
            matches!(
                kind,
                StepKind::Inject(Inject { values: Injected::Given | Injected::Next, .. })
            )
        };
        self.scenario.numbered().any(|(_, step)| takes(&step.kind))
    }

    /// The values of the secret variables, with those that steps give them.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let mut secrets = self.target.secrets(&self.scope);
        let scope = self.scope_at(&Site::stand_in(&self.target));
        // A restart adds its settings to the earlier ones, and one secret may follow from several.
        let mut so_far = Settings::new();
        for (_, step) in self.scenario.numbered() {
            if let StepKind::Start { launch, .. } | StepKind::Restart { launch, .. } = &step.kind {
                so_far.extend(launch.set.clone());
                let scopes = [&launch.set, &so_far].map(|set| self.scope_with(&scope, set));
                secrets.extend(scopes.iter().flatten().flat_map(|it| self.target.secrets(it)));
            }
        }
        secrets
    }

    pub(crate) fn scope_at(&self, site: &Site) -> Scope {
        let tls = Value::from_pairs([("cert", site.certificate()), ("key", site.key())]);
        let scope = self.scope.with_all([
            ("dir", &site.dir),
            ("scratch", &site.scratch),
            ("token", &site.token),
        ]);
        // A target that has no links may have a variable of that name.
        let links = Value::from_pairs(site.links.iter().map(|(name, port)| (name.as_str(), *port)));
        let scope = if site.links.is_empty() { scope } else { scope.with("link", links) };
        scope
            .with("tls", tls)
            .with_ports(site.ports.iter().map(|(name, port)| (name.as_str(), *port)))
    }

    pub(crate) fn for_first_worker(&self, scope: &Scope) -> Scope {
        scope.with("worker", self.workers.first().cloned())
    }

    /// `scope` with the variables as a step sets them, and those that follow from them.
    pub(crate) fn scope_with(&self, scope: &Scope, step: &Settings) -> Result<Scope, InputError> {
        if step.is_empty() {
            return Ok(scope.clone());
        }
        let overrides =
            Overrides { scenario: Some(&self.scenario.set), flags: &self.set, step: Some(step) };
        self.target.with_variables(scope, overrides)
    }

    /// The workers that a step's `only` names, in the run's order. `names` lack a rerun's suffix.
    fn choose_workers(
        &self,
        only: &[At<WorkerChoice>],
        given: &Given,
        names: &IndexSet<Text>,
    ) -> Result<Vec<Text>, InputError> {
        let count = self.workers.len();
        let index_of = |choice: &At<WorkerChoice>| match &choice.value {
            WorkerChoice::Number(number) if number.get() <= count => Ok(number.get() - 1),
            WorkerChoice::Number(number) => {
                let error =
                    choice.place.error(format!("there is no worker {number}: the run has {count}"));
                Err(error.hint(format!(
                    "write `workers = {number}` at the top, or give `--workers {number}`"
                )))
            }
            WorkerChoice::Name(name) => {
                // The name in a values file lacks the prefix that a target may add.
                let as_given = match given {
                    Given::PerWorker(workers) => workers.get_index_of(name.as_str()),
                    Given::Shared(_) => None,
                };
                let unknown = || InputError::unknown("worker", name, names).at(&choice.place);
                names.get_index_of(name.as_str()).or(as_given).ok_or_else(unknown)
            }
        };
        let indexes = only.iter().map(index_of).collect::<Result<BTreeSet<_>, _>>()?;
        Ok(indexes.into_iter().map(|index| self.workers[index].clone()).collect())
    }

    /// `round` says how often the run's values are varied for this step.
    fn changes(
        &self,
        inject: &Inject,
        only: &[Text],
        given: &Given,
        round: usize,
    ) -> Result<Vec<Change>, InputError> {
        let collector = Collector::new(&self.target);
        let own;
        let (given, round) = match &inject.values {
            Injected::Given | Injected::Next => (given, round),
            Injected::Pairs(pairs) => {
                own = Given::Shared(collector.pairs(pairs)?);
                (&own, 0)
            }
        };
        let count = self.workers.len();
        let all = self.workers.iter().enumerate();
        let chosen = all.filter(|(_, worker)| only.is_empty() || only.contains(worker));
        let base = |(place, (index, worker)): (usize, (usize, _))| match given {
            // The first of the step's workers gets the very values that the step names.
            Given::Shared(values) if matches!(inject.values, Injected::Pairs(_)) => {
                (worker, (values, place))
            }
            Given::Shared(values) => (worker, (values, round * count + index)),
            Given::PerWorker(workers) => (worker, (&workers[index], round)),
        };
        let bases: Vec<(&Text, (&Values, usize))> = chosen.enumerate().map(base).collect();
        if bases.iter().map(|(_, (values, _))| values.len()).sum::<usize>() > TOTAL_LIMIT {
            return Err(InputError::new(format!(
                "the workers have more than the limit of {TOTAL_LIMIT} values together"
            )));
        }
        let change = |(worker, (base, offset)): (&Text, (&Values, usize))| {
            let mut values = collector.vary(base, offset, &self.same(base, &inject.rejected)?)?;
            if offset > 0 && values == *base && inject.rejected.len() < base.len() {
                let error = InputError::new(
                    "none of these values can be varied, so a mix-up or a stale one would pass",
                );
                return Err(
                    error.hint("add another resource, or give values per worker with `--from`")
                );
            }
            for name in &inject.remove {
                collector.add(&mut values, name, None).map_err(|error| error.at(&name.place))?;
            }
            if let Some(name) =
                inject.rejected.iter().find(|name| !values.contains_key(name.as_str()))
            {
                return Err(InputError::unknown("resource", name, values.keys()).at(&name.place));
            }
            Ok(Change { worker: worker.clone(), values })
        };
        bases.into_iter().map(change).collect()
    }

    /// The resources that are not varied. What must be refused could become acceptable.
    pub(crate) fn same(
        &self,
        values: &Values,
        rejected: &[At<String>],
    ) -> Result<Names, InputError> {
        let mut names: Vec<_> = rejected.iter().map(|name| name.value.clone()).collect();
        for template in &self.target.worker.same {
            names.extend(template.words(&self.scope.with_values(values))?);
        }
        Ok(Names(names))
    }

    /// Adds to each layer's `skip` what its templates give for the values of `changes`.
    fn skip_by_values(&mut self, changes: &[Change]) -> Result<(), InputError> {
        for (layer, rules) in self.target.layers.iter().zip(&mut self.layers) {
            for template in layer.skip.iter().filter(|template| !template.is_literal()) {
                for change in changes {
                    let mut names = template.words(&self.scope.with_values(&change.values))?;
                    names.retain(|name| !rules.skip.contains(name));
                    rules.skip.0.extend(names);
                }
            }
        }
        Ok(())
    }
}

/// `scenario` for the target as this run has it.
fn fitted(mut scenario: Rc<Scenario>, target: &Target) -> Result<Rc<Scenario>, InputError> {
    // `when` may have left out a component or a layer that its steps name.
    if let Some(remade) = generic::scenario(target, &scenario.name).filter(|_| scenario.is_generic)
    {
        scenario = Rc::new(remade?);
    }
    if target.has_workers_own_variables() {
        target.bind_scenario(Rc::make_mut(&mut scenario));
    }
    Ok(scenario)
}

/// Whether a program would take `text` for an option. A negative number is none.
fn is_option_like(text: &str) -> bool {
    let starts_number = |c: char| c.is_ascii_digit() || c == '.';
    text.strip_prefix('-').is_some_and(|rest| !rest.starts_with(starts_number))
}

fn worker_names(
    target: &Target,
    scope: &Scope,
    given: &Given,
    wished: Option<usize>,
) -> Result<IndexSet<Text>, InputError> {
    let own = target.worker.name.as_ref().map(|name| name.render(scope)).transpose()?;
    let base = own.as_deref().unwrap_or(WORKER_NAME);
    check_worker(base)?;
    let count = match (given, wished) {
        (Given::PerWorker(workers), Some(count)) if count != workers.len() => {
            let message = format!(
                "`--workers {count}` does not fit the {} workers in the values file",
                workers.len()
            );
            return Err(InputError::new(message).hint("leave `--workers` out"));
        }
        (Given::PerWorker(workers), _) => workers.len(),
        (Given::Shared(_), count) => count.unwrap_or(1),
    };
    if !(1..=WORKER_LIMIT).contains(&count) {
        return Err(InputError::new(format!(
            "there must be at least one worker, and no more than the limit of {WORKER_LIMIT}"
        )));
    }
    if let Some(most) = target.worker.most.filter(|most| count > most.get()) {
        let error =
            format!("this target can have at most {most} worker(s), and the run has {count}");
        return Err(InputError::new(error).hint("use fewer, or raise `most` in `[worker]`"));
    }
    if let Some(layer) =
        target.layers.iter().find(|layer| count > 1 && !layer.tells_workers_apart(target))
    {
        let error = layer.place.error("this layer cannot tell one worker from another");
        return Err(error.hint("name `worker` in its action, or set it in `read`"));
    }
    Ok(match given {
        // A target that names its workers may rely on that name, for example to be unique.
        Given::PerWorker(workers) if own.is_some() => {
            workers.keys().map(|name| format!("{base}-{name}").into()).collect()
        }
        Given::PerWorker(workers) => workers.keys().cloned().collect(),
        Given::Shared(_) if count == 1 => [base.into()].into(),
        Given::Shared(_) => (1..=count).map(|number| format!("{base}-{number}").into()).collect(),
    })
}
