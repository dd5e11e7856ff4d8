//! A scenario that is written as TOML reads back equal.

use std::fmt::Debug;
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;
use nix::sys::signal::Signal;
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::config::action::{Action, ActionKeys, TemplateTable};
use crate::config::catalog;
use crate::config::scalar::{SignalName, Time, WordOr};
use crate::config::scenario::{
    Actions, Check, Expect, Inject, Injected, Launch, LinkChange, Scenario, Settings, Step,
    StepKind, Subject, WorkerAction, WorkerChoice,
};
use crate::source::testing::file;
use crate::source::{At, Node, NodeValue, ToNode};
use crate::template::tree::Tree;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "given", " ", ".", "=", "#", "\"", "\"\"\"", "'", "'''", "\\", "\\n", "\n", "\r\n", "\t",
    "\0", "\u{7f}", "é", "日本", "🦀", "\u{202e}", "[[steps]]", "}}", "{{ value }}",
    "{{ \"'\" ~ worker }}", "a line that is long enough to be split when there are two of them",
];

const FLOATS: &[&str] = &["0.10", "-0.0", "9007199254740993.000000001", "1e-400", "1E+400", "inf"];

fn joined(piece: impl Strategy<Value = &'static str> + 'static) -> BoxedStrategy<String> {
    vec(piece, 0..4).prop_map(|pieces| pieces.concat()).boxed()
}

/// Text that need not be a valid template.
fn text() -> BoxedStrategy<String> {
    joined(prop_oneof![9 => select(PIECES), 1 => Just("{{")])
}

fn template<T: FromStr<Err: Debug> + Debug + 'static>() -> BoxedStrategy<T> {
    joined(select(PIECES)).prop_map(|text| text.parse().unwrap()).boxed()
}

fn name() -> BoxedStrategy<At<String>> {
    text().prop_map(At::from).boxed()
}

fn names() -> BoxedStrategy<Vec<At<String>>> {
    vec(name(), 0..3).boxed()
}

fn time() -> BoxedStrategy<Option<Time>> {
    let nanos = prop_oneof![Just(0), Just(90_000_000_000), 0..=7 * 24 * 3600 * 1_000_000_000_u64];
    of(nanos.prop_map(|nanos| Time(Duration::from_nanos(nanos)))).boxed()
}

fn signal() -> BoxedStrategy<SignalName> {
    select(Signal::iterator().map(SignalName).collect::<Vec<_>>()).boxed()
}

fn table<T: Debug + 'static>(
    key: BoxedStrategy<String>,
    value: BoxedStrategy<T>,
) -> BoxedStrategy<IndexMap<String, T>> {
    vec((key, value), 0..3).prop_map(IndexMap::from_iter).boxed()
}

fn tree() -> BoxedStrategy<Tree> {
    let leaf = prop_oneof![
        template::<String>().prop_map(|text| text.to_node()),
        any::<bool>().prop_map(|value| value.to_node()),
        any::<i64>().prop_map(|number| number.to_node()),
        select(FLOATS).prop_map(|digits| Node::from(NodeValue::Float(digits.into()))),
    ];
    let node = leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(|items| items.to_node()),
            table(template(), inner).prop_map(|members| members.to_node()),
        ]
    });
    node.prop_map(|node| node.read().unwrap()).boxed()
}

fn settings() -> BoxedStrategy<Settings> {
    table(text(), tree())
}

fn action() -> BoxedStrategy<Action> {
    let pairs =
        || -> BoxedStrategy<Option<TemplateTable>> { of(table(text(), template())).boxed() };
    let none = ActionKeys::default;
    let argv = vec(template(), 2..4).prop_map(|words| At::from(words).try_into().ok());
    let run =
        (argv, pairs(), of(template()), of(tree())).prop_map(move |(run, env, stdin, json)| {
            ActionKeys { run, env, json: json.filter(|_| stdin.is_none()), stdin, ..none() }
        });
    let kind = prop_oneof![
        run,
        (template(), of(tree()), pairs()).prop_map(move |(http, json, headers)| ActionKeys {
            http: Some(http),
            json,
            headers,
            ..none()
        }),
        (template(), of(name())).prop_map(move |(send, to)| ActionKeys {
            send: Some(send),
            to,
            ..none()
        }),
        signal().prop_map(move |signal| ActionKeys { signal: Some(signal.into()), ..none() }),
        template().prop_map(move |log| ActionKeys { log: Some(log), ..none() }),
        (template(), template()).prop_map(move |(path, text)| ActionKeys {
            write: Some(path),
            text: Some(text),
            ..none()
        }),
    ];
    let patterns = of((template(), of(template()), of(template()), of(template())));
    (kind, patterns, of(name()), of(template()), time(), of(text()))
        .prop_map(|(mut keys, patterns, on, when, timeout, name)| {
            if let Some((ok, refused, missing, fatal)) = patterns {
                let ok = keys.log.is_none().then_some(ok);
                keys = ActionKeys { ok, refused, missing, fatal, ..keys };
            }
            ActionKeys { on, when, timeout, name, ..keys }.try_into().unwrap()
        })
        .boxed()
}

fn actions() -> BoxedStrategy<Actions> {
    prop_oneof![text().prop_map(WordOr::Word), vec(action(), 0..3).prop_map(WordOr::Items)]
        .prop_map(At::from)
        .boxed()
}

fn launch() -> BoxedStrategy<Launch> {
    (settings(), any::<bool>(), of(name()))
        .prop_map(|(set, ready, alias)| Launch { set, ready, alias })
        .boxed()
}

fn expect() -> BoxedStrategy<Expect> {
    let status = || of(any::<i32>());
    let subject = prop_oneof![
        (actions(), status(), of(template())).prop_map(|(reply, status, equals)| Expect {
            status,
            equals,
            ..Subject::Reply(reply).into()
        }),
        (name(), of(name())).prop_map(|(log, alias)| Expect { alias, ..Subject::Log(log).into() }),
        template().prop_map(|files| Expect::from(Subject::Files(files))),
        (name(), status())
            .prop_map(|(exit, status)| Expect { status, ..Subject::Exit(exit).into() }),
    ];
    (subject, vec(template(), 1..3), of(any::<u64>()), time(), of(actions()))
        .prop_map(|(expect, matches, count, hold, each)| Expect {
            matches,
            count,
            hold,
            each,
            ..expect
        })
        .boxed()
}

fn count() -> impl Strategy<Value = std::num::NonZeroUsize> {
    (1..1000usize).prop_map(|count| count.try_into().unwrap())
}

fn step() -> BoxedStrategy<Step> {
    let injected =
        prop_oneof![Just(Injected::Given), Just(Injected::Next), names().prop_map(Injected::Pairs)];
    let inject = (injected, names(), names(), any::<bool>()).prop_map(
        |(values, remove, rejected, may_fail)| Inject {
            may_fail: may_fail && rejected.is_empty(),
            values,
            remove,
            rejected,
        },
    );
    let check = (time(), of(vec(name(), 1..3)), names(), of(actions()), any::<bool>()).prop_map(
        |(hold, layers, instances, each, throughout)| Check {
            hold,
            layers,
            instances,
            each,
            throughout,
        },
    );
    let change = prop_oneof![
        select(vec![LinkChange::Cut, LinkChange::Stall, LinkChange::Orphan, LinkChange::Heal]),
        time().prop_map(|by| by.map_or(LinkChange::Heal, LinkChange::Lag)),
    ];
    let worker =
        prop_oneof![count().prop_map(WorkerChoice::Number), text().prop_map(WorkerChoice::Name),];
    let kind = prop_oneof![
        select(WorkerAction::ALL.to_vec()).prop_map(StepKind::Worker),
        inject.prop_map(StepKind::Inject),
        check.prop_map(StepKind::Check),
        (name(), launch()).prop_map(|(component, launch)| StepKind::Start { component, launch }),
        (name(), of(signal())).prop_map(|(instance, signal)| StepKind::Stop { instance, signal }),
        (name(), of(signal()), launch()).prop_map(|(instance, signal, launch)| StepKind::Restart {
            instance,
            signal,
            launch
        }),
        name().prop_map(StepKind::Pause),
        name().prop_map(StepKind::Resume),
        (name(), change).prop_map(|(link, change)| StepKind::Link { link, change }),
        (name(), vec(name(), 1..3)).prop_map(|(job, takes)| StepKind::Place { job, takes }),
        name().prop_map(StepKind::Finish),
        actions().prop_map(StepKind::Do),
        expect().prop_map(|expect| StepKind::Expect(expect.into())),
    ];
    (kind, vec(worker.prop_map(At::from), 0..3), of(text()), time(), time())
        .prop_map(|(kind, only, name, after, timeout)| {
            let only = if kind.is_for_workers() { only } else { Vec::new() };
            // A new kind stops the build here: generate it above.
            match kind {
                StepKind::Worker(_)
                | StepKind::Inject(_)
                | StepKind::Check(_)
                | StepKind::Start { .. }
                | StepKind::Stop { .. }
                | StepKind::Restart { .. }
                | StepKind::Pause(_)
                | StepKind::Resume(_)
                | StepKind::Link { .. }
                | StepKind::Place { .. }
                | StepKind::Finish(_)
                | StepKind::Do(_)
                | StepKind::Expect(_) => Step { kind, only, name, after, timeout },
            }
        })
        .boxed()
}

fn scenario() -> impl Strategy<Value = Scenario> {
    let top =
        (text(), of(text()), any::<bool>(), any::<bool>(), settings(), of(names()), of(count()));
    (top, vec(step(), 0..6), vec(step().prop_map(At::from), 0..2)).prop_map(
        |((description, not_covered, in_all, deploy, set, values, workers), mut steps, finally)| {
            steps.push(StepKind::Check(Check::default()).into());
            let scenario = Scenario::new("made", steps);
            Scenario {
                description,
                not_covered,
                in_all,
                deploy,
                set,
                values,
                workers,
                finally,
                ..scenario
            }
        },
    )
}

#[track_caller]
fn assert_round_trip(scenario: &Scenario) {
    let text = scenario.to_toml();
    let read = Scenario::parse(&scenario.name, file(&text));
    assert_eq!(&read.unwrap_or_else(|error| panic!("{error}\n{text}")), scenario, "\n{text}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_scenario_reads_back_equal(scenario in scenario()) {
        assert_round_trip(&scenario);
    }
}

#[test]
fn every_shipped_scenario_reads_back_equal() {
    for name in catalog::built_in_targets() {
        let target = catalog::target(name).unwrap();
        for name in catalog::scenario_names(&target) {
            let scenario = catalog::scenario(&target, &name).unwrap();
            assert_round_trip(&Scenario { is_generic: false, ..scenario });
        }
    }
}

#[test]
fn a_scenario_is_written_in_the_style_of_the_shipped_ones() {
    let text = r#"description = "Restart with a new ratio"
set.ratio = 0.10

[[steps]]
worker = "join"

[[steps]]
name = "write the configuration"
do = { write = "new.conf", text = "ratio = {{ ratio }}\n" }

[[steps]]
restart = "app"
signal = "KILL"
set.flags = [
    "--config-file=a/path/that/is/too/long/to/share/a/line/with/another/new.conf",
    "--leader-elect=true",
]
ready = false

[[steps]]
expect = { log = "app", matches = ['ratio=\d+'], count = 1 }
hold = "1m 30s"

[[finally]]
do.run = ["rm", "new.conf"]
"#;
    assert_eq!(Scenario::parse("s", file(text)).unwrap().to_toml(), text);
}

#[test]
fn a_scenario_without_a_file_has_the_defaults_of_one_and_knows_what_it_reads() {
    let files = Expect {
        matches: vec!["BEGIN".parse().unwrap()],
        ..Subject::Files("{{ tls.cert }}".parse().unwrap()).into()
    };
    let scenario = Scenario::new(
        "s",
        [
            StepKind::Inject(Injected::Given.into()),
            StepKind::Start { component: "scratch".into(), launch: Launch::default() },
            StepKind::Expect(files.into()),
        ],
    );
    let text = "steps = [{ inject = 'given' }, { start = 'scratch' }, \
                { expect = { files = '{{ tls.cert }}', matches = ['BEGIN'] } }]";
    assert_eq!(Scenario::parse("s", file(text)).unwrap(), scenario);
    assert_ne!(Scenario::parse("s", file(&text.replace("cert", "key"))).unwrap(), scenario);
    assert!(scenario.reads("tls") && !scenario.reads("scratch"));
}

#[test]
fn a_mistake_in_a_scenario_without_a_file_shows_no_place() {
    let error = Scenario::new("s", [StepKind::Worker(WorkerAction::Join)]).validate().unwrap_err();
    let error = error.to_string();
    assert!(error.contains("judges nothing") && !error.contains("-->"), "{error}");
}
