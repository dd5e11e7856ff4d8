//! `junit.xml`: a suite for each run, and a case for each resource at each layer.

use std::io;
use std::time::Duration;

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::document::cells::ValueRow;
use super::document::diagnosis::Diagnoser;
use super::document::parts::{Element, SizeLimits};
use super::document::{self, story, sweep, tested};
use super::markup::is_forbidden;
use super::terminal::plain;
use super::words::{count, number};
use crate::verdict::findings::{Cell, Problem, Status};
use crate::verdict::known::Excuse;
use crate::verdict::lines::shell_words;
use crate::verdict::{Outcome, Verdict};

/// How many FAILURE lines one case quotes, where many workers fail alike.
const FAILURE_LINES: usize = 50;

pub(super) fn render(verdict: &Verdict) -> io::Result<String> {
    let findings = &verdict.findings;
    let mut report = Report::new("resverify");
    report.set_time(Duration::from_micros(findings.duration_us));
    report.add_test_suites(findings.runs.iter().map(suite));
    let has_own_results = !findings.errors.is_empty() || !findings.problems.is_empty();
    if findings.runs.is_empty() || has_own_results || !verdict.unused_known().is_empty() {
        report.add_test_suite(suite(verdict));
    }
    let xml = report.to_string().map_err(io::Error::other)?;
    // Jenkins' xunit plugin refuses a file whose `testsuites` has this attribute. It comes first.
    Ok(xml.replacen(&format!(r#" skipped="{}""#, report.skipped), "", 1))
}

fn suite(run: &Verdict) -> TestSuite {
    let (findings, about) = (&run.findings, &run.findings.about);
    let target = if about.target.is_empty() { "resverify" } else { &about.target };
    let name = match about.name.as_ref().or(about.scenario.as_ref()) {
        Some(name) => format!("{target}.{name}"),
        None => target.into(),
    };
    let mut cases = Cases {
        run,
        diagnoser: Diagnoser::new(findings, SizeLimits::PAGE),
        suite: TestSuite::new(text(&name)),
        name,
    };
    cases.errors();
    cases.problems();
    if findings.sweep.is_empty() {
        cases.cells();
    } else {
        cases.sweep();
    }

    let mut suite = cases.suite;
    suite.set_time(Duration::from_micros(findings.duration_us));
    let properties = [
        ("result", run.outcome().to_string()),
        ("command", shell_words(&about.command)),
        ("directory", about.dir.clone()),
        ("not_covered", about.not_covered.clone().unwrap_or_default()),
    ];
    let properties = properties.into_iter().chain(tested::facts(&[findings]));
    for (name, value) in properties.filter(|(_, value)| !value.is_empty()) {
        suite.add_property((name.replace(' ', "_").as_str(), text(&value).as_str()));
    }
    let mut remarks = Vec::from_iter(story::of_scenario(findings, SizeLimits::PAGE));
    remarks.extend(document::remarks(run, SizeLimits::PAGE));
    if !remarks.is_empty() {
        suite.set_system_out(text(&plain(&remarks)));
    }
    suite
}

struct Cases<'a> {
    run: &'a Verdict,
    diagnoser: Diagnoser<'a>,
    name: String,
    suite: TestSuite,
}

impl<'a> Cases<'a> {
    fn case(&self, group: &str, name: &str, status: TestCaseStatus) -> TestCase {
        let mut case = TestCase::new(text(name), status);
        case.set_classname(text(&format!("{}.{group}", self.name)));
        case
    }

    fn add(&mut self, group: &str, name: &str, status: TestCaseStatus) {
        self.suite.add_test_case(self.case(group, name, status));
    }

    /// A CI follows a case by its name, so that leaves out the step's words, which may hold a port.
    fn step_name(&self, number: usize) -> String {
        match story::find(&self.run.findings, number) {
            Some(step) => format!("step {number} ({})", step.name.as_ref().unwrap_or(&step.kind)),
            None => format!("step {number}"),
        }
    }

    /// A failure or an error, described by `elements`, the steps, and the command that repeats the run.
    fn non_success(
        &self,
        (kind, ty): (NonSuccessKind, &str),
        message: &str,
        mut elements: Vec<Element>,
    ) -> TestCaseStatus {
        elements.extend(story::of_scenario(&self.run.findings, SizeLimits::SCREEN));
        elements.extend(document::repeat(&self.run.findings));
        let mut status = TestCaseStatus::non_success(kind);
        status.set_type(ty).set_message(text(message)).set_description(text(&plain(&elements)));
        status
    }

    fn errors(&mut self) {
        let errors = &self.run.findings.errors;
        let status = errors.first().map_or_else(TestCaseStatus::success, |first| {
            let diagnoses =
                errors.iter().map(|error| Element::Diagnosis(self.diagnoser.error(error)));
            self.non_success((NonSuccessKind::Error, "ERROR"), &first.message, diagnoses.collect())
        });
        self.add("run", "does its work", status);
    }

    /// The group and the name of the case that `problem` belongs to.
    fn case_of(&self, problem: &Problem) -> (&'static str, String) {
        let name = match problem {
            Problem::Unmet { step, .. } => return ("expect", self.step_name(*step)),
            Problem::Exited { instance, .. } => format!("{instance} stays up"),
            Problem::Unproven { resource, .. } => format!("{resource} is proven"),
            Problem::UnprovenCell { resource, layer, .. } => {
                format!("{resource} is proven at {layer}")
            }
            Problem::UncheckedLayer { layer } => format!("{layer} is checked"),
            Problem::TooCoarse { layer, .. } => format!("{layer} is timed"),
            Problem::UnusedKnown { entry } => format!("{entry} still occurs"),
            Problem::NothingChecked {} => "checks something".into(),
        };
        ("run", name)
    }

    fn problems(&mut self) {
        let findings = &self.run.findings;
        let mut cases = IndexMap::<_, Vec<_>>::new();
        for problem in &findings.problems {
            cases.entry(self.case_of(problem)).or_default().push(problem);
        }
        let known =
            findings.known_problems.iter().map(|it| (self.case_of(&it.problem), &it.excuse));
        let known =
            IndexMap::<_, _>::from_iter(known.filter(|(case, _)| !cases.contains_key(case)));
        for ((group, name), excuse) in &known {
            self.add(group, name, excused(excuse));
        }
        for ((group, name), problems) in cases {
            let ty = problems[0].status();
            let first = self.diagnoser.problem(problems[0]);
            let message = first.title.clone();
            let lines = problems.iter().filter_map(|problem| self.run.problem_failure(problem));
            let elements = [Element::Diagnosis(first)].into_iter().chain(failure_lines(lines));
            let status =
                self.non_success((NonSuccessKind::Failure, ty), &message, elements.collect());
            self.add(group, &name, status);
        }
        for step in findings.steps.iter().filter(|step| &*step.kind == "expect") {
            let status = match step.result {
                _ if known.contains_key(&("expect", self.step_name(step.step))) => continue,
                Outcome::Pass => TestCaseStatus::success(),
                Outcome::Error => skipped("the run ended first"),
                Outcome::Fail => continue,
            };
            self.add("expect", &self.step_name(step.step), status);
        }
    }

    /// All workers share a case, so that thousands of them make no more cases than one.
    fn cells(&mut self) {
        let findings = &self.run.findings;
        let mut cases = IndexMap::<_, Vec<(ValueRow, &Cell)>>::new();
        for row in findings.rows() {
            for cell in row {
                cases
                    .entry((cell.step, &cell.resource, &cell.layer))
                    .or_default()
                    .push((row, cell));
            }
        }
        for ((step, resource, layer), cells) in cases {
            let name = match document::is_scenario(findings) {
                true => format!("{resource}, {}", self.step_name(step)),
                false => resource.to_string(),
            };
            let mut case = self.case(layer, &name, self.status(&cells));
            let latencies = cells.iter().filter_map(|(_, cell)| findings.latency(cell));
            if let Some(slowest) = latencies.map(|latency| latency.most).max() {
                case.set_time(Duration::from_micros(slowest));
            }
            self.suite.add_test_case(case);
        }
    }

    fn status(&self, cells: &[(ValueRow<'a>, &'a Cell)]) -> TestCaseStatus {
        let (rows, failed): (Vec<ValueRow>, Vec<&Cell>) =
            cells.iter().copied().filter(|(_, cell)| cell.failed()).unzip();
        let has = |status| cells.iter().any(|(_, cell)| cell.status == status);
        match failed.first() {
            Some(first) => {
                let lines = failed.iter().map(|cell| self.run.cell_failure(cell));
                let cause = Element::Diagnosis(self.diagnoser.loss(&rows));
                let elements = [cause].into_iter().chain(failure_lines(lines)).collect();
                let kind = (NonSuccessKind::Failure, &*first.status.to_string());
                self.non_success(kind, &self.run.cell_failure(first), elements)
            }
            None if has(Status::Unfinished) => skipped("the run ended first"),
            None if let Some(known) = cells.iter().find_map(|(_, cell)| cell.known.as_ref()) => {
                excused(&known.excuse)
            }
            None if has(Status::Match) || has(Status::Refused) => TestCaseStatus::success(),
            None => {
                let why = cells.iter().find_map(|(_, cell)| cell.detail.as_deref());
                skipped(&text(why.unwrap_or("the layer cannot show this resource")))
            }
        }
    }

    /// A case fails only if the sweep does, so that the file agrees with the exit code.
    fn sweep(&mut self) {
        let findings = &self.run.findings;
        for (resource, layers) in sweep::by_resource(&findings.sweep) {
            for (layer, spans) in layers {
                let mut elements = sweep::map(spans.iter().copied());
                let unstable = findings.unstable.iter().filter(|it| {
                    it.resource == *resource && (it.layer == *layer || !it.treatment.is_finding())
                });
                elements.extend(sweep::unstable(unstable, SizeLimits::PAGE));
                let is_blamed = |cell: &Cell| {
                    cell.failed() && cell.resource == *resource && cell.layer == *layer
                };
                let worst = sweep::worst(&spans)
                    .map(|span| (sweep::range(span), sweep::treatment(span.treatment).text));
                let unstable = sweep::first_unstable(findings, resource, layer)
                    .map(|it| (it.value.to_string(), "unstable".into()));
                let finding = worst.or(unstable).filter(|_| findings.cells.iter().any(is_blamed));
                let map = text(&plain(&elements));
                let status = finding.map_or_else(TestCaseStatus::success, |(values, treatment)| {
                    let message = format!("{values} is {treatment}");
                    self.non_success(
                        (NonSuccessKind::Failure, &treatment.to_uppercase()),
                        &message,
                        elements,
                    )
                });
                let mut case = self.case(layer, resource, status);
                case.set_system_out(map);
                self.suite.add_test_case(case);
            }
        }
        if self.run.outcome() == Outcome::Fail && self.suite.failures == 0 {
            let lines = failure_lines(self.run.failures());
            let status =
                self.non_success((NonSuccessKind::Failure, "FAIL"), "the sweep failed", lines);
            self.add("run", "passes", status);
        }
    }
}

fn failure_lines(mut lines: impl Iterator<Item = String>) -> Vec<Element> {
    let literal = |line| Element::Literal("failure".into(), line);
    let mut elements: Vec<_> = lines.by_ref().take(FAILURE_LINES).map(literal).collect();
    if let more @ 1.. = lines.count() {
        let all = number(more + FAILURE_LINES);
        let left_out = format!("{} of {all}; verdict.json has all", count(more, "failure"));
        elements.push(Element::Remark("not shown", left_out));
    }
    elements
}

fn excused(excuse: &Excuse) -> TestCaseStatus {
    skipped(&text(&format!("KNOWN: {}", excuse.reason)))
}

fn skipped(why: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(why);
    status
}

/// Spells out the characters that XML cannot hold.
fn text(raw: &str) -> String {
    raw.chars().fold(String::with_capacity(raw.len()), |mut text, c| {
        if is_forbidden(c) && c != '\n' {
            text.extend(c.escape_default())
        } else {
            text.push(c)
        }
        text
    })
}
