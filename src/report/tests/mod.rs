//! The reports of verdicts that would be slow or hard to get from a run.

mod story;
mod timeline;

use unicode_width::UnicodeWidthStr;

use super::terminal::style::Style;
use super::{Verbosity, html, job_summary, junit, terminal};
use crate::verdict::Verdict;
use crate::verdict::event::{About, Evidence};
use crate::verdict::findings::{Cell, Findings, Status};
use crate::verdict::sweep::{Span, Treatment};

const LAYERS: [&str; 3] = ["store", "scheduler", "api"];

fn about(workers: usize) -> About {
    About { target: "t".into(), dir: "/run".into(), workers, ..About::default() }
}

/// Each worker injects its own number; `spoil` may then change any cell.
fn findings(workers: usize, resources: &[&str], spoil: impl Fn(usize, &mut Cell)) -> Findings {
    let mut cells = Vec::new();
    for number in 1..=workers {
        let text = format!("worker w{number} has the value {number}.5 now").into();
        let right = Cell {
            worker: format!("w{number}").into(),
            status: Status::Match,
            injected: Some(format!("{number}.5").into()),
            observed: Some(format!("{number}.5").into()),
            latency_us: Some(number as u64 * 1000),
            evidence: Some(Evidence { source: "/run/logs/a.log:7".into(), text }),
            ..Cell::default()
        };
        for (resource, layer) in resources.iter().flat_map(|name| LAYERS.map(|layer| (name, layer)))
        {
            let mut cell =
                Cell { resource: (*resource).into(), layer: layer.into(), ..right.clone() };
            spoil(number, &mut cell);
            cells.push(cell);
        }
    }
    Findings {
        about: about(workers),
        layers: LAYERS.map(Into::into).into(),
        cells,
        ..Findings::default()
    }
}

fn corrupt(cell: &mut Cell) {
    if &*cell.layer == "scheduler" {
        (cell.status, cell.observed, cell.latency_us) =
            (Status::Mismatch, Some("0.1".into()), None);
    }
}

fn window(columns: usize) -> Style {
    Style { columns: Some(columns), unicode: true, ..Style::default() }
}

fn screen(verdict: &Verdict, columns: usize) -> String {
    terminal::results(verdict, &window(columns), Verbosity::Normal)
}

/// With each run of spaces as one, so that the widths of columns do not matter.
#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let squeezed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(
            squeezed.contains(part),
            "no `{part}` in\n{}",
            &text[..text.floor_char_boundary(6000)]
        );
    }
}

#[test]
fn five_thousand_failing_workers_fit_every_report() {
    let resources = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let verdict = Verdict::new(findings(5000, &resources, |_, cell| corrupt(cell)));

    let text = screen(&verdict, 100);
    assert!(text.lines().count() < 100, "{text}");
    assert_has(
        &text,
        &["store ✓ 40,000 2.5 s 4.5 s 5.0 s 5.0 s", "The first 20 of 40,000 failures"],
    );

    let page = html::render(&verdict).unwrap();
    assert!(page.len() < 3 << 20, "{}", page.len());
    assert_eq!(page.matches(".5 at scheduler").count(), 40_000);

    let cases = junit::render(&verdict).unwrap();
    assert!(cases.len() < 100 << 10, "{}", cases.len());
    assert_has(&cases, &["failures=\"8\"", "4,950 failures of 5,000"]);
    assert!(job_summary::render(&verdict).unwrap().len() < 16 << 10);
}

#[test]
fn the_last_worker_s_failure_comes_first() {
    let last = |number, cell: &mut Cell| {
        if number == 600 {
            corrupt(cell)
        }
    };
    let verdict = Verdict::new(findings(600, &["mem"], last));
    assert_has(&screen(&verdict, 100), &["w600 mem 600.5 ✓ 600.5 ✗ 0.1 ✓ 600.5"]);
    let page = html::render(&verdict).unwrap();
    let values = page.split_once("<h2>Values").unwrap().1;
    assert!(values.find(">w600<").unwrap() < values.find(">w1<").unwrap());
    assert!(values.find("<td>w600<").unwrap() < values.find("<td>w1<").unwrap());
    assert_has(values, &["<td>w599<td>599.5"]);
}

#[test]
fn no_line_of_the_report_is_wider_than_the_window() {
    let resources = ["メモリの大きさ", "example.com/a-resource-with-a-rather-long-name", "mem"];
    let verdict = Verdict::new(findings(1, &resources, |_, cell| corrupt(cell)));
    for columns in 30..120 {
        let text = screen(&verdict, columns);
        let mut report = text.lines().take_while(|line| !line.starts_with("[resverify]"));
        assert_eq!(report.find(|line| line.width() > columns), None, "at {columns}:\n{text}");
        assert_has(&text, &["✗ 0.1"]);
    }
    let text = screen(&verdict, 120);
    let rows = text.lines().filter(|line| line.matches('✓').count() == 2);
    let starts: Vec<_> = rows.map(|row| row.split('✗').next().unwrap().width()).collect();
    assert_eq!(starts, [starts[0]; 3], "{text}");
}

#[test]
fn a_pass_shows_its_caveats() {
    let mut findings =
        findings(1, &["mem", "cpu"], |_, cell| match (&*cell.resource, &*cell.layer) {
            ("mem", "store") => cell.unproven = true,
            ("mem", "scheduler") => cell.inexact = true,
            ("mem", _) => cell.status = Status::NotChecked,
            (_, "api") => cell.wrong_values = vec!["9".into()],
            _ => {}
        });
    findings.notes.push("a log was rotated".into());
    findings.about.not_covered = Some("A crash.".into());
    let verdict = Verdict::new(findings);
    let text = screen(&verdict, 200);
    assert_has(&text, &["mem 1.5 ~ 1.5 (unproven) ~ 1.5 (inexact) - (not checked)"]);
    for report in [
        text,
        html::render(&verdict).unwrap(),
        junit::render(&verdict).unwrap(),
        job_summary::render(&verdict).unwrap(),
    ] {
        let said = ["mem at store: ", "mem at scheduler: ", "mem at api: ", "cpu at api (9): "];
        assert_has(&report, &said);
        assert_has(&report, &["a log was rotated", "A crash."]);
    }
}

#[test]
fn a_sweep_is_reported_as_its_map() {
    let span = |layer: &str, treatment, [from, to]: [&str; 2]| Span {
        resource: "mem".into(),
        layer: layer.into(),
        series: "whole numbers".into(),
        treatment,
        from: from.into(),
        to: to.into(),
        share: None,
        observed: Some("-128".into()),
        command: vec!["resverify".into(), format!("mem={from}"), "a b".into()],
    };
    let sweep = vec![
        span("store", Treatment::Held, ["0", "999"]),
        span("scheduler", Treatment::Held, ["0", "127"]),
        span("scheduler", Treatment::Corrupted, ["128", "999"]),
        span("api", Treatment::Held, ["0", "999"]),
    ];
    let verdict =
        Verdict::new(Findings { sweep, ..findings(1, &["mem"], |_, cell| corrupt(cell)) });
    let (text, cases) = (screen(&verdict, 120), junit::render(&verdict).unwrap());
    assert_has(
        &text,
        &["store, api whole numbers 0 to 999 ✓ held", "✗ corrupted 128 shows as -128 [1]"],
    );
    assert_has(&cases, &["failures=\"1\"", "message=\"128 to 999 is corrupted\""]);
    for report in
        [text, cases, html::render(&verdict).unwrap(), job_summary::render(&verdict).unwrap()]
    {
        assert_has(&report, &["128 to 999", "128 shows as -128", "resverify mem=128 "]);
        assert!(!report.contains("is right at"), "{report}");
    }
}

#[test]
fn a_job_summary_that_is_cut_says_so() {
    let mut findings = findings(1, &["mem"], |_, _| {});
    findings.notes = (0..8).map(|number| format!("{number}{}", "<".repeat(5000))).collect();
    findings.about.not_covered = Some("A crash.".into());
    let summary = job_summary::render(&Verdict::new(findings)).unwrap();
    assert!(summary.len() < 50 << 10);
    assert_has(&summary, &["A crash.", "do not fit here"]);
}

#[test]
fn hostile_text_stays_text_wherever_the_templates_put_it() {
    const HOSTILE: &str = "<x>\"{{ 1 }}\u{202e}";
    let mut findings = findings(300, &[HOSTILE], |_, cell| {
        corrupt(cell);
        cell.layer = format!("{}{HOSTILE}", cell.layer).into();
        cell.detail = Some(HOSTILE.into());
        let (source, text) = (format!("/run/{HOSTILE}:7"), format!("{HOSTILE} 0.1 {HOSTILE}"));
        cell.evidence = Some(Evidence { source: source.into(), text: text.into() });
    });
    findings.layers = LAYERS.map(|layer| format!("{layer}{HOSTILE}").into()).into();
    findings.about.target = HOSTILE.into();
    findings.about.command = vec![HOSTILE.into()];
    findings.notes.push(HOSTILE.into());
    let verdict = Verdict::new(findings);
    let escaped = r"&lt;x&gt;&quot;{{ 1 }}\u{202e}";
    let page = html::render(&verdict).unwrap();
    assert_has(&page, &[&format!("<pre>\n{escaped} <mark>0.1</mark> {escaped}\n</pre>")]);
    for report in [page, job_summary::render(&verdict).unwrap()] {
        assert_has(&report, &[escaped]);
        assert!(!report.contains("<x>") && !report.contains('\u{202e}'));
        assert!(!report.contains("&amp;lt;"), "text was escaped twice");
    }
}

#[test]
fn a_page_folds_all_but_the_failed_and_the_latest_of_many_checks() {
    let mut many = findings(1, &["cpu", "mem", "disk"], |_, _| {});
    let check = |step| many.cells.iter().map(move |cell| Cell { step, ..cell.clone() });
    many.cells = (1..=1000).flat_map(check).collect();
    for (cell, text) in [(0, "of the first"), (9, "of the second"), (8999, "of the last")] {
        many.cells[cell].evidence = Some(Evidence { source: "log".into(), text: text.into() });
    }
    many.cells[0].status = Status::Mismatch;
    many.cells[9].unproven = true;
    let page = html::render(&Verdict::new(many)).unwrap();
    assert_has(
        &page,
        &["of the first", "of the last", "checks 751 to 976", "1 of 3 with a caveat"],
    );
    assert!(!page.contains("of the second") && page.len() < 200_000, "{}", page.len());
}
