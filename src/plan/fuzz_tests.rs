//! No target or scenario makes us panic: the built-in ones, changed at seeded random places.

use std::rc::Rc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::config::catalog;
use crate::config::scenario::Scenario;
use crate::config::target::Target;
use crate::plan::{Plan, RunOptions};
use crate::source::{InputError, SourceFile};

/// Whole values, to stand after a key.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "''", "[]", "{}", "[[]]", "[{}]", "['']", "0", "-1", "1e999", "nan", "inf", "true", "false",
    "1979-05-27", "9223372036854775807", "'é'", "'-'", "'-é'", "'='", "['é=-é']", "'..'", "'/'",
    "\"\\u0000\"", "\"\\n\"", "'{{ 1 / 0 }}'", "'{{ [] }}'", "'{{ none }}'", "'{{ port }}'",
    "'{{ value }}'", "'{{ values.x.y }}'", "'{{ worker[9] }}'", "'{{ 9999999999 | date }}'",
    "'é{{ é }}é'", "'{% include 1 %}'", "'(?<value>'", "'$['", "'given'", "'next'", "'leave'",
    "'controller'", "'apiserver'", "{ run = [] }", "{ signal = 0 }", "{ log = '' }", "'1e1000'",
];

/// Pieces, to stand anywhere.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{{", "}}", "{%", "%}", "{#", "\"", "'", "'''", "\\", "[", "]", "(", "\n", "\t", "\r", "\0",
    "é", "日本", "🦀", "\u{301}", "\u{1}", "\u{202e}", " | number", ".", "=", "#",
];

#[derive(Clone, Debug)]
enum Mutation {
    Remove,
    SwapWith(Index),
    Value(&'static str),
    /// The value of another line.
    ValueOf(Index),
    Insert(Index, &'static str),
    EndAt(Index),
}

fn mutations() -> impl Strategy<Value = Vec<(Index, Mutation)>> {
    let mutation = prop_oneof![
        3 => Just(Mutation::Remove),
        2 => any::<Index>().prop_map(Mutation::SwapWith),
        5 => select(VALUES).prop_map(Mutation::Value),
        2 => any::<Index>().prop_map(Mutation::ValueOf),
        4 => (any::<Index>(), select(PIECES)).prop_map(|(at, piece)| Mutation::Insert(at, piece)),
        1 => any::<Index>().prop_map(Mutation::EndAt),
    ];
    vec((any::<Index>(), mutation), 1..3)
}

fn mutated(source: &SourceFile, mutations: &[(Index, Mutation)]) -> SourceFile {
    let is_code = |line: &&str| !line.is_empty() && !line.trim_start().starts_with('#');
    let mut lines: Vec<_> = source.text.lines().filter(is_code).map(String::from).collect();
    for (line, mutation) in mutations {
        let index = line.index(lines.len());
        let line = lines[index].clone();
        let place = |at: &Index| line.floor_char_boundary(at.index(line.len() + 1));
        let with_value = |value: &str| match line.split_once(" = ") {
            Some((key, _)) => format!("{key} = {value}"),
            None => line.clone(),
        };
        lines[index] = match mutation {
            Mutation::Remove => String::new(),
            Mutation::SwapWith(other) => std::mem::replace(other.get_mut(&mut lines), line),
            Mutation::Value(value) => with_value(value),
            Mutation::ValueOf(other) => {
                with_value(other.get(&lines).split_once(" = ").map_or("1", |(_, value)| value))
            }
            Mutation::Insert(at, piece) => [&line[..place(at)], piece, &line[place(at)..]].concat(),
            Mutation::EndAt(at) => line[..place(at)].into(),
        };
    }
    SourceFile {
        name: source.name.clone(),
        text: lines.join("\n"),
        folder: source.folder.clone(),
        base: None,
    }
}

fn dry_run(
    name: &str,
    scenario: Index,
    in_target: bool,
    mutations: &[(Index, Mutation)],
) -> Result<(), InputError> {
    let mut target = catalog::target(name).unwrap();
    let names = catalog::scenario_names(&target);
    let mut scenario = catalog::scenario(&target, scenario.get::<String>(&names)).unwrap();
    if in_target {
        target = Target::parse(name, mutated(target.place.file().unwrap(), mutations))?;
    } else {
        let generic = SourceFile { text: scenario.to_toml(), ..SourceFile::default() };
        let file = scenario.place.file().map_or(&generic, |file| file);
        scenario = Scenario::parse("changed", mutated(file, mutations))?;
    }
    // A variable without a default would end every plan at its first line.
    let needed = target.vars.iter().filter(|(_, variable)| variable.default.is_none());
    let set = needed.map(|(name, _)| format!("{name}=x").parse().unwrap()).collect();
    let options = RunOptions { set, ..RunOptions::default() };
    Plan::new(Rc::new(target), Rc::new(scenario), &options, "id")?.dry_run().map(drop)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_plan_or_an_error_that_can_be_shown(
        name in select(catalog::built_in_targets().collect::<Vec<_>>()),
        scenario: Index,
        in_target: bool,
        mutations in mutations(),
    ) {
        if let Err(error) = dry_run(name, scenario, in_target, &mutations) {
            prop_assert!(error.to_string().starts_with("error: "));
        }
    }
}
