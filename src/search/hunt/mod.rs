//! Finds losses by itself: runs random scenarios, and shrinks those that fail.
//!
//! | module | job |
//! |---|---|
//! | `operation`, `capabilities`, `calibrate` | what can be tried on this target |
//! | `schedule`, `generate`, `trial` | from a seed to a valid scenario |
//! | `runner`, `search`, `attempt`, `tally` | running trials side by side, and counting them |
//! | `queue`, `investigate`, `lasting`, `shrink`, `edits`, `races`, `hand_over` | from a failed trial to a finding |

mod attempt;
mod calibrate;
mod capabilities;
mod edits;
mod generate;
mod hand_over;
mod investigate;
mod lasting;
mod operation;
mod prepare;
mod queue;
mod races;
mod runner;
mod schedule;
mod search;
mod shrink;
mod tally;
#[cfg(test)]
mod tests;
mod trial;

use std::cell::RefCell;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use self::calibrate::{Calibration, PLAIN};
use self::capabilities::Capabilities;
use self::investigate::{Cause, Suspect};
pub(crate) use self::prepare::PreparedHunt;
use self::queue::Queue;
use self::runner::{Parallelism, Runner, SCENARIO, Stopped};
use self::search::{Search, quick_patience, slowest_arrival};
use self::tally::{Tally, UNJUDGED};
use crate::config::scalar::Time;
use crate::deploy::EventSink;
use crate::deploy::directory::private_folder;
use crate::engine::RecoveryTask;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::recorder::Recorder;
use crate::process::children::allow_open_files;
use crate::report::{self, HISTORY, stored};
use crate::secrets::Secrets;
use crate::verdict::Verdict;
use crate::verdict::event::{Event, LayerRules, RunError};
use crate::verdict::hunt::Hunt;

/// What the command line says about a hunt.
pub(crate) struct HuntOptions {
    pub(crate) seed: u64,
    /// The search ends with the first of these two limits.
    pub(crate) time: Option<Duration>,
    pub(crate) trials: Option<u64>,
    pub(crate) parallel: Option<NonZeroUsize>,
    pub(crate) only: Vec<String>,
    pub(crate) without: Vec<String>,
    pub(crate) keep_going: bool,
}

/// A hunt that is under way.
struct Hunter<'a> {
    options: &'a HuntOptions,
    capabilities: Capabilities,
    layers: &'a [LayerRules],
    /// How long a value may take before it counts as lost.
    recovery: Duration,
    /// How long a run with no fault takes.
    plain_time: Duration,
    dir: &'a Path,
    runner: Runner<'a>,
    tally: &'a Tally<'a>,
    state: Search,
    causes: RefCell<Vec<Cause>>,
    suspects: RefCell<Queue<Suspect>>,
    shrinking: tokio::sync::Mutex<()>,
}

impl Hunter<'_> {
    fn tell(&self, line: &str) {
        self.runner.orchestrator.progress.tell(line);
    }
}

impl PreparedHunt {
    /// Leaves the hunt's history, its reports and a folder for each finding in `dir`.
    pub(crate) async fn run(&self, orchestrator: &Orchestrator, dir: &Path) -> Verdict {
        let plan = &self.plain.plan;
        self.plain.remove_results(dir);
        remove_kept_runs(dir);
        let secrets = Secrets::of(&plan.secrets());
        let recorder =
            match Recorder::start(orchestrator, dir, self.about(), &plan.layers, &secrets) {
                Ok(recorder) => recorder,
                Err(verdict) => return *verdict,
            };
        let (seed, recovery_us) = (self.options.seed, Time(self.recovery).micros());
        let tally = Tally::new(&recorder, Hunt { seed, recovery_us, ..Hunt::default() });
        tally.record();
        orchestrator.progress.tell(&format!("seed {seed}"));

        let done = self.hunt(orchestrator, dir, &recorder, &tally).await;
        tally.record();
        match (done, orchestrator.interrupts.first()) {
            (_, Some(signal)) => recorder.record(Event::Interrupted { signal }),
            (Err(Stopped::Erred(error)), None) => recorder.record(Event::Erred(error)),
            _ => {}
        }
        let verdict =
            recorder.finish_with(|folder| stored::judge(&dir.join(folder).join(HISTORY)).ok());
        let verdict = report::write_all(dir, verdict);
        orchestrator.set_recovery(&RecoveryTask::Done);
        verdict
    }

    async fn hunt(
        &self,
        orchestrator: &Orchestrator,
        dir: &Path,
        recorder: &Recorder,
        tally: &Tally<'_>,
    ) -> Result<(), Stopped> {
        let trials =
            private_folder("trials-", dir).map_err(|it| RunError::cannot_write(dir, &it))?;
        orchestrator.set_recovery(&RecoveryTask::Remove(trials.path().into()));
        let (capabilities, layers) = (&self.capabilities, &self.plain.plan.layers[..]);
        let system = (&*capabilities.target, &self.request);
        let runner = Runner::new(orchestrator, system, trials.path(), Parallelism::exactly(1));

        orchestrator.progress.set_status("trying the system with no fault".into());
        let calibration = Calibration {
            capabilities,
            layers,
            patience: self.recovery,
            leads: RefCell::default(),
        };
        let plain = calibration.plain_run(&runner, dir).await?;
        let mut parallelism = self.parallelism(&plain);
        if parallelism.total > 1
            && let Some(why) = calibration.conflict(&runner, dir).await?
        {
            recorder.note(format!(
                "trials run one at a time, since two runs side by side failed: {why}"
            ));
            parallelism = Parallelism::exactly(1);
        }
        allow_open_files(1024 + 2 * parallelism.total as u64);
        let runner = runner.with(parallelism);
        let patience = quick_patience(2 * slowest_arrival(&plain), self.recovery);
        let calibration = Calibration { patience, leads: RefCell::default(), ..calibration };
        let capabilities = calibration.narrow(&runner).await?;
        tally.list(&capabilities, &plain);

        let hunter = Hunter {
            options: &self.options,
            capabilities,
            layers,
            recovery: self.recovery,
            plain_time: Duration::from_micros(plain.findings.duration_us),
            dir,
            runner,
            tally,
            state: Search::new(&plain, calibration.leads.take()),
            causes: RefCell::default(),
            suspects: RefCell::new(Queue::new()),
            shrinking: Default::default(),
        };
        hunter.search().await
    }

    fn parallelism(&self, plain: &Verdict) -> Parallelism {
        match self.options.parallel {
            Some(count) => Parallelism::exactly(count.get()),
            None if !self.capabilities.starts_everything() => Parallelism::exactly(1),
            None => {
                // A run waits for about half of its time.
                let busy = 2 * std::thread::available_parallelism().map_or(1, usize::from).min(8);
                let usual = Duration::from_micros(plain.findings.duration_us);
                Parallelism { busy, busy_time: 3 * usual, total: 3 * busy }
            }
        }
    }
}

/// Removes the runs that an earlier hunt kept in `dir`, and nothing else.
fn remove_kept_runs(dir: &Path) {
    let groups = ["findings", UNJUDGED].map(|name| dir.join(name));
    let numbered = groups.iter().flat_map(|group| group.read_dir().into_iter().flatten().flatten());
    let numbered = numbered.filter(|it| it.file_name().to_string_lossy().parse::<usize>().is_ok());
    for run in numbered.map(|entry| entry.path()).chain([dir.join(PLAIN)]) {
        if run.join(SCENARIO).is_file() {
            let _ = fs::remove_dir_all(run);
        }
    }
    groups.iter().for_each(|group| drop(fs::remove_dir(group)));
}
