//! `resverify run`.

use std::path::PathBuf;
use std::rc::Rc;

use super::FAILED;
use super::args::{RunArgs, SystemArgs};
use super::output::print;
use crate::deploy::directory::Directory;
use crate::deploy::keys;
use crate::run::Job;
use crate::run::host::{Ending, orchestrate};
use crate::spec::call::shell_words;
use crate::spec::catalog::{self, DEFAULT_SCENARIO};
use crate::spec::plan::{Plan, Wishes};
use crate::spec::source::SpecError;
use crate::spec::values::Collector;
use crate::verdict::Verdict;
use crate::verdict::event::About;
use crate::verdict::lines::Plain;

pub(super) fn main(args: &RunArgs) -> Result<u8, SpecError> {
    let target = Rc::new(catalog::target(&args.system.target)?);
    let scenario =
        Rc::new(catalog::scenario(&target, args.scenario.as_deref().unwrap_or(DEFAULT_SCENARIO))?);
    let wishes = Wishes {
        values: Collector::new(&target).given(args.from.as_deref(), &args.values)?,
        workers: args.workers,
        set: args.system.set.clone(),
        times: args.system.times(),
    };
    let id = keys::random(4).map_err(|error| SpecError::new(error.message))?;
    let plan = Rc::new(Plan::new(target.clone(), scenario, &wishes, &id)?);
    if wishes.values.is_some() && !plan.takes_values() {
        let error = SpecError::new(format!(
            "the scenario `{}` injects only values of its own",
            plan.scenario.name
        ));
        return Err(error.hint("leave NAME=VALUE and --from out"));
    }
    let rehearsal = plan.rehearse()?;
    if args.dry_run {
        let script: Vec<_> = rehearsal.script.iter().map(|line| Plain(line).to_string()).collect();
        return Ok(if print(script.join("\n")) { 0 } else { FAILED });
    }

    let dir = directory(&args.system, &plan)?;
    let job = Job {
        about: about(&plan),
        plan,
        missing: rehearsal.missing,
        keep_running: args.keep_running,
    };
    let fail = |error| args.output.conclude(&Verdict::of_error(job.about.clone(), error));
    let code =
        orchestrate(target.network, args.output.progress(target.label.as_deref()), async |host| {
            let dir = match Directory::claim(dir.as_deref()) {
                Ok(dir) => dir,
                Err(error) => return Ending { code: fail(error), kept: None },
            };
            let (verdict, kept) = job.run(host, dir).await;
            if kept.is_some() {
                let stop = shell_words(&["resverify", "stop", &verdict.findings.about.dir]);
                host.progress
                    .say(&format!("the components are still running; end them with: {stop}"));
            }
            Ending { code: args.output.conclude(&verdict), kept }
        });
    Ok(code.unwrap_or_else(fail))
}

/// The run directory, unless it is to be a temporary one.
fn directory(args: &SystemArgs, plan: &Plan) -> Result<Option<PathBuf>, SpecError> {
    let own = plan.target.dir.as_ref().map(|dir| dir.render(&plan.scope)).transpose()?;
    Ok(args.dir.clone().or(own.filter(|dir| !dir.is_empty()).map(PathBuf::from)))
}

fn about(plan: &Plan) -> About {
    let scenario = &plan.scenario;
    let arguments =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    About {
        target: plan.target.name.clone(),
        label: plan.target.label.clone(),
        scenario: Some(scenario.name.clone()),
        not_covered: scenario.not_covered.clone(),
        command: ["resverify".into()].into_iter().chain(arguments).collect(),
        version: env!("CARGO_PKG_VERSION").into(),
        workers: plan.workers.len(),
        judging_steps: scenario.numbered().filter(|(_, step)| step.kind.judges()).count(),
        ..About::default()
    }
}
