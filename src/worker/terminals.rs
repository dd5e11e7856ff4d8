//! The programs that workers keep on a terminal. A worker is gone when its program is.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use super::{Member, Workers};
use crate::action::console::Console;
use crate::plan::call::Program;
use crate::verdict::Text;
use crate::verdict::event::RunError;

impl Workers {
    /// Ends the programs of these workers, and forgets all about them.
    pub(crate) async fn close_terminals(&self, names: &[Text], patience: Duration) {
        let consoles = self.consoles(names);
        join_all(consoles.iter().map(|(_, console)| console.close(patience))).await;
        self.members.borrow_mut().extend(names.iter().map(|it| (it.clone(), Member::default())));
    }

    /// Waits until the terminal of a worker that has joined ends: the worker is gone with it.
    pub(crate) async fn terminal_ends(&self) -> RunError {
        let mut membership = self.membership.subscribe();
        loop {
            let consoles = self.consoles(&self.joined());
            let mut endings: stream::FuturesUnordered<_> =
                consoles.iter().map(|(_, console)| console.ended_idle()).collect();
            tokio::select! {
                biased;
                _ = membership.changed() => {}
                Some(_) = endings.next() => if let Some(error) = self.ended_terminal() {
                    return error;
                },
            }
        }
    }

    /// The same, if it has happened already.
    pub(crate) fn ended_terminal(&self) -> Option<RunError> {
        self.consoles(&self.joined()).iter().find_map(|(name, console)| {
            let error = RunError::new(format!(
                "the terminal of {name} ended while it was joined: {}",
                console.ending()?
            ));
            Some(error.with_detail(console.last_lines()))
        })
    }

    /// The worker's terminal, which is started if it has none yet.
    pub(super) fn console(&self, worker: &Text) -> Result<Option<Rc<Console>>, RunError> {
        let mut members = self.members.borrow_mut();
        let (Some(argv), Some(member)) = (&self.target().worker.terminal, members.get_mut(worker))
        else {
            return Ok(None);
        };
        if member.console.is_none() {
            let program =
                Program::new(argv, &Default::default(), &self.early.with("worker", worker))?;
            member.console =
                Some(Console::start(self.deployment.launcher(), &program).map_err(RunError::new)?);
        }
        Ok(member.console.clone())
    }

    fn consoles(&self, names: &[Text]) -> Vec<(Text, Rc<Console>)> {
        let members = self.members.borrow();
        let console = |name: &Text| Some((name.clone(), members.get(name)?.console.clone()?));
        names.iter().filter_map(console).collect()
    }
}
