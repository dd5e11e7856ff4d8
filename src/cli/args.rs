//! The command line. The comments here are its help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::gate::{KnownArgs, WithinArgs};
use super::output::OutputArgs;
use super::tools::Tool;
use crate::config::catalog::DEFAULT_SCENARIO;
use crate::config::layer::TimeFlags;
use crate::config::scalar::Time;
use crate::engine::Request;
use crate::plan::RunOptions;
use crate::plan::variables::Assignment;
use crate::search::command_line::DEFAULT_TARGET;
use crate::search::hunt::HuntOptions;
use crate::search::several::{Axis, Variations};
use crate::source::{InputError, is_typo};
use crate::values::Given;

const RECOVERY_HELP: &str = "How long the system may take to recover [default: the target's `recovery`, or its layers' timeout]";

const EXAMPLES: &str = "\
Examples:
  resverify                                verify the built-in cluster
  resverify doctor                         see what the other targets need
  resverify -t slurm CPUs=48 gpu:a100=5    inject your own values
  resverify -t kubernetes -s all           add updates, restarts and failover
  resverify hunt -t kubernetes --for 10m   try random faults until a value is lost
  resverify init my-system                 write a target for your own system";

const HUNT_TIME: Duration = Duration::from_secs(60);

/// Checks that the values a worker reports arrive, unchanged, at every layer of a scheduler's
/// control plane, and says where one was lost.
///
/// A layer is a place where a value must show, such as the scheduler's log. A cell is one resource
/// of one worker at one layer.
///
/// With no subcommand it is `resverify run`. Exit codes: 0 PASS, 1 FAIL or ERROR, 2 a bad
/// argument or file, 128+N interrupted by signal N.
#[derive(Parser)]
#[command(name = "resverify", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) run: RunArgs,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Start a system, inject values, and check every layer
    Run(Box<RunArgs>),
    /// Run random scenarios until a value is lost, and shrink that one
    #[command(mut_arg("timeout", |arg| arg.help(RECOVERY_HELP)))]
    Hunt(Box<HuntArgs>),
    /// Judge a stored run again, with nothing started
    Check(CheckArgs),
    /// Find the numbers that each layer cannot hold
    Sweep(Box<SweepArgs>),
    /// End what --keep-running left
    Stop {
        /// The run directory
        dir: PathBuf,
    },
    #[command(flatten)]
    Tool(Tool),
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// The values to inject [default: the target's]
    #[arg(value_name = "NAME=VALUE")]
    pub(super) values: Vec<String>,
    #[command(flatten)]
    pub(super) system: SystemArgs,
    /// A scenario of the target, a file, or `all`; may repeat
    #[arg(short, long, value_name = "NAME|PATH")]
    pub(super) scenario: Vec<String>,
    /// Leave this scenario out of `-s all`; may repeat
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// Run once with each value of a variable, and compare; may repeat
    ///
    /// Write a comma within a value as `\,`.
    #[arg(long, value_name = "VAR=A,B")]
    pub(super) matrix: Vec<Axis>,
    /// Make each run this many times
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) repeat: Option<NonZeroUsize>,
    /// Make this many of several runs at one time
    #[arg(short = 'j', long, value_name = "N", value_parser = count, default_value = "1")]
    parallel: NonZeroUsize,
    /// Read values from a file, or with `-` from standard input
    #[arg(long, value_name = "FILE")]
    pub(super) from: Option<PathBuf>,
    /// Join this many workers, each with values of its own
    #[arg(long, value_name = "N")]
    pub(super) workers: Option<usize>,
    /// Pass only with a proven value at every layer, and no unproven cell
    #[arg(long)]
    pub(super) strict: bool,
    #[command(flatten)]
    known: KnownArgs,
    #[command(flatten)]
    within: WithinArgs,
    /// Leave the components running, until `resverify stop DIR`
    #[arg(long)]
    pub(super) keep_running: bool,
    /// Run on the system that --keep-running left in DIR
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["target", "skip", "matrix", "repeat", "parallel", "keep_running", "dry_run"])]
    pub(super) attach: Option<PathBuf>,
    /// With --attach: first start this component again, with any new --set; may repeat
    #[arg(long, value_name = "COMPONENT", requires = "attach")]
    pub(super) restart: Vec<String>,
    /// Print the generated files, the steps and the first worker's commands, and start nothing
    #[arg(long, conflicts_with = "format")]
    pub(super) dry_run: bool,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

#[derive(Args)]
pub(super) struct SweepArgs {
    /// The resources to try [default: those of the target's values that are numbers]
    #[arg(value_name = "NAME")]
    pub(super) names: Vec<String>,
    #[command(flatten)]
    pub(super) system: SystemArgs,
    /// Try this many values at once, each through a worker of its own [default: 64, or 1 if a
    /// layer cannot tell workers apart]
    #[arg(long, value_name = "N")]
    pub(super) workers: Option<usize>,
    /// Try this many seeded numbers of each magnitude [default: 48, or fewer if there are few
    /// workers for each resource]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=1000))]
    pub(super) samples: Option<u16>,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

#[derive(Args)]
pub(super) struct HuntArgs {
    /// The values that trials vary [default: the target's]
    #[arg(value_name = "NAME=VALUE")]
    pub(super) values: Vec<String>,
    /// Start trials for this long [default: 1m, unless --trials is given]
    #[arg(long = "for", value_name = "TIME")]
    time: Option<Time>,
    /// Make at most this many trials
    #[arg(long, value_name = "N", value_parser = count)]
    trials: Option<NonZeroUsize>,
    /// The same seed gives the same trials [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Make this many runs at one time [default: two for each core, and more while those wait]
    #[arg(short = 'j', long, value_name = "N", value_parser = count)]
    parallel: Option<NonZeroUsize>,
    /// Use only these operations, beside inject
    ///
    /// They are inject, remove, leave, job, silence, restart, crash, pause, cut, stall, orphan,
    /// lag, and the target's own faults. Narrow one to a resource, component or link as in
    /// `crash:controller`.
    #[arg(long, value_name = "OP,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these operations out
    #[arg(long, value_name = "OP,...", value_delimiter = ',')]
    without: Vec<String>,
    /// Go on after a finding, and list each kind once
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    pub(super) known: KnownArgs,
    #[command(flatten)]
    pub(super) system: SystemArgs,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

/// Which system to start, where, and how long to wait for it.
#[derive(Args)]
pub(super) struct SystemArgs {
    /// A built-in target, or the file or folder of your own
    #[arg(short, long, value_name = "NAME|PATH", default_value = DEFAULT_TARGET)]
    #[arg(overrides_with = "target")]
    pub(super) target: String,
    /// Set a variable of the target; may repeat
    #[arg(long, value_name = "VAR=VALUE")]
    pub(super) set: Vec<Assignment>,
    /// The run directory, which is made if it is missing [default: the target's, or a new temporary one]
    #[arg(long, overrides_with = "dir")]
    pub(super) dir: Option<PathBuf>,
    /// How long a value may take to show [default: 15s]
    #[arg(long, value_name = "TIME", overrides_with = "timeout")]
    timeout: Option<Time>,
    /// How long a right value must last [default: 250ms]
    #[arg(long, value_name = "TIME", overrides_with = "settle")]
    settle: Option<Time>,
    /// How long after the injection a wrong value is forgiven [default: 1s]
    #[arg(long, value_name = "TIME", overrides_with = "grace")]
    grace: Option<Time>,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    /// A run directory, a history.jsonl or a verdict.json; or those of several hunts, to merge them
    #[arg(value_name = "DIR|FILE", required_unless_present = "records")]
    #[arg(conflicts_with_all = ["records", "target"])]
    pub(super) paths: Vec<PathBuf>,
    /// Judge records by the rules of a target; `-` is standard input
    ///
    /// A record is a line of fields joined by the byte 0x1F: the name, the injected value,
    /// `accepted` or the rejection, and for each layer `1` (anything else for unreachable) and
    /// the observed value.
    #[arg(long, value_name = "FILE", requires = "target")]
    pub(super) records: Option<PathBuf>,
    /// The target whose layers and rules the records have
    #[arg(short, long, value_name = "NAME|PATH")]
    pub(super) target: Option<String>,
    /// Pass only with a proven value at every layer, and no unproven cell
    #[arg(long)]
    pub(super) strict: bool,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it must be a whole number above zero")
}

impl RunArgs {
    /// What all runs of the command have in common.
    pub(super) fn request(&self, values: Option<Given>) -> Result<Request, InputError> {
        let mut request = Request { keep_running: self.keep_running, ..self.system.request() };
        (request.options.values, request.options.workers) = (values, self.workers);
        (request.about.strict, request.about.within) = (self.strict, self.within.limits());
        self.known.add_to(&mut request)?;
        Ok(request)
    }

    pub(super) fn variations(&self) -> Variations {
        Variations {
            scenarios: self.scenario.clone(),
            skip: self.skip.clone(),
            matrix: self.matrix.clone(),
            repeat: self.repeat,
            parallel: self.parallel,
        }
    }

    /// Refuses a first word that has no `=` and looks like a subcommand.
    pub(super) fn check_for_subcommand(&self) -> Result<(), InputError> {
        let Some(word) = self.values.first().filter(|word| !word.contains('=')) else {
            return Ok(());
        };
        let cli = Cli::command();
        let mut names = cli.get_subcommands().map(clap::Command::get_name);
        let Some(name) = names.find(|name| is_typo(word, name)) else {
            return Ok(());
        };
        let error = InputError::new(format!("`{word}` is not NAME=VALUE"));
        Err(error.hint(format!("a subcommand comes first, as in `resverify {name} ...`")))
    }
}

impl HuntArgs {
    pub(super) fn options(&self) -> HuntOptions {
        let usual_time = self.trials.is_none().then_some(HUNT_TIME);
        HuntOptions {
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
            time: self.time.map(|time| time.0).or(usual_time),
            trials: self.trials.map(|count| count.get() as u64),
            parallel: self.parallel,
            only: self.only.clone(),
            without: self.without.clone(),
            keep_going: self.keep_going,
        }
    }
}

impl SystemArgs {
    /// A run of the default scenario, with the target's values.
    pub(super) fn request(&self) -> Request {
        let times = TimeFlags { settle: self.settle, grace: self.grace, timeout: self.timeout };
        Request {
            target: self.target.clone(),
            scenario: DEFAULT_SCENARIO.into(),
            options: RunOptions { set: self.set.clone(), times, ..RunOptions::default() },
            ..Request::default()
        }
    }
}
