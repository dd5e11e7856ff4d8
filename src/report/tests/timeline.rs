//! What the timeline draws, and where.

use super::findings;
use super::story::{check, lose, step};
use crate::report::html::timeline;
use crate::verdict::Outcome;
use crate::verdict::findings::{Answer, ExitRecord, Findings, Injection, InstanceRecord};

/// A timeline, read back from its markup.
struct Drawn(String);

impl Drawn {
    fn of(findings: &Findings) -> Self {
        Self(timeline::render(findings).unwrap().to_string())
    }

    /// The right edge of each column, in percent. The first is that of the start.
    fn edges(&self) -> Vec<f64> {
        let head = self.0.split_once("class=lanes").unwrap().0;
        let widths: Vec<_> = head.split("flex-grow:").skip(1).map(number).collect();
        let all: f64 = widths.iter().sum();
        (1..=widths.len()).map(|end| widths[..end].iter().sum::<f64>() / all * 100.0).collect()
    }

    /// Each lane's name, and its items that have a text, with the steps in which they lie.
    fn lanes(&self) -> Vec<String> {
        let edges = self.edges();
        let column = |at: f64| match edges.iter().position(|edge| at < edge - 0.1) {
            Some(step) => step.to_string(),
            None => "end".into(),
        };
        let item = |line: &str| {
            let text = line.split_once("><span>")?.1.split_once('<')?.0;
            let left = number(line.split_once("left:")?.1);
            let right = line.split_once("width:").map(|(_, width)| left + number(width));
            let until = right.map(|right| format!("-{}", column(right)));
            Some(format!(" | {text} {}{}", column(left), until.unwrap_or_default()))
        };
        let lane = |markup: &str| {
            let name = markup.split('>').nth(2).unwrap().split('<').next().unwrap().trim();
            markup
                .split("</section>")
                .next()
                .unwrap()
                .lines()
                .filter_map(item)
                .fold(name.to_owned(), |a, b| a + &b)
        };
        self.0.split("<div class=lane>").skip(1).map(|markup| lane(&format!(">{markup}"))).collect()
    }
}

fn number(text: &str) -> f64 {
    text.split(['%', '"']).next().unwrap().parse().unwrap()
}

fn instance(name: &str, started_us: u64, exit: Option<(u64, &str)>) -> InstanceRecord {
    InstanceRecord {
        worker: None,
        instance: name.into(),
        component: name.split('.').next().unwrap().into(),
        pid: None,
        program: None,
        started_us,
        ready_us: Some(started_us + 100),
        exit_expected: exit.is_some_and(|(_, status)| status.contains("SIG")),
        exit: exit.map(|(at_us, status)| ExitRecord {
            at_us,
            status: status.into(),
            last_lines: Vec::new(),
        }),
    }
}

/// All workers join and inject.
fn begun(mut findings: Findings) -> Findings {
    step(&mut findings, "worker join", "");
    step(&mut findings, "inject", "");
    let sent = (1..=findings.about.workers).rev().map(|number| Injection {
        sent_us: None,
        worker: format!("w{number}").into(),
        resource: "mem".into(),
        value: None,
        answer: Answer::Accepted,
        step: 2,
        at_us: 0,
    });
    findings.injections = sent.collect();
    findings
}

#[test]
fn a_fault_of_a_link_lasts_until_it_is_healed_and_an_orphan_for_good() {
    let mut findings = Findings::default();
    for what in ["lag a", "cut b", "stall a", "orphan a", "heal a", "cut a", "heal a"] {
        step(&mut findings, what, "");
    }
    step(&mut findings, "heal b", "").result = Outcome::Error;
    assert_eq!(
        Drawn::of(&findings).lanes(),
        ["a | orphaned 4-end | delayed 1-3 | delayed, stalled 3-5 | cut 6-7", "b | cut 2-end"]
    );
}

#[test]
fn a_component_is_down_only_while_none_of_its_instances_runs() {
    let mut findings = Findings::default();
    let mut times = Vec::new();
    for what in
        ["pause old", "resume old", "pause old", "stop old", "start db", "start db", "expect"]
    {
        let step = step(&mut findings, what, "");
        step.description.instance = Some("db".into());
        times.push(step.began_us + 2000);
    }
    findings.instances = vec![
        instance("db", 0, Some((times[3], "killed by SIGKILL"))),
        instance("api", 0, Some((times[1], "exit status 3"))),
        instance("db.2", times[4], None),
        instance("db.3", times[5], Some((times[6], "killed by SIGTERM"))),
    ];
    assert_eq!(
        Drawn::of(&findings).lanes(),
        [
            "db | paused 1-2 | paused 3-4 | killed 4-5 | ■ 4",
            "db.3 | ■ 7",
            "api | crashed 2-end | ✗ 2"
        ]
    );
}

#[test]
fn each_of_a_few_workers_has_a_lane_and_the_loss_is_marked_where_it_happened() {
    let mut findings = begun(findings(2, &["mem"], |_, _| {}));
    for what in
        ["worker silence", "place a", "resume db", "worker resume", "finish a", "worker leave"]
    {
        step(&mut findings, what, "").description.workers = vec!["w2".into()];
    }
    check(&mut findings);
    findings.cells[1..3].iter_mut().for_each(lose);
    findings.cells[2].lost_here = false;
    lose(&mut findings.cells[3]);
    (findings.cells[3].on_the_way, findings.cells[3].shown_us) = (true, findings.steps[3].ended_us);
    assert_eq!(
        Drawn::of(&findings).lanes(),
        [
            "w1 | ► 1 | ◆ 2 | ✗ 9",
            "w2 | silent 3-6 | ► 1 | ◆ 2 | ▲ 4 | ▽ 7 | ◄ 8 | ✗ 9",
            "store | ✗ lost 4",
            "scheduler | ✗ lost 9",
            "api | ✗ 9",
        ]
    );
}

#[test]
fn many_workers_that_fared_alike_share_a_lane() {
    let spoil = |number, cell: &mut _| {
        if number == 200 {
            lose(cell)
        }
    };
    let mut findings = begun(findings(200, &["mem"], spoil));
    step(&mut findings, "worker leave", "").description.workers = vec!["w7".into(), "w9".into()];
    check(&mut findings);
    assert_eq!(
        Drawn::of(&findings).lanes()[..3],
        ["197 workers | ► 1 | ◆ 2", "2 workers | ► 1 | ◆ 2 | ◄ 3", "w200 | ► 1 | ◆ 2 | ✗ 4"]
    );

    for number in 10..100 {
        step(&mut findings, "inject", "").description.workers = vec![format!("w{number}").into()];
    }
    let lanes = Drawn::of(&findings).lanes();
    assert!(lanes[0].starts_with("w200 |"), "{lanes:?}");
    assert_eq!(lanes[12], "81 more workers");
}

#[test]
fn a_step_of_5_ms_can_be_seen_beside_one_of_30_s() {
    let mut findings = begun(findings(1, &["mem"], |_, _| {}));
    check(&mut findings).ended_us = Some(30_000_000);
    let edges = Drawn::of(&findings).edges();
    let (short, long) = (edges[2] - edges[1], edges[3] - edges[2]);
    assert!(short > 10.0 && long > 2.0 * short, "{edges:?}");
}

#[test]
fn times_out_of_order_and_hostile_names_stay_inside_the_timeline() {
    let mut findings = begun(findings(1, &["mem"], |_, _| {}));
    step(&mut findings, "cut <x>\"", "<x>\"").began_us = u64::MAX;
    step(&mut findings, "heal <x>\"", "").ended_us = Some(0);
    findings.instances.push(instance("<x>", 900, Some((3, "<x>"))));
    let Drawn(markup) = Drawn::of(&findings);
    assert!(!markup.contains("<x>") && markup.contains("&lt;x&gt;&quot;"), "{markup}");
    let mut places = markup.split("left:").skip(1).chain(markup.split(";width:").skip(1));
    assert!(places.all(|place| (0.0..=100.0).contains(&number(place))), "{markup}");
}
