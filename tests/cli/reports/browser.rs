//! `report.html` in a real browser.

use std::fs;

use super::{assert_in_order, hostile};
use crate::support::Sandbox;

/// Opens every row as a click would, and writes down what the browser then shows.
const PROBE: &str = r#"<script>
/** @type {string} */
const before = document.body.innerText;
document.querySelectorAll("summary").forEach((/** @type {HTMLElement} */ row) => row.click());
const [lost, card] = [".track .lost", ".timeline"].map((it) => document.querySelector(it));
const isLossShown = lost && lost.getBoundingClientRect().right <= card.getBoundingClientRect().right
  && getComputedStyle(lost).color != getComputedStyle(lost).backgroundColor;
document.body.textContent = [
  `foreign=${document.querySelectorAll("img, script, link, iframe").length - 1}`,
  `overflows=${document.documentElement.scrollWidth > innerWidth}`,
  `background=${getComputedStyle(document.body).backgroundColor}`,
  `loss=${isLossShown}`,
  `CLOSED ${before} OPENED ${document.body.innerText}`,
].join(" ");
</script>"#;

/// What [`PROBE`] finds in the run's page.
fn probe(sandbox: &Sandbox, flags: &[&str]) -> String {
    let page = fs::read_to_string(sandbox.path("run/report.html")).unwrap();
    let policy = "default-src 'none';";
    assert!(page.contains(policy));
    let page = page.replacen(policy, "default-src 'none'; script-src 'unsafe-inline';", 1);
    let page = sandbox.write("probed.html", page + PROBE);

    let profile = tempfile::tempdir().unwrap();
    let mut chromium = assert_cmd::Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).args(flags);
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    let output = chromium.arg("--dump-dom").arg(page).timeout(crate::support::PATIENCE).unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    dom.split_once("<body>").unwrap().1.into()
}

#[test]
#[ignore = "needs Chromium"]
fn a_row_opens_to_its_evidence() {
    let sandbox = Sandbox::new();
    sandbox.run(super::WRONG_UNIT.split(' '));
    let shown = probe(&sandbox, &["--window-size=1100,800"]);
    let (closed, opened) = shown.split_once("OPENED").unwrap();
    assert_in_order(
        closed,
        &[
            "foreign=0 overflows=false background=rgb(246, 247, 249)",
            "✗ FAIL",
            "mem is right at controller and wrong at scheduler",
            "resource=mem value=8500",
            "Values",
            "Latency",
            "Timeline",
        ],
    );
    let passing_evidence = "resource=pg value=2";
    assert!(!closed.contains(passing_evidence) && opened.contains(passing_evidence), "{shown}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_hostile_log_stays_text_in_a_dark_and_narrow_window() {
    let sandbox = Sandbox::new();
    hostile(&sandbox);
    let shown =
        probe(&sandbox, &["--window-size=500,800", "--blink-settings=preferredColorScheme=0"]);
    assert_in_order(
        &shown,
        &[
            "foreign=0 overflows=false background=rgb(15, 18, 23)",
            "&lt;img src=x&gt;&lt;script&gt;alert(1)&lt;/script&gt; {{body}} &amp;amp;",
            "Timeline",
        ],
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_fault_and_the_loss_are_in_sight_in_a_narrow_window() {
    let sandbox = Sandbox::new();
    sandbox.run(super::DEAD_CONNECTION.split(' ')).exits(1);
    let shown = probe(&sandbox, &["--window-size=500,800"]);
    assert_in_order(&shown, &["overflows=false", "loss=true", "Timeline", "orphaned", "✗ lost"]);
}
