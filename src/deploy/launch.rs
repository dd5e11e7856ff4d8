//! Starts an instance of a component, watches it, and stops it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal};
use tokio::sync::watch;

use super::directory::{LOGS, append_separator, log_source};
use super::gap_notes::GapNotes;
use super::ports::Port;
use super::ready::Readiness;
use super::versions::KnownVersion;
use super::{Deployment, write_texts};
use crate::action::http::Endpoint;
use crate::action::reply::cannot;
use crate::clock;
use crate::config::component::Component;
use crate::config::scenario::Settings;
use crate::config::worker::WORKER;
use crate::deploy::instance::{Instance, Processes, built};
use crate::follow::{Log, LogSource};
use crate::plan::call::{Pairs, Program, pairs};
use crate::process::children::Child;
use crate::process::identity::Identity;
use crate::template::TextTemplate;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::event::{Event, RunError};

/// How long an instance that is replaced gets to end before it is killed.
pub(super) const END_TIME: Duration = Duration::from_secs(15);

/// What a deployment remembers of its starts.
#[derive(Default)]
pub(super) struct Launches {
    /// By instance.
    pub(super) settings: HashMap<Text, Settings>,
    /// By component and worker: its files as they were last generated.
    generated: HashMap<(Text, Option<Text>), Pairs>,
    /// By component.
    pub(super) versions: HashMap<Text, KnownVersion>,
    /// Of all instances so far.
    logs: Vec<LogSource>,
    pub(super) ports: Vec<Port>,
    /// Empty once the exits are no longer recorded.
    pub(super) watchers: Vec<tokio::task::AbortHandle>,
    pub(super) gap_notes: Vec<Rc<RefCell<GapNotes>>>,
}

impl Deployment {
    /// Makes a new instance, and starts its command if it has one. [`Deployment::watch`] and
    /// [`Deployment::await_ready`] follow.
    pub(super) fn launch(
        &self,
        component: &str,
        settings: Settings,
    ) -> Result<Readiness, RunError> {
        let spec = self.plan.target.components.get(component);
        let ports = self.reserve_ports(spec.map_or(&[], |spec| &spec.ports))?;
        let scope =
            self.scope().with_ports(ports.iter().map(|(name, port)| (name.as_str(), *port)));
        self.launch_in(&scope, (component, None), settings)
    }

    /// Starts the worker's own process. `scope` has that worker's variables.
    pub(crate) fn start_worker(
        &self,
        worker: &Text,
        scope: &Scope,
        settings: Settings,
    ) -> Result<Readiness, RunError> {
        let readiness = self.launch_in(scope, (WORKER, Some(worker)), settings)?;
        self.watch(readiness.instance.clone());
        Ok(readiness)
    }

    /// A free port for each of `names`, which stays reserved as long as the deployment lasts.
    pub(crate) fn reserve_ports(&self, names: &[String]) -> Result<Vec<(String, u16)>, RunError> {
        let reserve = |name: &String| {
            let port = Port::reserve()?;
            let number = port.number;
            self.launches.borrow_mut().ports.push(port);
            Ok((name.clone(), number))
        };
        names.iter().map(reserve).collect()
    }

    fn launch_in(
        &self,
        scope: &Scope,
        (component, worker): (&str, Option<&Text>),
        settings: Settings,
    ) -> Result<Readiness, RunError> {
        let spec = self.plan.target.spec(component);
        let spec = spec.ok_or_else(|| RunError::new("there is no such component"))?;
        let name = self.registry.new_name(worker.map_or(component, |worker| worker));
        let scope = self.plan.scope_with(scope, &settings)?.with("instance", &name);
        // A step may have set a secret variable.
        self.secrets().add(&self.plan.target.secrets(&scope));
        self.generate(component, worker, &scope)?;

        let dir = self.dir();
        let output = dir.join(LOGS).join(format!("{name}.log"));
        let mut sources =
            Vec::from_iter(spec.run.is_some().then(|| LogSource::File(output.clone())));
        for pattern in &spec.logs {
            sources.push(log_source(dir, &pattern.render(&scope)?));
        }
        let log = self.open_log(component, &name, sources);
        let endpoint = endpoint(spec, &scope, dir)?;
        let command = spec.run.as_ref().map(|argv| Program::new(argv, &spec.env, &scope));
        let command = command.transpose()?;
        let processes = self.start_processes(spec, command.as_ref(), &scope, &output)?;
        let program = self.program_record(component, command.as_ref().map(Program::name));

        self.launches.borrow_mut().settings.insert(name.clone(), settings);
        let instance = Rc::new(Instance {
            name,
            component: component.into(),
            worker: worker.cloned(),
            built: built(program.as_ref()),
            program,
            scope: scope.clone(),
            log,
            endpoint,
            processes,
            exit: watch::Sender::new(None),
            stopped_by_step: Cell::new(false),
            is_paused: Cell::new(false),
            signalled: Cell::new(SigSet::empty()),
            registry: Rc::downgrade(&self.registry),
        });
        self.registry.add(instance.clone());
        self.announce(&instance);
        Readiness::new(&self.registry, instance, &spec.ready, &scope)
    }

    /// Makes the instance a part of this run's history, and gives its log the run's readers.
    pub(super) fn announce(&self, instance: &Rc<Instance>) {
        self.events.record(Event::InstanceStarted {
            instance: instance.name.clone(),
            component: instance.component.clone(),
            worker: instance.worker.clone(),
            pid: instance.processes.started_pid(),
            program: instance.program.clone().map(Box::new),
        });
        let gap_notes = instance.log.attach(GapNotes::new(self.events.clone()));
        self.launches.borrow_mut().gap_notes.push(gap_notes);
        (self.on_launch)(instance);
    }

    /// Follows the instance's log, and records its exit once that has been read to the end.
    pub(super) fn watch(&self, instance: Rc<Instance>) {
        let (events, listener) = (self.events.clone(), self.wakeups.listener());
        let watcher = tokio::task::spawn_local(async move {
            let exit = tokio::select! {
                biased;
                exit = instance.processes.died() => instance.explain(exit),
                () = instance.log.follow(listener) => return,
            };
            instance.log.close().await;
            events.record(Event::InstanceExited {
                instance: instance.name.clone(),
                status: exit.status.clone(),
                last_lines: instance.log.last_lines(),
            });
            instance.exit.send_replace(Some(exit));
        });
        self.launches.borrow_mut().watchers.push(watcher.abort_handle());
    }

    /// Ends `instance` with `signal`, and then whatever it had started.
    pub(crate) async fn stop(
        &self,
        instance: &Instance,
        signal: Signal,
        limit: Duration,
    ) -> Result<(), RunError> {
        self.reap();
        if instance.has_ended() || instance.processes.is_dead() {
            return Err(RunError::new(format!(
                "{} had ended already: {}",
                instance.name,
                instance.ended().await.status
            )));
        }
        self.events.record(Event::ExitExpected { instance: instance.name.clone() });
        let family = instance.processes.family();
        instance.signal(signal).map_err(RunError::new)?;
        // A process that is paused would never act on the signal.
        instance.resume();
        let ended = clock::timeout(limit, instance.ended()).await;
        ended.map_err(|_| {
            let waited = humantime::format_duration(limit);
            RunError::new(format!("{} did not end within {waited} of {signal}", instance.name))
                .with_detail(instance.log.last_lines())
        })?;
        kill_all(family).await;
        instance.stopped_by_step.set(true);
        Ok(())
    }

    /// Ends a worker's process in any case. If it has died by itself, that stays unexpected.
    pub(crate) async fn end(&self, instance: &Instance) {
        self.reap();
        if self.launches.borrow().watchers.is_empty() {
            return self.retire(instance).await;
        }
        let began = Instant::now();
        if let Err(error) = self.stop(instance, Signal::SIGTERM, END_TIME).await {
            if clock::elapsed(began) >= END_TIME {
                self.events.note(format!("{error}, so it was killed"));
            }
            kill_all(instance.processes.with_family()).await;
            let _ = clock::timeout(END_TIME, instance.ended()).await;
        }
    }

    /// Generates the component's files, unless they were generated from the same variables:
    /// what a step has written to one since must then stay.
    fn generate(
        &self,
        component: &str,
        worker: Option<&Text>,
        scope: &Scope,
    ) -> Result<(), RunError> {
        let files = self.plan.target.own_files(component, scope)?;
        let key = (component.into(), worker.cloned());
        if self.launches.borrow_mut().generated.insert(key, files.clone()).as_ref() == Some(&files)
        {
            return Ok(());
        }
        write_texts(self.dir(), &files)
    }

    /// Ends what others wrote in the files with a separator, and follows them from there.
    fn open_log(&self, component: &str, instance: &str, sources: Vec<LogSource>) -> Log {
        let (dir, known) = (self.dir(), &mut self.launches.borrow_mut().logs);
        self.launcher().relays.flush();
        // What is in a log that no instance has had yet is an earlier run's.
        let (used, unused): (Vec<_>, Vec<_>) =
            sources.iter().cloned().partition(|source| known.contains(source));
        append_separator(dir, &unused, &self.separator());
        let earlier = self.registry.of(component);
        if !earlier.is_empty() && earlier.iter().all(|instance| instance.has_ended()) {
            append_separator(dir, &used, &format!("resverify: {instance} starts here"));
        }
        known.extend(unused);
        Log::new(sources, self.launcher().relays.clone(), self.secrets().clone())
    }

    /// Starts the component's command, if it has one.
    fn start_processes(
        &self,
        spec: &Component,
        command: Option<&Program>,
        scope: &Scope,
        output: &Path,
    ) -> Result<Processes, RunError> {
        let adopt = spec.adopt.as_ref().map(|pattern| pattern.compile(scope)).transpose()?;
        let child = command.map(|program| self.spawn(program, output)).transpose()?;
        Ok(match (child, adopt) {
            (launcher, Some(pattern)) => {
                Processes::Daemon { launcher, pattern, seen: watch::Sender::new(false) }
            }
            (Some(child), None) => Processes::Child(child),
            (None, None) => Processes::Outside,
        })
    }

    fn spawn(&self, program: &Program, output: &Path) -> Result<Child, RunError> {
        let launcher = self.launcher();
        let spawned = self.collect_output(output).and_then(|output| {
            let mut command = launcher.command(program);
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
            launcher.children.spawn_tied(&mut command)
        });
        spawned.map_err(|error| RunError::new(cannot(&format!("run {}", program.name()), &error)))
    }
}

pub(super) async fn kill_all(processes: Vec<Identity>) {
    for process in processes {
        if process.signal(Signal::SIGKILL).is_ok() {
            process.ended().await;
        }
    }
}

fn endpoint(spec: &Component, scope: &Scope, dir: &Path) -> Result<Option<Endpoint>, RunError> {
    let render = |text: &Option<TextTemplate>| text.as_ref().map(|it| it.render(scope)).transpose();
    let (headers, trusted) = (pairs(&spec.headers, scope)?, render(&spec.ca)?);
    let (cert, key) = (render(&spec.cert)?, render(&spec.key)?);
    let identity = cert.map(|cert| [dir.join(&cert), dir.join(key.unwrap_or(cert))]);
    let endpoint =
        render(&spec.url)?.map(|url| Endpoint::new(&url, headers, trusted.as_deref(), dir));
    Ok(endpoint.map(|endpoint| endpoint.with_identity(identity)))
}
