//! The steps of a run, in words.

use super::parts::{Element, Mark, MarkedText, SizeLimits, Table};
use crate::report::words::{self, count, duration, list};
use crate::verdict::Outcome;
use crate::verdict::event::StepDescription;
use crate::verdict::findings::{Answer, Findings, Injection, StepRecord};

/// Whether the steps are other than join, inject and check.
pub(crate) fn is_scenario(findings: &Findings) -> bool {
    let kinds = findings.steps.iter().map(|step| &*step.kind);
    findings.steps.len() > 3 || kinds.zip(["worker", "inject", "check"]).any(|(a, b)| a != b)
}

/// The table of steps. If there are too many, it keeps the last: a run stops at the one that fails.
pub(crate) fn steps(findings: &Findings, limits: SizeLimits) -> Option<Table> {
    let mut table =
        Table { ends_in_prose: true, ..Table::new(["step", "took", "failed tries", "does"]) };
    let skipped = findings.steps.len().saturating_sub(limits.rows.saturating_mul(2));
    if skipped > 0 {
        table.rows.push(["...", "", "", &count(skipped, "step")].map(MarkedText::from).into());
    }
    table.rows.extend(findings.steps[skipped..].iter().map(|step| {
        let ended = step.ended_us.unwrap_or(findings.duration_us);
        let tries = (step.failed_tries > 0).then(|| step.failed_tries.to_string());
        vec![
            Mark::of(step.result).with(step.step.to_string()),
            duration(ended.saturating_sub(step.began_us)).into(),
            tries.unwrap_or_default().into(),
            (sentence(step) + &outcome_of_doubt(findings, step)).into(),
        ]
    }));
    (!table.rows.is_empty()).then(|| table.trimmed())
}

/// The table of steps, for a run that has more to tell than join, inject and check.
pub(crate) fn of_scenario(findings: &Findings, limits: SizeLimits) -> Option<Element> {
    let is_told = is_scenario(findings) && findings.sweep.is_empty();
    is_told.then(|| steps(findings, limits)).flatten().map(Element::Table)
}

/// What a step does, and then the name that its scenario gives it.
pub(crate) fn told(kind: &str, name: Option<&str>, description: &StepDescription) -> String {
    match own_name(name, description) {
        Some(name) => format!("{}: {name}", does(kind, description)),
        None => does(kind, description).into(),
    }
}

/// [`told`], of a step that has begun.
pub(crate) fn sentence(step: &StepRecord) -> String {
    told(&step.kind, step.name.as_deref(), &step.description)
}

/// One word for a step, where there is no room for more.
pub(crate) fn verb(step: &StepRecord) -> &str {
    // resverify 0.1 stored what the workers do as the name, unless the step had its own.
    let subject = step.description.subject.as_deref().or(step.name.as_deref());
    match (&*step.kind, subject) {
        ("worker", Some(word @ ("join" | "leave" | "silence" | "resume"))) => word,
        ("do", _) => "action",
        (kind, _) => kind,
    }
}

/// Refers to a step within a sentence.
pub(crate) fn title(step: &StepRecord) -> String {
    let StepRecord { step, kind, name, description, .. } = step;
    let name = own_name(name.as_deref(), description);
    format!("step {step} ({})", name.unwrap_or(does(kind, description)))
}

/// The [`title`] of the step with this number.
pub(crate) fn title_of(findings: &Findings, number: usize) -> String {
    find(findings, number).map_or_else(|| format!("step {number}"), title)
}

pub(crate) fn find(findings: &Findings, number: usize) -> Option<&StepRecord> {
    findings.steps.iter().find(|step| step.step == number)
}

/// A step without a name of its own is named after its subject.
fn own_name<'a>(name: Option<&'a str>, description: &StepDescription) -> Option<&'a str> {
    name.filter(|_| name != description.subject.as_deref())
}

fn does<'a>(kind: &'a str, description: &'a StepDescription) -> &'a str {
    // resverify 0.1 stored only the kind and the name.
    description.text.as_deref().unwrap_or(match kind {
        "worker" => "the workers act",
        "inject" => "inject values",
        "check" => "check the layers",
        "start" => "start a component",
        "stop" => "stop an instance",
        "restart" => "restart an instance",
        "do" => "carry out an action",
        "expect" => "wait for a condition",
        other => other,
    })
}

/// The values of `step` that got no answer, which `may_fail` allowed.
pub(crate) fn unanswered<'a>(
    findings: &'a Findings,
    step: &StepRecord,
) -> impl Iterator<Item = &'a Injection> + use<'a> {
    let (number, is_allowed) = (step.step, step.result != Outcome::Error);
    let from = findings.injections.partition_point(|sent| sent.step < number);
    let own = findings.injections[from..].iter().take_while(move |sent| sent.step == number);
    own.filter(move |sent| is_allowed && sent.answer == Answer::Unanswered)
}

fn outcome_of_doubt(findings: &Findings, step: &StepRecord) -> String {
    match unanswered(findings, step).count() {
        0 => String::new(),
        values => format!(" (no answer for {})", count(values, "value")),
    }
}

/// Names the values that may or may not have been taken, since a PASS holds for either.
pub(super) fn doubts(findings: &Findings) -> impl Iterator<Item = String> {
    findings.steps.iter().filter_map(|step| {
        let pair = |sent: &Injection| {
            let what = match &sent.value {
                Some(value) => format!("{}={}", sent.resource, words::value(value)),
                None => format!("the removal of {}", sent.resource),
            };
            if findings.about.workers > 1 { format!("{what} of {}", sent.worker) } else { what }
        };
        let values = list(unanswered(findings, step).map(pair), 4);
        let rule = "either outcome is right, if all layers agree on it";
        (!values.is_empty()).then(|| format!("{values}, in step {}: {rule}", step.step))
    })
}
