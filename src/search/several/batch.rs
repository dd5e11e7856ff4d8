//! Plans and checks every run of a command, before any starts.

use std::num::NonZeroUsize;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use super::matrix::{self, Axis, RunNames};
use crate::config::catalog::{self, DEFAULT_SCENARIO};
use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::deploy::directory::Directory;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::{KeptRun, PreparedRun, Request, takes_no_values};
use crate::search::command_line::{self, ValueArguments};
use crate::source::InputError;
use crate::verdict::Verdict;
use crate::verdict::event::{About, RunError};

/// What `-s` takes for the default scenario and every other whose `in_all` is true.
const ALL: &str = "all";

const RUN_LIMIT: usize = 10_000;

/// How one request becomes several.
pub(crate) struct Variations {
    /// Names, paths or `all`. With none, the default scenario.
    pub(crate) scenarios: Vec<String>,
    /// The names that `all` leaves out.
    pub(crate) skip: Vec<String>,
    pub(crate) matrix: Vec<Axis>,
    pub(crate) repeat: Option<NonZeroUsize>,
    /// How many runs go on at one time.
    pub(crate) parallel: NonZeroUsize,
}

/// The runs of one command.
pub(crate) struct Batch {
    /// Never empty.
    pub(crate) runs: Vec<PreparedRun>,
    /// Each run gets a folder, even if there is only one.
    has_folders: bool,
    pub(super) parallel: usize,
    /// The scenarios that `--skip` has left out.
    pub(super) skipped: Vec<String>,
    /// What `--dry-run` prints, if it was asked for.
    pub(crate) script: Vec<String>,
}

struct Chosen {
    scenario: Rc<Scenario>,
    /// The user named it, so it must take their values.
    by_name: bool,
}

impl Variations {
    /// Follows from the flags alone, so that a script knows where to find the reports.
    pub(crate) fn makes_several_runs(&self) -> bool {
        self.scenarios.len() > 1
            || self.scenarios.iter().any(|name| name == ALL)
            || !self.matrix.is_empty()
            || self.repeat.is_some()
    }

    /// The scenarios, each once, keyed by the `-s` value that selects only it.
    fn choose(&self, target: &Target) -> Result<IndexMap<String, Chosen>, InputError> {
        let default = [DEFAULT_SCENARIO.to_owned()];
        self.check_skip(target)?;
        let mut chosen = IndexMap::new();
        for argument in if self.scenarios.is_empty() { &default } else { &self.scenarios[..] } {
            let by_name = argument != ALL;
            let names =
                if by_name { vec![argument.clone()] } else { catalog::scenario_names(target) };
            for name in names.into_iter().filter(|name| by_name || !self.skip.contains(name)) {
                let scenario = Rc::new(catalog::scenario(target, &name)?);
                if by_name || scenario.in_all || name == DEFAULT_SCENARIO {
                    chosen.entry(name).or_insert(Chosen { scenario, by_name }).by_name |= by_name;
                }
            }
        }
        if chosen.is_empty() {
            return Err(InputError::new("`--skip` leaves no scenario to run").hint("skip fewer"));
        }
        Ok(chosen)
    }

    fn check_skip(&self, target: &Target) -> Result<(), InputError> {
        if !self.skip.is_empty() && !self.scenarios.iter().any(|name| name == ALL) {
            return Err(
                InputError::new("`--skip` leaves a scenario out of `-s all`").hint("add `-s all`")
            );
        }
        let names = catalog::scenario_names(target);
        let unknown = self.skip.iter().find(|name| !names.contains(name));
        unknown.map_or(Ok(()), |name| Err(InputError::unknown("scenario", name, &names)))
    }

    /// Each process of a parallel run reads the target and the scenario again.
    fn refuse_pipes(&self, target: &str) -> Result<(), InputError> {
        let mut files = self.scenarios.iter().map(String::as_str).chain([target]).map(Path::new);
        match files.find(|file| command_line::is_pipe(file)) {
            Some(pipe) => {
                let message = format!("`--parallel` cannot read {} again", pipe.display());
                Err(InputError::new(message).hint("save it to a file first"))
            }
            None => Ok(()),
        }
    }
}

impl Batch {
    /// Makes a run from `base` for each scenario, setting and round.
    pub(crate) fn plan(
        base: &Request,
        target: &Rc<Target>,
        variations: &Variations,
        is_dry_run: bool,
    ) -> Result<Self, InputError> {
        let has_folders = variations.makes_several_runs();
        if has_folders && base.keep_running {
            return Err(InputError::new("`--keep-running` can keep only a single run")
                .hint("name one scenario, and leave --matrix and --repeat out"));
        }
        let Variations { matrix, repeat, parallel, .. } = variations;
        let scenarios = variations.choose(target)?;
        let rounds = repeat.map_or(1, usize::from);
        let sizes = matrix.iter().map(Axis::size).chain([scenarios.len(), rounds]);
        if sizes.fold(1, usize::saturating_mul) > RUN_LIMIT {
            return Err(InputError::new(format!(
                "that is more than the limit of {RUN_LIMIT} runs"
            )));
        }
        let settings = matrix::settings(matrix, target)?;
        let has_values = base.options.values.is_some();

        let (mut runs, mut script, mut names) = (Vec::new(), Vec::new(), RunNames::default());
        for (argument, Chosen { scenario, by_name }) in &scenarios {
            for setting in &settings {
                let mut request = Request { scenario: argument.clone(), ..base.clone() };
                request.options.set.extend(setting.set.clone());
                let set = setting.set.iter().map(|set| (set.name.clone(), set.text.clone()));
                request.about.setting = set.collect();
                request.about.command = command_line::without_values(target, &request);
                let mut words = setting.words.clone();
                if scenarios.len() > 1 || (words.is_empty() && repeat.is_none()) {
                    words.insert(0, scenario.name.clone());
                }
                // Each round starts from the target as the one before has it, so that they share one.
                let mut target = target.clone();
                for round in 1..=rounds {
                    let width = rounds.to_string().len();
                    let round_label = repeat.map(|_| format!("round-{round:0width$}"));
                    let name =
                        has_folders.then(|| names.next(&[&words, round_label.as_slice()].concat()));
                    let title = name.as_ref().map(|name| format!("run {name}"));
                    (request.about.name, request.about.round) = (name, repeat.map(|_| round));
                    let (run, lines) = request.clone().prepare(&target, scenario)?;
                    target = run.plan.target.clone();
                    if *by_name && has_values {
                        run.check_takes_values()?;
                    }
                    if is_dry_run {
                        let gap = (!script.is_empty()).then(String::new);
                        script.extend(gap.into_iter().chain(title).chain(lines));
                    }
                    runs.push(run);
                }
            }
        }
        if has_values && !runs.iter().any(|run| run.plan.takes_values()) {
            return Err(takes_no_values("each of these scenarios"));
        }
        PreparedRun::check_limits(&runs)?;
        let skipped =
            variations.skip.iter().filter(|name| !scenarios.contains_key(*name)).cloned().collect();
        let parallel = parallel.get().min(runs.len());
        if parallel > 1 {
            variations.refuse_pipes(&base.target)?;
        }
        Ok(Self { runs, has_folders, parallel, skipped, script })
    }

    pub(crate) fn first(&self) -> &PreparedRun {
        &self.runs[0]
    }

    /// The only run, or what the runs have in common.
    pub(crate) fn about(&self) -> About {
        let first = self.first().request.about.clone();
        let About { target, label, version, strict, known, within, .. } = first.clone();
        let common = About { target, label, version, strict, known, within, ..About::default() };
        if self.has_folders { common } else { first }
    }

    /// Adds `values` to the command that repeats each run, and makes the runs.
    pub(crate) async fn run(
        mut self,
        orchestrator: &Orchestrator,
        dir: Directory,
        values: &ValueArguments,
    ) -> Result<(Verdict, Option<KeptRun>), RunError> {
        let words = values.words(dir.path())?;
        for run in self.runs.iter_mut().filter(|run| run.plan.takes_values()) {
            run.request.about.command.extend(words.clone());
        }
        Ok(match self.has_folders {
            true => (super::run_all(orchestrator, dir.path(), &self).await, None),
            false => self.first().run(orchestrator, dir).await,
        })
    }
}
