//! Writes the files that a target makes from the verdict.

use std::fs;
use std::path::Path;

use minijinja::value::{Serde, Value};

use crate::config::file::File;
use crate::plan::Plan;
use crate::report;
use crate::secrets::Secrets;
use crate::verdict::Verdict;
use crate::verdict::event::RunError;
use crate::verdict::findings::{Answer, Cell, Injection};

/// Removes an earlier run's, which would pass for this one's.
pub(super) fn remove(plan: &Plan, dir: &Path) {
    for name in plan.target.reports.keys() {
        report::remove(&dir.join(name));
    }
}

/// Writes each that can be written, and returns the failures.
pub(super) fn write(
    plan: &Plan,
    dir: &Path,
    verdict: &Verdict,
    secrets: &Secrets,
) -> Vec<RunError> {
    if plan.target.reports.is_empty() {
        return Vec::new();
    }
    let findings = &verdict.findings;
    let scope = plan.scope.with_all([
        ("result", Value::from(verdict.outcome().to_string())),
        ("layers", Value::from(Serde(&findings.layers))),
        ("cells", findings.cells.iter().map(cell).collect()),
        ("injections", findings.injections.iter().map(injection).collect()),
    ]);
    let write_one = |(name, file): (&String, &File)| -> Result<(), RunError> {
        let path = dir.join(name);
        // It may have been written for a verdict that has since become an error.
        report::remove(&path);
        let text = file.render_report(name, &scope)?;
        if text.trim().is_empty() {
            return Ok(());
        }
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        folder.and_then(|()| fs::write(&path, text)).map_err(|error| {
            report::remove(&path);
            RunError::cannot_write(&path, &error)
        })
    };
    // They go into the history after its own redaction has ended.
    let redact = |error: RunError| {
        RunError::new(secrets.redact(&error.message))
            .with_detail(error.detail.iter().map(|line| secrets.redact(line)))
    };
    plan.target.reports.iter().filter_map(|report| write_one(report).err()).map(redact).collect()
}

fn cell(cell: &Cell) -> Value {
    Value::from_pairs([
        ("worker", Value::from(&cell.worker)),
        ("resource", Value::from(&cell.resource)),
        ("layer", Value::from(&cell.layer)),
        ("status", Value::from(cell.status.to_string())),
        ("injected", Value::from(cell.injected.clone())),
        ("observed", Value::from(cell.observed.clone())),
    ])
}

fn injection(injection: &Injection) -> Value {
    let answer = match &injection.answer {
        Answer::Accepted => Some("accepted"),
        Answer::Rejected(detail) => Some(&**detail),
        Answer::Unanswered => None,
    };
    Value::from_pairs([
        ("worker", Value::from(&injection.worker)),
        ("resource", Value::from(&injection.resource)),
        ("value", Value::from(injection.value.clone())),
        ("answer", Value::from(answer)),
    ])
}
