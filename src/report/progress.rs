//! Shows on stderr what a run is doing, and what it waits for.
//!
//! A terminal gets one status line that is redrawn in place. A pipe or file gets a plain line
//! when a wait has become long, and then more lines at growing intervals.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;
use unicode_width::UnicodeWidthStr;

use super::Verbosity;
use super::document::story;
use super::terminal::stream::columns;
use super::terminal::style::{Emphasis, Style, fitting, safe};
use super::words::{count, duration, list};
use crate::verdict::checker::Checker;
use crate::verdict::event::Event;
use crate::verdict::findings::Findings;

/// Takes the cursor to the start of its line, and empties that.
pub(crate) const ERASE: &str = "\r\x1b[K";

const REDRAW: Duration = Duration::from_millis(250);

/// Without a terminal, a wait is reported after this long, and again each time it has doubled.
const LONG_WAIT: Duration = Duration::from_secs(3);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub(crate) struct Progress {
    style: Style,
    verbosity: Verbosity,
    /// When the current wait began, and after how long it is next reported without a terminal.
    wait: Cell<(Instant, Duration)>,
    /// How many workers have an answer to the current injection.
    answered: Cell<usize>,
    /// Shown in place of the current step, for a command whose runs are in other processes.
    status: RefCell<Option<String>>,
    drawn: Cell<bool>,
    ticker: Cell<Option<AbortHandle>>,
    /// Takes the text in place of stderr, for a command in another process.
    remote: Option<Box<Print>>,
}

type Print = dyn Fn(String);

impl Progress {
    pub(crate) fn new(label: Option<&str>, verbosity: Verbosity) -> Self {
        Self {
            style: Style::of(io::stderr(), label),
            verbosity,
            wait: Cell::new((Instant::now(), LONG_WAIT)),
            answered: Cell::new(0),
            status: RefCell::default(),
            drawn: Cell::new(false),
            ticker: Cell::new(None),
            remote: None,
        }
    }

    /// For a stream with this `style`, which `print` writes to.
    pub(crate) fn remote(style: Style, verbosity: Verbosity, print: Box<Print>) -> Self {
        Self { style, remote: Some(print), ..Self::new(None, verbosity) }
    }

    /// Shows the progress of the run that feeds `checker`, until that run ends.
    pub(crate) fn follow(self: &Rc<Self>, checker: Weak<RefCell<Checker>>) {
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        let progress = self.clone();
        let pause = if self.style.redraws { REDRAW } else { LONG_WAIT / 3 };
        let ticker = tokio::task::spawn_local(async move {
            // A run that is over at once should not flicker.
            tokio::time::sleep(2 * REDRAW).await;
            while checker.upgrade().map(|checker| progress.tick(&checker.borrow())).is_some() {
                tokio::time::sleep(pause).await;
            }
        });
        // Of a command's several runs, only the latest is going on.
        self.ticker.replace(Some(ticker.abort_handle())).inspect(AbortHandle::abort);
    }

    pub(crate) fn event(&self, event: &Event) {
        match event {
            Event::RunStarted { about, .. }
                if about.name.is_none() || self.verbosity == Verbosity::Verbose =>
            {
                self.say(&format!("run directory: {}", about.dir));
            }
            Event::InjectionPrepared { .. } => self.answered.set(0),
            Event::Answered { .. } => self.answered.update(|answered| answered + 1),
            Event::Noted { message } => self.tell(&format!("note: {message}")),
            Event::RunEnded { .. } => {
                self.ticker.take().inspect(AbortHandle::abort);
                self.write(String::new());
            }
            _ => {}
        }
        if let Event::RunStarted { .. } | Event::StepStarted { .. } | Event::StepEnded {} = event {
            self.wait.set((Instant::now(), LONG_WAIT));
        }
        if self.verbosity == Verbosity::Verbose
            && let Some(line) = narrate(event)
        {
            self.say(&line);
        }
    }

    pub(crate) fn verbosity(&self) -> Verbosity {
        self.verbosity
    }

    pub(crate) fn set_status(&self, status: String) {
        self.status.replace(Some(status));
    }

    /// Prints a line, even with `-q`.
    pub(crate) fn say(&self, line: &str) {
        self.write(format!("{}{}\n", self.style.prefix, safe(line)));
    }

    /// Prints a line, unless `-q` was given.
    pub(crate) fn tell(&self, line: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.say(line);
        }
    }

    fn tick(&self, checker: &Checker) {
        let (began, due) = self.wait.get();
        let age = began.elapsed();
        if self.style.redraws {
            let time = format!("{}{:>5.1} s  ", self.style.prefix, age.as_secs_f32());
            // A line that wraps could not be drawn again, and the window may have changed.
            let remote = self.style.columns.filter(|_| self.remote.is_some());
            let room = remote.unwrap_or_else(|| columns(io::stderr())).saturating_sub(1);
            let time = fitting(&time, room);
            let doing = safe(&self.doing(checker));
            let doing = fitting(&doing, room.saturating_sub(time.width()));
            self.write(self.style.paint(Emphasis::Faint, time) + doing);
            self.drawn.set(true);
        } else if age >= due {
            self.wait.set((began, age + age.min(LONGEST_SILENCE)));
            let age = duration(age.as_secs() * 1_000_000).replace(".0", "");
            self.say(&format!("after {age}, {}", self.doing(checker)));
        }
    }

    /// Prints whole lines as they are.
    pub(crate) fn write(&self, mut text: String) {
        if self.drawn.replace(false) {
            text.insert_str(0, ERASE);
        }
        match &self.remote {
            Some(print) => print(text),
            None => crate::stdio::tell(&text),
        }
    }

    fn doing(&self, checker: &Checker) -> String {
        if let Some(status) = self.status.borrow().clone() {
            return status;
        }
        let findings = checker.findings();
        let step = findings.steps.last().filter(|step| step.ended_us.is_none());
        let what = match step.map(|step| &*step.kind) {
            Some("check") => awaited(checker),
            Some("inject") if findings.about.workers > 1 => {
                let all = count(findings.about.workers, "worker");
                Some(format!("{} of {all} answered", self.answered.get()))
            }
            Some("inject") => Some("waiting for the system's answer".into()),
            Some("expect") => Some("waiting for its condition".into()),
            _ => starting(findings),
        };
        let doing = match (step, what) {
            (Some(step), what) => {
                let what = what.map(|what| format!(": {what}")).unwrap_or_default();
                story::title(step) + &what
            }
            (None, _) if !findings.steps.is_empty() || !findings.errors.is_empty() => {
                "cleaning up".into()
            }
            (None, what) => what.unwrap_or_else(|| "setting up".into()),
        };
        match &findings.about.name {
            Some(run) => format!("run {run}, {doing}"),
            None => doing,
        }
    }
}

fn starting(findings: &Findings) -> Option<String> {
    let unready = findings.instances.iter().filter(|it| it.ready_us.is_none() && it.exit.is_none());
    let names = list(unready.map(|instance| &instance.instance), 4);
    (!names.is_empty()).then(|| format!("waiting for {names} to be ready"))
}

fn awaited(checker: &Checker) -> Option<String> {
    let layers = checker.findings().layers.iter();
    let (waiting, settling): (Vec<_>, Vec<_>) = layers
        .filter_map(|layer| Some((layer, checker.pending(layer)?)))
        .partition(|(_, pending)| pending.waiting > 0);
    if !waiting.is_empty() {
        let values = waiting
            .iter()
            .map(|(layer, pending)| format!("{} at {layer}", count(pending.waiting, "value")));
        return Some(format!("waiting for {}", list(values, 4)));
    }
    let layers = list(settling.iter().map(|(layer, _)| layer), 4);
    (!layers.is_empty()).then(|| format!("seeing that the values last at {layers}"))
}

/// What `-v` adds.
fn narrate(event: &Event) -> Option<String> {
    Some(match event {
        Event::StepStarted { step, kind, name, description } => {
            format!("step {step}: {}", story::told(kind, name.as_deref(), description))
        }
        Event::InstanceStarted { instance, pid: Some(pid), .. } => {
            format!("started {instance}, pid {pid}")
        }
        Event::InstanceStarted { instance, .. } => format!("started {instance}"),
        Event::InstanceReady { instance } => format!("ready: {instance}"),
        Event::InstanceExited { instance, status, .. } => format!("ended: {instance}, {status}"),
        Event::InjectionPrepared { changes, .. } => {
            let values = changes.iter().map(|change| change.values.len()).sum();
            format!(
                "injecting {} through {}",
                count(values, "value"),
                count(changes.len(), "worker")
            )
        }
        Event::Looked(look) => {
            let failed = look.failed.as_ref()?;
            let why = failed.text.lines().next().unwrap_or_default();
            format!("the query of {} failed: {why}", look.layer)
        }
        Event::Tried(seen) => format!("a try failed: {}", seen.failed.as_ref()?),
        _ => return None,
    })
}
