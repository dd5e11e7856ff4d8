//! Talks to a long-lived program on a terminal.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::{Mutex, watch};

use super::command::Launcher;
use super::reply::{Reply, cannot, timed_out};
use super::reply_budget::ReplyBudget;
use super::{Complete, REPLY_LIMIT};
use crate::clock;
use crate::follow::clean;
use crate::plan::call::Program;
use crate::process::children::ProcessExit;
use crate::process::terminal::Terminal;
use crate::secrets::Secrets;

/// How much is kept of what the program prints unasked, to show if it dies.
const IDLE_OUTPUT: usize = 4096;

/// How much is kept of a reply that no one waits for any more.
const LATE_OUTPUT: usize = 4 << 20;

pub(crate) struct Console {
    terminal: Terminal,
    output: RefCell<Vec<u8>>,
    /// Changes with `output`, and is set once the program has ended and all of that is read.
    ending: watch::Sender<Option<ProcessExit>>,
    /// Locked from a `send` until its reply.
    turn: Mutex<()>,
    /// A reply is still due, and could be taken for that of the next `send`.
    owes_reply: Cell<bool>,
    secrets: Secrets,
    budget: ReplyBudget,
}

/// One of a target's `terminals`. It is started again if it has ended or still owes a reply.
pub(crate) struct SharedConsole {
    launcher: Rc<Launcher>,
    program: Program,
    current: Mutex<Result<Rc<Console>, String>>,
}

impl Console {
    pub(crate) fn start(launcher: &Launcher, program: &Program) -> Result<Rc<Self>, String> {
        let terminal = Terminal::spawn(&launcher.children, launcher.command(program));
        let console = Rc::new(Self {
            terminal: terminal.map_err(|error| {
                cannot(&format!("run {} on a terminal", program.name()), &error)
            })?,
            output: RefCell::default(),
            ending: watch::Sender::new(None),
            turn: Mutex::new(()),
            owes_reply: Cell::new(false),
            secrets: launcher.secrets.clone(),
            budget: launcher.reply_budget.clone(),
        });
        tokio::task::spawn_local(console.clone().listen());
        Ok(console)
    }

    /// Writes `lines`, and collects what follows until it is `complete`.
    pub(super) async fn send(
        &self,
        lines: &str,
        complete: Option<Complete<'_>>,
        limit: Duration,
    ) -> Reply {
        let _turn = self.turn.lock().await;
        if self.terminal.child.ending().is_some() {
            return Reply::cut_short(
                self.text(),
                format!("the program has ended: {}", self.ended().await),
            );
        }
        self.terminal.drain(&mut self.output.borrow_mut());
        self.output.borrow_mut().clear();
        self.owes_reply.set(true);
        let exchange = async {
            // If this fails the program is gone, and waiting for the reply finds out why.
            let written = self.terminal.write(lines.as_bytes()).await;
            match complete {
                Some(complete) => self.collect(complete).await,
                None => written
                    .map(|()| 0)
                    .map_err(|error| format!("the program takes no input: {error}")),
            }
        };
        let mut exchange = std::pin::pin!(exchange);
        let result = clock::timeout(limit, &mut exchange).await.unwrap_or_else(|_| {
            // The reply may be there, and we late in reading it.
            self.terminal.drain(&mut self.output.borrow_mut());
            self.ending.send_modify(|_| ());
            exchange.now_or_never().unwrap_or_else(|| Err(timed_out(limit)))
        });
        match result {
            Ok(length) => {
                self.owes_reply.set(false);
                Reply::done(clean(&self.output.borrow()[..length]).into_owned())
            }
            Err(why) => Reply::cut_short(self.text(), why),
        }
    }

    /// Reads on from where a `send` gave up, until its reply is `complete` or `limit` has passed.
    pub(crate) async fn await_late_reply(&self, complete: Complete<'_>, limit: Duration) {
        let _turn = self.turn.lock().await;
        self.terminal.drain(&mut self.output.borrow_mut());
        if self.owes_reply.get()
            && let Ok(Ok(_)) = clock::timeout(limit, self.collect(complete)).await
        {
            self.owes_reply.set(false);
        }
    }

    /// Waits until the program has ended, and no `send` is left to report that itself.
    pub(crate) async fn ended_idle(&self) -> ProcessExit {
        let ending = self.ended().await;
        drop(self.turn.lock().await);
        ending
    }

    pub(crate) fn ending(&self) -> Option<ProcessExit> {
        self.terminal.child.ending()
    }

    /// What it printed last.
    pub(crate) fn last_lines(&self) -> Vec<String> {
        Reply::done(self.text()).with_secrets(&self.secrets).last_lines()
    }

    /// Gives the program `patience` to end by itself, and then kills it.
    pub(crate) async fn close(&self, patience: Duration) {
        let _ = clock::timeout(patience, self.ended()).await;
        self.terminal.child.kill();
        self.terminal.child.ended().await;
    }

    async fn ended(&self) -> ProcessExit {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
        self.terminal.child.ended().await
    }

    /// The length of the reply. Only whole lines count: more digits may follow in the last.
    async fn collect(&self, complete: Complete<'_>) -> Result<usize, String> {
        let mut changes = self.ending.subscribe();
        let (mut checked, mut searched, mut reservation) = (0, 0, self.budget.reserve());
        loop {
            let ending = *changes.borrow_and_update();
            {
                let mut output = self.output.borrow_mut();
                let from = std::mem::replace(&mut searched, output.len());
                if let Some(newline) = memchr::memrchr(b'\n', &output[from..]) {
                    let lines = &output[checked..=from + newline];
                    checked += lines.len();
                    if complete(&clean(lines)) {
                        return Ok(checked);
                    }
                }
                if let Err(why) = reservation.resize(output.len()) {
                    keep_end(&mut output, IDLE_OUTPUT);
                    return Err(why);
                }
            }
            if let Some(ending) = ending {
                return Err(format!("the program ended: {ending}"));
            }
            let _ = changes.changed().await;
        }
    }

    async fn listen(self: Rc<Self>) {
        let mut chunk = Vec::new();
        let mut is_open = true;
        let ending = loop {
            tokio::select! {
                biased;
                ending = self.terminal.child.ended() => break ending,
                more = self.terminal.read(&mut chunk), if is_open => is_open = more,
            }
            let mut output = self.output.borrow_mut();
            if output.len() <= REPLY_LIMIT {
                output.extend_from_slice(&chunk);
            }
            chunk.clear();
            if self.turn.try_lock().is_ok() {
                keep_end(
                    &mut output,
                    if self.owes_reply.get() { LATE_OUTPUT } else { IDLE_OUTPUT },
                );
            }
            self.ending.send_replace(None);
        };
        self.terminal.drain(&mut self.output.borrow_mut());
        self.ending.send_replace(Some(ending));
    }

    fn text(&self) -> String {
        clean(&self.output.borrow()).into_owned()
    }
}

/// Cuts `output` down to its last `length` bytes, once it has twice as many.
fn keep_end(output: &mut Vec<u8>, length: usize) {
    if output.len() > 2 * length {
        *output = output[output.len() - length..].to_vec();
    }
}

impl SharedConsole {
    pub(crate) fn start(launcher: Rc<Launcher>, program: Program) -> Self {
        Self { current: Mutex::new(Console::start(&launcher, &program)), launcher, program }
    }

    pub(super) async fn send(
        &self,
        lines: &str,
        complete: Option<Complete<'_>>,
        limit: Duration,
        turn_came: &Cell<Option<Instant>>,
    ) -> Reply {
        let mut current = self.current.lock().await;
        turn_came.set(Some(Instant::now()));
        if !current
            .as_ref()
            .is_ok_and(|console| !console.owes_reply.get() && console.ending().is_none())
        {
            if let Ok(old) = &*current {
                old.terminal.child.kill();
            }
            *current = Console::start(&self.launcher, &self.program);
        }
        match &*current {
            Ok(console) => console.send(lines, complete, limit).await,
            Err(why) => Reply::failed(why),
        }
    }

    pub(crate) async fn close(&self) {
        if let Ok(console) = &*self.current.lock().await {
            console.close(Duration::ZERO).await;
        }
    }
}
