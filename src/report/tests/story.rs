//! Steps in words, the tree of the layers, sums, and who is blamed.

use unicode_width::UnicodeWidthStr;

use super::{assert_has, corrupt, findings, screen};
use crate::report::{html, job_summary, junit};
use crate::verdict::event::{ALL_WORKERS, Quantity, StepDescription};
use crate::verdict::findings::{Answer, Cell, Findings, Injection, JobRecord, Status, StepRecord};
use crate::verdict::{Outcome, Verdict};

/// Adds a step that takes 5 ms. `what` is its kind, and then its subject.
pub(super) fn step<'a>(findings: &'a mut Findings, what: &str, text: &str) -> &'a mut StepRecord {
    let (kind, subject) = what.split_once(' ').map_or((what, None), |(a, b)| (a, Some(b.into())));
    let began_us = findings.steps.last().and_then(|last| last.ended_us).unwrap_or(1000) + 1;
    findings.duration_us = began_us + 5000;
    let description = StepDescription {
        text: Some(text.into()),
        subject: subject.clone(),
        ..StepDescription::default()
    };
    findings.steps.push(StepRecord {
        step: findings.steps.len() + 1,
        kind: kind.into(),
        name: subject,
        description,
        began_us,
        ended_us: Some(findings.duration_us),
        result: Outcome::Pass,
        failed_tries: 0,
    });
    findings.steps.last_mut().unwrap()
}

/// Adds the check that all cells belong to.
pub(super) fn check(findings: &mut Findings) -> &mut StepRecord {
    let number = findings.steps.len() + 1;
    findings.cells.iter_mut().for_each(|cell| cell.step = number);
    step(findings, "check", "check every layer")
}

pub(super) fn lose(cell: &mut Cell) {
    (cell.status, cell.observed, cell.lost_here) = (Status::Mismatch, Some("0.1".into()), true);
}

/// `store` feeds both others.
fn forked(workers: usize, spoil: impl Fn(usize, &mut Cell)) -> Findings {
    let feeders = [("scheduler", "store"), ("api", "store")];
    let feeders = feeders.into_iter().map(|(layer, from)| (layer.into(), from.into())).collect();
    Findings { feeders, ..findings(workers, &["mem"], spoil) }
}

fn job(name: &str, worker: &str, amount: &str, finished_step: Option<usize>) -> JobRecord {
    let takes = [("mem".into(), amount.into())].into();
    JobRecord { job: name.into(), worker: worker.into(), takes, step: 1, finished_step }
}

#[track_caller]
fn assert_all_have(findings: Findings, parts: &[&str]) -> Verdict {
    let verdict = Verdict::new(findings);
    let files = [html::render, junit::render, job_summary::render];
    for report in files.map(|render| render(&verdict).unwrap()) {
        assert_has(&report, parts);
    }
    assert_has(&screen(&verdict, 200), parts);
    verdict
}

#[test]
fn every_report_gives_each_step_in_words_that_no_window_cuts_short() {
    let mut findings = findings(1, &["mem"], |_, cell| corrupt(cell));
    let long = "orphan the connections from the-first-scheduler to the-second-apiserver of the run";
    step(&mut findings, "orphan a-link", long);
    step(&mut findings, "do", "run sync").name = Some("flush".into());
    check(&mut findings);
    let verdict = assert_all_have(findings, &[long, "run sync: flush", "check every layer"]);
    for columns in 24..100 {
        let text = screen(&verdict, columns);
        let mut report = text.lines().take_while(|line| !line.contains("report.html"));
        assert_eq!(report.find(|line| line.width() > columns), None, "{text}");
        assert!(text.split_whitespace().collect::<String>().contains(&long.replace(' ', "")));
        assert!(!text.contains("a-link"), "{text}");
    }
}

#[test]
fn a_loss_is_blamed_on_the_feeder_and_not_on_the_layer_before() {
    let at = |layers: &'static [&str]| {
        forked(1, |_, cell| {
            if layers.contains(&&*cell.layer) {
                lose(cell)
            }
        })
    };
    let verdict = assert_all_have(at(&["api"]), &["mem is right at store and wrong at api"]);
    assert_has(
        &screen(&verdict, 100),
        &["\n ✓ store 1.5", "\n ✓ ├─ scheduler 1.5", "\n ✗ └─ api 0.1"],
    );
    let page = html::render(&verdict).unwrap();
    let fed = page.split_once("<ul>").unwrap().1.split_once("</ul>").unwrap().0;
    assert_eq!([fed.matches("<li>").count(), fed.matches("blamed").count()], [2, 1], "{fed}");

    assert_all_have(at(&["scheduler", "api"]), &["right at store and wrong at scheduler and api"]);
}

#[test]
fn a_layer_is_drawn_under_its_feeder_whatever_their_order() {
    let mut findings = forked(1, |_, _| {});
    findings.layers.push("queue".into());
    findings.feeders.insert("queue".into(), "scheduler".into());
    findings.cells.push(Cell { layer: "queue".into(), ..findings.cells[0].clone() });
    lose(&mut findings.cells[3]);
    let verdict = assert_all_have(findings, &["mem is right at scheduler and wrong at queue"]);
    let text = screen(&verdict, 100);
    let tree = text.split_once("├─ scheduler").unwrap().1.split_once("└─ api").unwrap().0;
    assert_has(tree, &["✗ │ └─ queue 0.1 (after 1.0 ms)\n │ logs/a.log:7"]);
}

#[test]
fn a_wrong_sum_says_what_it_should_be_and_why() {
    for (shows, sum, title, why) in [
        (Quantity::Used, "1.25", "amount in use", "job a takes 1 and job b takes 0.25"),
        (Quantity::Free, "0.25", "free amount", "the worker reported 1.5, and job a takes 1 and"),
    ] {
        let mut findings = findings(1, &["mem"], |_, _| {});
        findings.shows.insert("api".into(), shows);
        findings.cells[2].injected = Some(sum.into());
        lose(&mut findings.cells[2]);
        findings.jobs = vec![
            job("over", "w1", "7", Some(2)),
            job("a", "w1", "1", None),
            job("elsewhere", "w2", "7", None),
            job("b", "w1", "0.25", Some(9)),
        ];
        findings.cells.iter_mut().for_each(|cell| cell.step = 3);
        let title = format!("mem is right at scheduler, but its {title} is wrong at api");
        let verdict =
            assert_all_have(findings, &[&title, &format!("should be {sum}, since {why}")]);
        let row = format!("mem 1.5 ✓ 1.5 ✓ 1.5 ✗ 0.1 (should be {sum})");
        assert_has(&screen(&verdict, 100), &[&row]);
    }
}

#[test]
fn a_total_has_a_row_of_its_own() {
    let mut findings = findings(2, &["mem"], |_, _| {});
    // In the middle, so that a cell's place in its row does not tell its layer.
    findings.shows.insert("scheduler".into(), Quantity::Total);
    let mut total = findings.cells[1].clone();
    findings.cells.retain(|cell| cell.layer != total.layer);
    (total.worker, total.injected) = (ALL_WORKERS.into(), Some("4".into()));
    lose(&mut total);
    findings.cells.push(total);
    let said = [
        "mem is right at store, but its total is wrong at scheduler",
        "it should be 4, since w1 reports 1.5 and w2 reports 2.5",
    ];
    let verdict = assert_all_have(findings, &said);
    assert_has(
        &screen(&verdict, 100),
        &["store scheduler (total) api", "(all) total mem 4 ✗ 0.1", "(total) ✗ 1 ", "api ✓ 2 "],
    );
    assert_has(&html::render(&verdict).unwrap(), &["<h1>1 total failed"]);
}

#[test]
fn a_failure_on_the_way_says_when_it_was_seen() {
    let mut findings = findings(1, &["mem"], |_, _| {});
    let shown_us = Some(step(&mut findings, "restart db", "restart db").began_us + 9);
    check(&mut findings);
    lose(&mut findings.cells[1]);
    (findings.cells[1].on_the_way, findings.cells[1].shown_us) = (true, shown_us);
    let said = ["wrong on the way at scheduler", "0.1 (on the way)", "seen during step 1"];
    assert_all_have(findings, &said);
}

#[test]
fn an_injection_without_an_answer_is_named_even_in_a_pass() {
    let mut findings = findings(1, &["mem"], |_, _| {});
    step(&mut findings, "inject", "the worker reports mem=9, which may fail");
    check(&mut findings);
    findings.injections.push(Injection {
        sent_us: None,
        worker: "w1".into(),
        resource: "mem".into(),
        value: Some("9".into()),
        answer: Answer::Unanswered,
        step: 1,
        at_us: 0,
    });
    assert_all_have(findings.clone(), &["(no answer for 1 value)", "mem=9, in step 1: either"]);
    lose(&mut findings.cells[1]);
    assert_all_have(findings, &["step 1 sent 9 and got no answer"]);
}

#[test]
fn a_reason_for_not_checking_names_its_workers_unless_it_holds_for_all() {
    let findings = findings(3, &["mem"], |number, cell| {
        if &*cell.layer == "api" || (&*cell.layer == "scheduler" && number > 1) {
            (cell.status, cell.detail) = (Status::NotChecked, Some("it is too old".into()));
        }
    });
    assert_all_have(
        findings,
        &["mem at api: it is too", "mem at scheduler, for w2 and 1 more: it"],
    );
}
