//! The scenarios that every target has, unless it brings its own of the same name.

use std::time::Duration;

use super::{Check, Inject, Injected, Launch, Scenario, Step, StepKind, WorkerAction};
use crate::config::layer::Layer;
use crate::config::scalar::Time;
use crate::config::target::Target;
use crate::source::{At, InputError};

pub(crate) const NAMES: [&str; 4] = ["rejoin", "remove", "restart", "update"];

/// How long the layers are watched for what comes back or gets lost by itself.
const HOLD: Option<Time> = Some(Time(Duration::from_millis(500)));

/// What it does, what it does not cover, and its steps after the first injection.
type Parts = (&'static str, String, Vec<Step>);

/// `None` if there is none of this name. An error says what `target` lacks for it.
pub(crate) fn scenario(target: &Target, name: &str) -> Option<Result<Scenario, InputError>> {
    let parts = match name {
        "rejoin" => rejoin(target),
        "remove" => remove(target),
        "restart" => restart(target),
        "update" => Ok(update()),
        _ => return None,
    };
    let whole = |(description, not_covered, steps): Parts| {
        let first = [StepKind::Worker(WorkerAction::Join).into(), inject(Injected::Given)];
        Scenario {
            description: description.into(),
            not_covered: Some(not_covered),
            in_all: target.in_all.iter().any(|it| it.value == name),
            is_generic: true,
            ..Scenario::new(name, first.into_iter().chain(steps))
        }
    };
    let lacking = |need| {
        let error = InputError::new(format!("the scenario `{name}` needs {need}"));
        error.hint(format!("add that to the target, or write its own scenarios/{name}.toml"))
    };
    Some(parts.map(whole).map_err(lacking))
}

fn update() -> Parts {
    let steps = vec![
        check(None, Check::default()),
        inject(Injected::Next),
        check(Some("the new values replace the old"), Check::default()),
        inject(Injected::Next),
        inject(Injected::Given),
        check(Some("the later of two updates wins"), Check::default()),
    ];
    let gap =
        "Updates of one worker that overlap: each is sent once the one before it has its answer.";
    ("Raise every value, then raise and lower it in quick succession", gap.into(), steps)
}

fn remove(target: &Target) -> Result<Parts, &'static str> {
    let pair = target.values.last().ok_or("`values`, of which it removes the last")?;
    if !target.layers.iter().any(|layer| shows_absence(layer)) {
        return Err("a layer that can show an absence: a `poll`, a `probe`, or one with `removed`");
    }
    let name = pair.split_once('=').map_or(pair.as_str(), |(name, _)| name);
    let removal = Inject {
        remove: vec![At { value: name.into(), place: pair.place.clone() }],
        ..Injected::Pairs(Vec::new()).into()
    };
    let steps = vec![
        // The command line may have given other resources.
        inject(Injected::Pairs(vec![pair.clone()])),
        check(None, Check::default()),
        StepKind::Inject(removal).into(),
        check(Some("it is gone, and the others are not"), Check::default()),
    ];
    let gap = format!("The removal of any other resource than {name}.");
    Ok(("Remove the last of the target's values, and keep the others", gap, steps))
}

fn shows_absence(layer: &Layer) -> bool {
    layer.observer.line_readers().is_none_or(|[_, removed]| !removed.is_empty())
}

fn rejoin(target: &Target) -> Result<Parts, &'static str> {
    if !target.worker.can_leave() {
        return Err("`leave` in `[worker]`");
    }
    let outlives_it =
        |layer: &Layer| layer.component(target).is_none_or(|it| !target.is_worker(it));
    if !target.layers.iter().any(|layer| shows_absence(layer) && outlives_it(layer)) {
        return Err(
            "a layer outside the worker that can show an absence: a `poll`, a `probe`, or one with `removed`",
        );
    }
    let steps = vec![
        check(None, Check::default()),
        StepKind::Worker(WorkerAction::Leave).into(),
        check(Some("its values are gone, and stay so"), Check { hold: HOLD, ..Check::default() }),
        StepKind::Worker(WorkerAction::Join).into(),
        inject(Injected::Next),
        check(Some("it has only its new values"), Check::default()),
    ];
    let gap = "A worker that dies without leaving, or values that come back later than half a \
               second after it left.";
    Ok(("Leave, and join again under the same name with new values", gap.into(), steps))
}

fn restart(target: &Target) -> Result<Parts, &'static str> {
    let is_promised = |name: &str| {
        let excuses = ["restart".into(), format!("restart:{name}")];
        !target.hunt.without.iter().any(|operation| excuses.contains(operation))
    };
    let (restarted, others): (Vec<_>, Vec<_>) =
        target.specs().partition(|(name, spec)| spec.run.is_some() && is_promised(name));
    if restarted.is_empty() {
        return Err("a component with `run` whose `restart` is not in `hunt.without`");
    }
    let mut gap = "A crash, two components down at once, or a loss later than half a second after \
                   a restart."
        .to_owned();
    gap.extend(others.iter().map(|(name, _)| format!(" A restart of {name}.")));
    let mut steps = vec![check(None, Check::default())];
    for (name, _) in restarted {
        let (instance, launch) = (name.into(), Launch::default());
        steps.push(StepKind::Restart { instance, signal: None, launch }.into());
        // A new instance may log only what changes.
        let is_own_log = |layer: &&At<Layer>| {
            layer.observer.line_readers().is_some() && layer.component(target) == Some(name)
        };
        let (logs, asked): (Vec<_>, Vec<_>) = target.layers.iter().partition(is_own_log);
        gap.extend(
            logs.iter().map(|it| format!(" What {} holds just after its restart.", it.name)),
        );
        if !asked.is_empty() {
            let layers =
                (!logs.is_empty()).then(|| asked.iter().map(|it| (*it.name).into()).collect());
            let title = format!("the values outlive the restart of {name}");
            steps.push(check(Some(&title), Check { hold: HOLD, layers, ..Check::default() }));
        }
        // Before the next restart, which could mend a layer that did not reconnect.
        steps.push(inject(Injected::Next));
        let title = format!("new values arrive after the restart of {name}");
        steps.push(check(Some(&title), Check::default()));
    }
    Ok((
        "Restart each component in turn, and check that the values last and new ones arrive",
        gap,
        steps,
    ))
}

fn inject(values: Injected) -> Step {
    StepKind::Inject(values.into()).into()
}

fn check(name: Option<&str>, check: Check) -> Step {
    Step { name: name.map(Into::into), ..StepKind::Check(check).into() }
}
