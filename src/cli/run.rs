//! `resverify run`, `resverify hunt` and `resverify sweep`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::USAGE;
use super::args::{HuntArgs, RunArgs, SweepArgs};
use super::output::{OutputArgs, complain, show_lines};
use crate::config::catalog;
use crate::config::target::Network;
use crate::deploy::directory::Directory;
use crate::engine::attach::{self, AttachRequest};
use crate::engine::orchestrator::{Finished, Orchestrator, orchestrate};
use crate::engine::{KeptRun, PreparedRun, Request, error_verdict};
use crate::plan::variables::Assignment;
use crate::report::terminal::style::Style;
use crate::search::command_line::{ValueArguments, typed_arguments};
use crate::search::hunt::PreparedHunt;
use crate::search::several::Batch;
use crate::search::sweep::Sweep;
use crate::source::InputError;
use crate::values::{Collected, Collector, ValuesFile};
use crate::verdict::Verdict;
use crate::verdict::event::{About, RunError};
use crate::verdict::lines::shell_words;

pub(super) fn run(args: &RunArgs) -> Result<u8, InputError> {
    if let Some(dir) = &args.attach {
        return attach(args, dir);
    }
    let target = Rc::new(catalog::target(&args.system.target)?);
    let file = args.from.as_deref().map(ValuesFile::read).transpose()?;
    let Collected { given, remarks, set } =
        Collector::new(&target).given(file.as_ref(), &args.values)?;
    crate::stdio::tell(&remarks);
    let values = ValueArguments::new(args.from.as_deref(), &args.values, given.as_ref());
    let mut request = args.request(given)?;
    request.options.set.splice(..0, set.into_iter().map(|(name, text)| Assignment { name, text }));
    let batch = Batch::plan(&request, &target, &args.variations(), args.dry_run)?;
    PreparedRun::warn_of_misspellings(
        &batch.runs,
        &args.output.progress(target.label().as_deref()),
    );
    if args.dry_run {
        return Ok(show_lines(&batch.script));
    }
    let command = Supervised::new(batch.first(), batch.about(), &args.system.dir, &args.output)?;
    Ok(command.run(async |orchestrator, dir| batch.run(orchestrator, dir, &values).await))
}

fn attach(args: &RunArgs, dir: &Path) -> Result<u8, InputError> {
    args.output.refuse_known_format()?;
    if args.variations().makes_several_runs() {
        let error = InputError::new("`--attach` makes a single run");
        return Err(error.hint("name one scenario, and attach again for the next"));
    }
    let Request { scenario, options, mut about, .. } = args.request(None)?;
    about.command = ["resverify".into()].into_iter().chain(typed_arguments()).collect();
    let request = AttachRequest {
        cwd: std::env::current_dir().unwrap_or_default(),
        scenario: args.scenario.first().cloned().unwrap_or(scenario),
        values_file: args.from.as_deref().map(ValuesFile::read).transpose()?,
        pairs: args.values.clone(),
        options,
        restart: args.restart.clone(),
        dir: args.system.dir.clone(),
        about,
        style: Style::of(std::io::stderr(), None),
        verbosity: args.output.verbosity(),
    };
    Ok(match attach::attach(dir, &request) {
        Ok(verdict) => args.output.conclude(&verdict),
        Err(refusal) => {
            complain(refusal);
            USAGE
        }
    })
}

pub(super) fn hunt(args: &HuntArgs) -> Result<u8, InputError> {
    let mut request = args.system.request();
    args.known.add_to(&mut request)?;
    let hunt = PreparedHunt::new(request, &args.values, args.options())?;
    let progress = args.output.progress(hunt.about().label.as_deref());
    PreparedRun::warn_of_misspellings(std::slice::from_ref(&hunt.plain), &progress);
    let command = Supervised::new(&hunt.plain, hunt.about(), &args.system.dir, &args.output)?;
    Ok(command.run(async |orchestrator, dir| Ok((hunt.run(orchestrator, dir.path()).await, None))))
}

pub(super) fn sweep(args: &SweepArgs) -> Result<u8, InputError> {
    let sweep = Sweep::plan(args.system.request(), &args.names, args.workers, args.samples)?;
    let about = sweep.run.request.about.clone();
    let command = Supervised::new(&sweep.run, about, &args.system.dir, &args.output)?;
    Ok(command.run(async |orchestrator, dir| Ok((sweep.run(orchestrator, dir).await, None))))
}

/// A command that starts a system, and so needs an orchestrator and a run directory.
struct Supervised<'a> {
    network: Network,
    about: About,
    dir: Option<PathBuf>,
    output: &'a OutputArgs,
}

impl<'a> Supervised<'a> {
    fn new(
        first: &PreparedRun,
        about: About,
        dir: &Option<PathBuf>,
        output: &'a OutputArgs,
    ) -> Result<Self, InputError> {
        output.refuse_known_format()?;
        let dir = dir.clone().or(first.default_dir()?);
        Ok(Self { network: first.plan.target.network, about, dir, output })
    }

    /// Does `work`, prints its verdict, and gives the exit code.
    fn run(
        self,
        work: impl AsyncFnOnce(&Orchestrator, Directory) -> Result<(Verdict, Option<KeptRun>), RunError>,
    ) -> u8 {
        let Self { network, about, dir, output } = self;
        let fail = |error| output.conclude(&error_verdict(&about, error));
        let progress = output.progress(about.label.as_deref());
        let code = orchestrate(network, progress, async |orchestrator| {
            let done = async { work(orchestrator, Directory::claim(dir.as_deref())?).await };
            let (verdict, kept) = match done.await {
                Ok(done) => done,
                Err(error) => return Finished { code: fail(error), kept: None },
            };
            if kept.is_some() {
                let stop = shell_words(&["resverify", "stop", &verdict.findings.about.dir]);
                let line = format!("the components are still running; end them with: {stop}");
                orchestrator.progress.say(&line);
            }
            Finished { code: output.conclude(&verdict), kept }
        });
        code.unwrap_or_else(fail)
    }
}
