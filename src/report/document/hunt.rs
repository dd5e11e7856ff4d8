//! A hunt: the story of each finding, and what was tried.

use indexmap::{IndexMap, IndexSet};

use super::parts::{Element, Mark, MarkedText, SizeLimits, Table};
use crate::report::words::{count, duration, list, number};
use crate::verdict::findings::Findings;
use crate::verdict::hunt::{Finding, Hunt, Replays};
use crate::verdict::lines::shell_words;
use crate::verdict::{Outcome, Verdict};

pub(super) fn overview(hunt: &Hunt, verdict: &Verdict, limits: SizeLimits) -> Vec<Element> {
    let (mut elements, runs) = (Vec::new(), &verdict.findings.runs);
    for (index, (finding, run)) in hunt.findings.iter().zip(runs).enumerate() {
        elements.push(Element::Heading(title(hunt, index, run)));
        elements.extend(story(finding, &run.findings, limits));
    }
    if limits.everything {
        elements.extend(tried(hunt).map(Element::Table));
    }
    elements.extend(remarks(hunt, limits));
    // An ERROR prints its causes in a place of their own.
    let errors = verdict.findings.errors.iter().filter(|_| verdict.outcome() != Outcome::Error);
    elements.extend(errors.map(|error| Element::Remark("error", error.message.clone())));
    elements
}

/// That of the finding at `index`. Merged hunts number their findings anew.
pub(crate) fn title(hunt: &Hunt, index: usize, run: &Verdict) -> String {
    let finding = &hunt.findings[index];
    let number = if hunt.seeds.is_empty() { finding.number } else { index + 1 };
    let known = if run.outcome() == Outcome::Pass { " (KNOWN)" } else { "" };
    format!("finding {number}: {}{known}", finding.kind)
}

/// The steps, what was lost, and how to see it again.
pub(crate) fn story(finding: &Finding, run: &Findings, limits: SizeLimits) -> Vec<Element> {
    let mut elements = Vec::from_iter(super::story::steps(run, limits).map(Element::Table));
    let diagnoses = if limits.everything { limits.diagnoses } else { 1 };
    let failures = super::failures(run, SizeLimits { diagnoses, ..limits }).into_iter();
    elements.extend(failures.filter(|element| matches!(element, Element::Diagnosis(_))));
    let mut found = format!("{}, with {}", finding.origin(), count(finding.trial_steps, "step"));
    found.extend((finding.seen > 1).then(|| format!("; {} trials failed alike", finding.seen)));
    elements.push(Element::Remark("found", found));
    let replays = match finding.replays {
        None => "none: the hunt ended first, so it may be longer than it needs to be, or only slow"
            .into(),
        Some(Replays { made, failed: 0 }) => format!("it never came back: 0 of {made} failed"),
        Some(Replays { made, failed }) => format!("{failed} of {made} failed"),
    };
    elements.push(Element::Remark("replays", replays));
    if !finding.also_after.is_empty() {
        let all = finding.also_after.iter().map(|operations| operations.join(" + "));
        elements.push(Element::Remark("also after", list(all, limits.rows / 4)));
    }
    let restarted = finding
        .operations
        .iter()
        .find_map(|it| it.strip_prefix("restart:").or(it.strip_prefix("crash:")));
    if let Some(name) = restarted.filter(|_| finding.kind.contains(":unreachable")) {
        let hint = format!(
            "a new instance must show the values itself. If {name} does not log what it holds \
             when it starts, use --without restart:{name},crash:{name}"
        );
        elements.push(Element::Remark("note", hint));
    }
    elements.push(Element::Literal("scenario".into(), format!("{}/scenario.toml", run.about.dir)));
    elements.push(Element::Literal("replay".into(), shell_words(&run.about.command)));
    elements
}

/// For each operation, the trials that had it, and those that had it during each fault.
pub(crate) fn tried(hunt: &Hunt) -> Option<Table> {
    let faults: Vec<_> = hunt.operations.keys().filter(|it| hunt.pairs.contains_key(*it)).collect();
    let during = faults.iter().map(|fault| format!("in {fault}"));
    let mut table = Table::new(["operation".into(), "trials".into()].into_iter().chain(during));
    let entry = |trials: Option<&u64>| match trials {
        None | Some(0) => Mark::Skipped.with(""),
        Some(trials) => MarkedText::from(number(*trials as usize)),
    };
    table.rows.extend(hunt.operations.iter().map(|(name, trials)| {
        let during = faults.iter().map(|fault| entry(hunt.pairs[*fault].get(name)));
        [name.as_str().into(), entry(Some(trials))].into_iter().chain(during).collect()
    }));
    (hunt.judged > 0).then_some(table)
}

pub(crate) fn remarks(hunt: &Hunt, limits: SizeLimits) -> Vec<Element> {
    let mut elements = Vec::new();
    if hunt.trials > 0 {
        let (used, unused): (Vec<_>, Vec<_>) = hunt.operations.iter().partition(|(_, it)| **it > 0);
        let used =
            used.iter().map(|(name, trials)| format!("{name} ({})", number(**trials as usize)));
        let mut tried = format!(
            "{} in {}, {} a minute, with {} for a value to arrive",
            count(hunt.trials as usize, "trial"),
            duration(hunt.search_us),
            hunt.trials.saturating_mul(60_000_000) / hunt.search_us.max(1),
            duration(hunt.recovery_us),
        );
        tried.extend((used.len() > 0).then(|| format!(". They had {}", list(used, usize::MAX))));
        elements.push(Element::Remark("tried", tried));
        if !unused.is_empty() {
            let names = list(unused.iter().map(|(name, _)| name), usize::MAX);
            elements.push(Element::Remark(
                "not tried",
                format!("{names}: no trial with that could be judged, or none had it"),
            ));
        }
    }
    let mut by_reason = IndexMap::<_, IndexSet<_>>::new();
    for (name, why) in &hunt.unused {
        by_reason.entry(why).or_default().insert(name);
    }
    for (why, names) in by_reason {
        elements
            .push(Element::Remark("not used", format!("{}: {why}", list(names, limits.rows / 2))));
    }
    for it in hunt.unjudged.iter().take(limits.rows / 4) {
        let trials = count(it.trials as usize, "trial");
        elements.push(Element::Remark(
            "not judged",
            format!("{trials}: {} (see {})", it.reason, it.dir),
        ));
    }
    elements
}

/// `None` for a hunt that was cut short or could not do its work.
pub(super) fn headline(hunt: &Hunt, outcome: Outcome) -> Option<String> {
    let trials = count(hunt.judged as usize, "trial");
    (outcome != Outcome::Error).then(|| match hunt.findings.len() {
        0 => format!("No value was lost in {trials}"),
        found if outcome == Outcome::Pass => {
            format!("{} in {trials}", count(found, "KNOWN finding"))
        }
        found => format!("{} in {trials}", count(found, "finding")),
    })
}

pub(super) fn subject(hunt: &Hunt) -> String {
    match hunt.seeds.len() {
        0 => format!("hunt with seed {}", hunt.seed),
        hunts => count(hunts, "hunt"),
    }
}
