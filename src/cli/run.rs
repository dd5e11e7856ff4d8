//! `resverify run`.

use std::path::PathBuf;
use std::rc::Rc;

use super::args::{RunArgs, SystemArgs};
use super::jobs::Jobs;
use super::output::{OutputArgs, show_lines};
use super::several;
use crate::config::catalog;
use crate::deploy::directory::Directory;
use crate::engine::Kept;
use crate::engine::host::{Ending, Host, orchestrate};
use crate::plan::Plan;
use crate::source::InputError;
use crate::verdict::Verdict;
use crate::verdict::event::{About, RunError};
use crate::verdict::lines::shell_words;

pub(super) fn main(args: &RunArgs) -> Result<u8, InputError> {
    let target = Rc::new(catalog::target(&args.system.target)?);
    let Jobs { mut jobs, script, values } = Jobs::plan(args, &target)?;
    if args.dry_run {
        return Ok(show_lines(&script));
    }
    let (plan, first) = (jobs[0].plan.clone(), &jobs[0].about);
    let about = if args.makes_several_runs() { several::about(first) } else { first.clone() };
    carry_out(&args.system, &args.output, &plan, &about, async |host, dir| {
        let values = values.words(dir.path())?;
        for job in jobs.iter_mut().filter(|job| job.plan.takes_values()) {
            job.about.command.extend(values.clone());
        }
        if args.makes_several_runs() {
            return Ok((several::run(host, dir.path(), about.clone(), jobs).await, None));
        }
        Ok(jobs[0].run(host, dir).await)
    })
}

/// Does `work` in an orchestrator and in the run directory, and prints its verdict.
pub(super) fn carry_out(
    system: &SystemArgs,
    output: &OutputArgs,
    plan: &Plan,
    about: &About,
    work: impl AsyncFnOnce(&Host, Directory) -> Result<(Verdict, Option<Kept>), RunError>,
) -> Result<u8, InputError> {
    let target = &plan.target;
    let own = target.dir.as_ref().map(|dir| dir.render(&plan.scope)).transpose()?;
    let dir = system.dir.clone().or(own.filter(|dir| !dir.is_empty()).map(PathBuf::from));
    // Only a history hides secrets, and the command may hold one.
    let about = About { command: Vec::new(), ..about.clone() };
    let fail = |error| output.conclude(&Verdict::of_error(about.clone(), error));
    let code =
        orchestrate(target.network, output.progress(target.label().as_deref()), async |host| {
            let done = async { work(host, Directory::claim(dir.as_deref())?).await };
            let (verdict, kept) = match done.await {
                Ok(done) => done,
                Err(error) => return Ending { code: fail(error), kept: None },
            };
            if kept.is_some() {
                let stop = shell_words(&["resverify", "stop", &verdict.findings.about.dir]);
                host.progress
                    .say(&format!("the components are still running; end them with: {stop}"));
            }
            Ending { code: output.conclude(&verdict), kept }
        });
    Ok(code.unwrap_or_else(fail))
}
