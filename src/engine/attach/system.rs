//! A system that is kept running, and one run on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::AttachRequest;
use super::plan::Attachment;
use crate::clock::Ticker;
use crate::config::target::Target;
use crate::deploy::EventSink;
use crate::deploy::directory::Directory;
use crate::engine::orchestrator::Orchestrator;
use crate::engine::testbed::Testbed;
use crate::engine::{PreparedRun, Request, ScenarioRun, error_verdict};
use crate::plan::Plan;
use crate::source::InputError;
use crate::verdict::event::{Event, RunError};
use crate::verdict::{Text, Verdict};

/// The folder of the run directory that has a numbered one for each attached run.
const ATTACHED: &str = "attached";

pub(in crate::engine) struct KeptSystem {
    /// That of the latest run.
    pub(in crate::engine) testbed: Testbed,
    /// That of the run that started the system, with every `--set` since.
    pub(super) request: Request,
    pub(super) target: Rc<Target>,
    /// What the paths in `request` and `target` are relative to.
    pub(super) cwd: PathBuf,
    pub(super) earlier: EarlierRuns,
}

/// What the runs so far may have left in the system.
#[derive(Default)]
pub(super) struct EarlierRuns {
    pub(super) count: usize,
    /// No run has varied its values more often than this.
    pub(super) rounds: usize,
    /// By resource.
    values: IndexMap<Text, IndexSet<Text>>,
}

impl EarlierRuns {
    pub(super) fn has_any_of(&self, plan: &Plan) -> bool {
        let mut values = plan.all_steps().flat_map(|step| &step.changes).flat_map(|it| &it.values);
        values.any(|(resource, value)| {
            self.values
                .get(resource)
                .zip(value.as_ref())
                .is_some_and(|(sent, it)| sent.contains(it))
        })
    }

    fn add(&mut self, plan: &Plan) {
        self.count += 1;
        for step in plan.all_steps().filter(|step| !step.changes.is_empty()) {
            self.rounds += step.changes.len();
            for (resource, value) in step.changes.iter().flat_map(|change| &change.values) {
                self.values.entry(resource.clone()).or_default().extend(value.clone());
            }
        }
    }
}

impl KeptSystem {
    pub(in crate::engine) fn new(run: &PreparedRun, testbed: Testbed) -> Self {
        let mut earlier = EarlierRuns::default();
        earlier.add(&run.plan);
        let cwd = std::env::current_dir().unwrap_or_default();
        Self { testbed, request: run.request.clone(), target: run.target.clone(), cwd, earlier }
    }

    pub(super) fn label(&self) -> Option<String> {
        self.target.label()
    }

    /// Whatever becomes of the run, the system is left as it found it, but for `--restart`.
    pub(super) async fn run(
        &mut self,
        orchestrator: &Orchestrator,
        request: AttachRequest,
    ) -> Result<Verdict, InputError> {
        let _ = std::env::set_current_dir(&self.cwd);
        let own_dir = request.dir.as_ref().map(|dir| request.cwd.join(dir));
        let attachment = self.plan(request, &orchestrator.progress)?;
        let run = &attachment.run;
        let failed = |error| Ok(error_verdict(&run.request.about, error));
        let ticker =
            Ticker::start().map_err(|it| RunError::new(format!("cannot start the run: {it}")));
        let dir = own_dir.unwrap_or_else(|| next_folder(self.testbed.deployment.dir()));
        let (_ticker, dir) = match ticker.and_then(|it| Ok((it, Directory::claim(Some(&dir))?))) {
            Ok(both) => both,
            Err(error) => return failed(error),
        };
        Ok(self.run_in(orchestrator, &attachment, dir.path()).await)
    }

    async fn run_in(
        &mut self,
        orchestrator: &Orchestrator,
        attachment: &Attachment,
        dir: &Path,
    ) -> Verdict {
        let Attachment { run, restart, shared_layers } = attachment;
        let secrets = self.testbed.deployment.secrets().clone();
        let recorder = match run.begin(orchestrator, dir, &secrets) {
            Ok(recorder) => recorder,
            Err(verdict) => return *verdict,
        };
        if !shared_layers.is_empty() {
            let own =
                self.earlier.values.iter().filter(|(name, _)| run.plan.resources.contains(*name));
            let values = own.map(|(name, values)| (name.clone(), values.iter().cloned().collect()));
            recorder.record(Event::SentEarlier {
                layers: shared_layers.clone(),
                values: values.collect(),
            });
        }
        let handed_over = run
            .check_programs()
            .and_then(|()| self.testbed.hand_over(&run.plan, dir, recorder.clone()));
        let earlier = match handed_over {
            Ok(testbed) => std::mem::replace(&mut self.testbed, testbed),
            Err(error) => {
                recorder.record(Event::Erred(error));
                return run.write_reports(dir, recorder.finish(), &secrets);
            }
        };
        self.request.options.set.clone_from(&run.request.options.set);
        self.earlier.add(&run.plan);

        // No interrupt cuts this short, or a component could be left down.
        let taken_over = self.testbed.take_over(&earlier, restart).await;
        drop(earlier);
        let before = self.testbed.live_instances();
        let steps = async |it: &ScenarioRun<'_>| it.take_all(&run.plan.steps).await;
        ScenarioRun::new(&self.testbed, &recorder, true)
            .take_all_on(orchestrator, std::future::ready(taken_over), steps)
            .await;
        let verdict = run.write_reports(dir, recorder.finish(), &secrets);
        if let Err(error) = self.testbed.restore(&before, &verdict.findings).await {
            let why = secrets.redact(&error.message);
            orchestrator
                .progress
                .say(&format!("warning: the system is not as this run found it: {why}"));
        }
        verdict
    }
}

/// One with a higher number than any that is there.
fn next_folder(dir: &Path) -> PathBuf {
    let entries = fs::read_dir(dir.join(ATTACHED)).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    dir.join(ATTACHED).join((u64::from(numbers.max().unwrap_or_default()) + 1).to_string())
}
