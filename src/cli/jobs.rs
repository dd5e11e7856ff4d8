//! Plans and rehearses every run that the arguments ask for, before any starts.

use std::rc::Rc;

use indexmap::IndexMap;

use super::again::{self, Spelling};
use super::args::RunArgs;
use super::matrix::{self, Axis, Namer};
use crate::config::catalog::{self, DEFAULT_SCENARIO};
use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::deploy::keys;
use crate::engine::Job;
use crate::plan::{Plan, RunOptions};
use crate::source::InputError;
use crate::values::Collector;
use crate::verdict::event::About;

/// What `-s` takes for the default scenario and every other whose `in_all` is true.
const ALL: &str = "all";

const RUN_LIMIT: usize = 10_000;

/// The runs of one command.
pub(super) struct Jobs {
    /// Never empty. Their commands do not have the user's values yet.
    pub(super) jobs: Vec<Job>,
    /// What `--dry-run` prints.
    pub(super) script: Vec<String>,
    pub(super) values: Spelling,
}

struct Chosen {
    scenario: Rc<Scenario>,
    /// The user named it, so it must take their values.
    by_name: bool,
}

impl RunArgs {
    /// Follows from the flags alone, so that a script knows where to find the reports.
    pub(super) fn makes_several_runs(&self) -> bool {
        self.scenario.len() > 1
            || self.scenario.iter().any(|name| name == ALL)
            || !self.matrix.is_empty()
            || self.repeat.is_some()
    }
}

impl Jobs {
    pub(super) fn plan(args: &RunArgs, target: &Rc<Target>) -> Result<Self, InputError> {
        let several = args.makes_several_runs();
        if several && args.keep_running {
            return Err(InputError::new("`--keep-running` can keep only a single run")
                .hint("name one scenario, and leave --matrix and --repeat out"));
        }
        let scenarios = choose(&args.scenario, target)?;
        let rounds = args.repeat.map_or(1, usize::from);
        let sizes = args.matrix.iter().map(Axis::size).chain([scenarios.len(), rounds]);
        if sizes.fold(1, usize::saturating_mul) > RUN_LIMIT {
            return Err(InputError::new(format!(
                "that is more than the limit of {RUN_LIMIT} runs"
            )));
        }
        let settings = matrix::settings(&args.matrix, target)?;
        let (given, warnings) = Collector::new(target).given(args.from.as_deref(), &args.values)?;
        crate::stdio::tell(&warnings);
        let values = Spelling::new(args, given.as_ref());
        let mut options = RunOptions {
            values: given,
            workers: args.workers,
            set: Vec::new(),
            times: args.system.times(),
        };

        let (mut jobs, mut script, mut namer) = (Vec::<Job>::new(), Vec::new(), Namer::default());
        for (argument, Chosen { scenario, by_name }) in &scenarios {
            for setting in &settings {
                options.set = [&args.system.set[..], &setting.set].concat();
                let mut command =
                    again::command(target, &args.system, argument, &options.set, args.workers);
                command.extend(args.strict.then(|| "--strict".into()));
                let mut words = setting.words.clone();
                if scenarios.len() > 1 || (words.is_empty() && args.repeat.is_none()) {
                    words.insert(0, scenario.name.clone());
                }
                for round in 1..=rounds {
                    let (mut job, lines) = rehearse(target, scenario, &options)?;
                    if *by_name && options.values.is_some() && !job.plan.takes_values() {
                        return Err(takes_no_values(&format!("the scenario `{}`", scenario.name)));
                    }
                    let width = rounds.to_string().len();
                    let count = args.repeat.map(|_| format!("round-{round:0width$}"));
                    let words = [&words, count.as_slice()].concat();
                    let set = setting.set.iter().map(|set| (set.name.clone(), set.text.clone()));
                    job.keep_running = args.keep_running;
                    job.about = About {
                        name: several.then(|| namer.name(&words)),
                        setting: set.collect(),
                        round: args.repeat.map(|_| round),
                        command: command.clone(),
                        strict: args.strict,
                        ..job.about
                    };
                    if args.dry_run {
                        let gap = (!script.is_empty()).then(String::new);
                        let title = job.about.name.as_ref().map(|name| format!("run {name}"));
                        script.extend(gap.into_iter().chain(title).chain(lines));
                    }
                    jobs.push(job);
                }
            }
        }
        if options.values.is_some() && !jobs.iter().any(|job| job.plan.takes_values()) {
            return Err(takes_no_values("each of these scenarios"));
        }
        Ok(Self { jobs, script, values })
    }
}

/// A run with an id of its own, and what it would do.
pub(super) fn rehearse(
    target: &Rc<Target>,
    scenario: &Rc<Scenario>,
    options: &RunOptions,
) -> Result<(Job, Vec<String>), InputError> {
    let id = keys::random(4).map_err(|error| InputError::new(error.message))?;
    let mut plan = Plan::new(target.clone(), scenario.clone(), options, &id)?;
    // Values that it does not take must not name its workers either.
    if options.values.is_some() && !plan.takes_values() {
        let options = RunOptions { values: None, ..options.clone() };
        plan = Plan::new(target.clone(), scenario.clone(), &options, &id)?;
    }
    let rehearsal = plan.dry_run()?;
    let about = About {
        id,
        target: target.name.clone(),
        label: target.label(),
        scenario: Some(scenario.name.clone()),
        not_covered: scenario.not_covered.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        workers: plan.workers.len(),
        judging_steps: scenario.numbered().filter(|(_, step)| step.kind.judges()).count(),
        ..About::default()
    };
    let job = Job { plan: Rc::new(plan), missing: rehearsal.missing, about, keep_running: false };
    Ok((job, rehearsal.script))
}

/// The scenarios, each once, by the argument that names it alone.
fn choose(arguments: &[String], target: &Target) -> Result<IndexMap<String, Chosen>, InputError> {
    let default = [DEFAULT_SCENARIO.to_owned()];
    let mut chosen = IndexMap::new();
    for argument in if arguments.is_empty() { &default } else { arguments } {
        let by_name = argument != ALL;
        let names = if by_name { vec![argument.clone()] } else { catalog::scenario_names(target) };
        for name in names {
            let scenario = Rc::new(catalog::scenario(target, &name)?);
            if by_name || scenario.in_all || name == DEFAULT_SCENARIO {
                chosen.entry(name).or_insert(Chosen { scenario, by_name }).by_name |= by_name;
            }
        }
    }
    Ok(chosen)
}

fn takes_no_values(who: &str) -> InputError {
    InputError::new(format!("{who} injects only values of its own"))
        .hint("leave NAME=VALUE and --from out")
}
