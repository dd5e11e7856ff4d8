//! Brings a target's system up in the run directory, and takes it down again.

mod bring_up;
pub(crate) mod cleanup;
mod cleanup_dir;
pub(crate) mod directory;
mod event_sink;
mod gap_notes;
pub(crate) mod instance;
pub(crate) mod keys;
mod launch;
mod links;
mod log_space;
mod ports;
mod ready;
pub(crate) mod registry;
mod resources;
mod shared_address;
mod take_over;
mod versions;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::RwLock;

use self::cleanup::Cleanup;
pub(crate) use self::event_sink::EventSink;
use self::gap_notes::GapNotes;
use self::launch::Launches;
use self::links::Links;
use self::log_space::Loss;
pub(crate) use self::ready::Readiness;
pub(crate) use self::resources::RunResources;
use crate::action::command::{Environment, Launcher, write_file};
use crate::action::console::SharedConsole;
use crate::action::{Executor, PreparedAction, Recipient};
use crate::clock;
use crate::config::action::Action;
use crate::config::file::File;
use crate::config::scenario::Settings;
use crate::config::target::Target;
use crate::deploy::instance::Instance;
use crate::deploy::registry::InstanceRegistry;
use crate::follow::{Log, LogSource, Relays, Wakeups};
use crate::plan::Plan;
use crate::plan::call::{Program, pairs};
use crate::process::children::Children;
use crate::process::identity::Identity;
use crate::secrets::Secrets;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::{Event, RunError};
use crate::verdict::names::Names;

/// How long a component with a `stop` signal may take to end when the run does.
const STOP_TIME: Duration = Duration::from_secs(5);

/// The running system: its generated files, its instances, and the means to act on them.
pub(crate) struct Deployment {
    plan: Rc<Plan>,
    pub(crate) executor: Executor,
    pub(crate) registry: Rc<InstanceRegistry>,
    pub(crate) links: Links,
    /// Each probe of several actions holds it for reading, until its last action is over.
    pub(crate) probes: Arc<RwLock<()>>,
    /// `None` if the target has none.
    cleanup: Option<RefCell<Cleanup>>,
    loss: Loss,
    events: Rc<dyn EventSink>,
    wakeups: Wakeups,
    /// It grows by what the set-up actions find.
    scope: RefCell<Scope>,
    launches: RefCell<Launches>,
    /// Called for each new instance, before any of its log is read.
    on_launch: Box<OnLaunch>,
}

pub(crate) type OnLaunch = dyn Fn(&Rc<Instance>);

impl Deployment {
    /// Generates the tree, and starts the terminals so that they load beside all else.
    pub(crate) fn new(
        plan: Rc<Plan>,
        resources: RunResources,
        (children, wakeups): (Children, Wakeups),
        events: Rc<dyn EventSink>,
        on_launch: Box<OnLaunch>,
    ) -> Result<Self, RunError> {
        let (target, scope) = (plan.target.clone(), resources.scope);
        write_files(&resources.dir, &target.files, &scope)?;
        let launcher = Launcher {
            children,
            dir: resources.dir,
            environment: environment(&target, &scope)?,
            relays: Relays::default(),
            secrets: resources.secrets,
            reply_budget: Default::default(),
        };
        let cleanup = Cleanup::new(&target, &scope, &launcher)?.map(RefCell::new);
        let executor = executor(&target, &scope, launcher)?;
        let mut launches = Launches::default();
        launches.ports = resources.ports;

        Ok(Self {
            plan,
            executor,
            probes: Arc::default(),
            registry: Rc::default(),
            links: resources.links,
            cleanup,
            loss: Loss::default(),
            events,
            wakeups,
            scope: RefCell::new(scope),
            launches: RefCell::new(launches),
            on_launch,
        })
    }

    pub(crate) fn target(&self) -> &Target {
        &self.plan.target
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.launcher().dir
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.executor.launcher
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.launcher().secrets
    }

    /// Takes note of every child that has ended by now.
    pub(crate) fn reap(&self) {
        self.launcher().children.reap();
    }

    /// Prepares `action` for the component that it names, or for the process of `worker`. `None`
    /// if its `when` is false.
    pub(crate) fn prepare(
        &self,
        action: &Action,
        scope: &Scope,
        worker: Option<&Text>,
    ) -> Result<Option<PreparedAction>, RunError> {
        let find = |name| {
            self.find(name, worker).map_err(|error| match &self.target().worker.on {
                Some(_) if action.on.is_none() && self.registry.matching(name).len() > 1 => {
                    error.during("the action has no `on`, so it follows `on` in `[worker]`").with_detail([
                        "that name is not changed by an `as`: stop one instance first, or give the action its own `on`".into(),
                    ])
                }
                _ => error,
            })
        };
        let instance = self.target().addressee(action, None).map(find);
        let recipient = instance.transpose()?.map(|instance| instance as Rc<dyn Recipient>);
        PreparedAction::new(action, recipient, scope)
    }

    /// The one instance that `name` stands for, which may be the process of `worker`.
    pub(crate) fn find(&self, name: &str, worker: Option<&Text>) -> Result<Rc<Instance>, RunError> {
        match worker.filter(|_| self.target().is_worker(name)) {
            Some(worker) => (self.registry.of_worker(worker))
                .ok_or_else(|| RunError::new(format!("{worker} has no process yet"))),
            None => self.registry.find(name),
        }
    }

    /// A log for a file that is no instance's. It is read only when someone asks.
    pub(crate) fn follow_file(&self, path: PathBuf) -> Log {
        let log = Log::new(vec![LogSource::File(path)], Relays::default(), self.secrets().clone());
        let gap_notes = log.attach(GapNotes::new(self.events.clone()));
        self.launches.borrow_mut().gap_notes.push(gap_notes);
        log
    }

    /// Reads every log up to now.
    pub(crate) async fn read_logs(&self) {
        for instance in self.registry.all() {
            instance.log.catch_up().await;
        }
    }

    /// Ends the programs of the target's `terminals`.
    pub(crate) async fn close_terminals(&self) {
        for console in self.executor.consoles.values() {
            console.close().await;
        }
    }

    pub(crate) fn cleanup(&self) -> Option<Cleanup> {
        self.cleanup.as_ref().map(|cleanup| cleanup.borrow().clone())
    }

    pub(crate) fn scope(&self) -> Scope {
        self.scope.borrow().clone()
    }

    /// The line that separates an earlier run's lines in a log from this run's.
    pub(crate) fn separator(&self) -> String {
        format!("resverify: run {} starts here", self.plan.scope.get("run").unwrap_or_default())
    }

    /// Starts a new instance of a component that has a command.
    pub(crate) fn start(&self, component: &str, settings: Settings) -> Result<Readiness, RunError> {
        let readiness = self.launch(component, settings)?;
        self.watch(readiness.instance.clone());
        Ok(readiness)
    }

    pub(crate) fn settings_of(&self, instance: &Instance) -> Settings {
        self.launches.borrow().settings.get(&instance.name).cloned().unwrap_or_default()
    }

    /// Records every death that has happened by now. Later ones are no part of the run.
    pub(crate) async fn stop_watching(&self) {
        self.reap();
        for instance in self.registry.all().iter().filter(|instance| instance.processes.is_dead()) {
            // Its log is read to the end first.
            let _ = clock::timeout(STOP_TIME, instance.ended()).await;
        }
        for instance in
            self.registry.all().iter().filter(|instance| instance.processes.is_unknown())
        {
            self.events.note(format!(
                "no process of the run fits `adopt` of {}, so whether it lived is not known",
                instance.name
            ));
        }
        if let Err(error) = self.check_ports(&[]) {
            self.events.record(Event::Erred(error));
        }
        self.launches.borrow_mut().watchers.drain(..).for_each(|watcher| watcher.abort());
        // They drop their inotify watches now. One that is left makes our exit take 10 ms longer.
        tokio::task::yield_now().await;
    }

    fn check_ports(&self, likely: &[Identity]) -> Result<(), RunError> {
        // What listens for a component that the run did not start is no descendant.
        let mut components = self.plan.target.components.values();
        if components.len() == 0
            || components.any(|spec| spec.run.is_none() && spec.adopt.is_none())
        {
            return Ok(());
        }
        self.launches.borrow().ports.iter().try_for_each(|port| port.check(likely))
    }

    /// Sends their `stop` signal to the components that have one, last started first.
    pub(crate) async fn send_stop_signals(&self) {
        for instance in self.registry.all().iter().rev() {
            let spec = self.plan.target.components.get(&*instance.component);
            if spec
                .and_then(|spec| spec.stop)
                .is_some_and(|signal| instance.signal(signal.0).is_ok())
            {
                // A process that is paused would never act on the signal, or on its parent's.
                instance.resume();
                let _ = clock::timeout(STOP_TIME, instance.processes.died()).await;
            }
        }
    }
}

fn environment(target: &Target, scope: &Scope) -> Result<Environment, RunError> {
    Ok(Environment { set: pairs(&target.env, scope)?, unset: Names(target.unset.clone()) })
}

/// Starts the target's `terminals`.
fn executor(target: &Target, scope: &Scope, launcher: Launcher) -> Result<Executor, RunError> {
    let (launcher, mut consoles) = (Rc::new(launcher), HashMap::new());
    for (name, argv) in &target.terminals {
        let program = Program::new(argv, &Default::default(), scope)?;
        consoles.insert(name.clone(), SharedConsole::start(launcher.clone(), program));
    }
    Ok(Executor { launcher, consoles })
}

fn write_files<'a>(
    dir: &Path,
    files: impl IntoIterator<Item = (&'a String, &'a File)>,
    scope: &Scope,
) -> Result<(), RunError> {
    files
        .into_iter()
        .try_for_each(|(name, file)| write_texts(dir, &[(name.clone(), file.render(scope)?)]))
}

fn write_texts(dir: &Path, files: &[(String, String)]) -> Result<(), RunError> {
    files.iter().try_for_each(|(name, text)| {
        let path = dir.join(name);
        write_file(&path, text).map_err(|error| RunError::cannot_write(&path, &error))
    })
}
