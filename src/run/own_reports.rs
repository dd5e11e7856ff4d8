//! Writes the files that a target makes from the verdict.

use std::fs;
use std::path::Path;

use minijinja::value::{Serde, Value};

use crate::spec::plan::Plan;
use crate::verdict::Verdict;
use crate::verdict::event::RunError;
use crate::verdict::findings::{Answer, Cell, Injection};

/// Removes an earlier run's, which would pass for this one's.
pub(super) fn remove(plan: &Plan, dir: &Path) {
    for name in plan.target.reports.keys() {
        let _ = fs::remove_file(dir.join(name));
    }
}

pub(super) fn write(plan: &Plan, dir: &Path, verdict: &Verdict) -> Result<(), RunError> {
    if plan.target.reports.is_empty() {
        return Ok(());
    }
    let findings = &verdict.findings;
    let scope = plan.scope.with_all([
        ("result", Value::from(verdict.outcome().to_string())),
        ("layers", Value::from(Serde(&findings.layers))),
        ("cells", findings.cells.iter().map(cell).collect()),
        ("injections", findings.injections.iter().map(injection).collect()),
    ]);
    for (name, file) in &plan.target.reports {
        let (path, text) = (dir.join(name), file.render_report(name, &scope)?);
        if !text.trim().is_empty() {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, text));
            written.map_err(|error| RunError::cannot_write(&path, &error))?;
        }
    }
    Ok(())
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
