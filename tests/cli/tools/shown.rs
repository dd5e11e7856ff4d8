//! `list`, `schema`, `completions` and `man`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{SMALLEST, built_in_targets, read};
use crate::support::Sandbox;

fn output(args: &str) -> String {
    Sandbox::new().resverify(args.split(' ')).exits(0).stdout.clone()
}

fn subcommands() -> Vec<String> {
    let help = output("--help");
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help");
    let names: Vec<_> = names.map(String::from).collect();
    assert!(names.contains(&"doctor".into()), "{help}");
    names
}

/// Every table in `schema` that has keys of its own.
fn tables(schema: &Value) -> impl Iterator<Item = &Value> {
    let all = schema["definitions"].as_object().unwrap().values().chain([schema]);
    all.filter(|table| table.get("properties").is_some())
}

#[test]
fn list_shows_every_built_in_target_and_its_scenarios_load() {
    let overview = output("list");
    for name in built_in_targets() {
        assert!(overview.lines().any(|line| line.starts_with(&format!("{name}: "))), "{overview}");
        assert!(output(&format!("list {name}")).contains("\nScenarios, for -s NAME:\n  default "));
    }
}

#[test]
fn list_shows_all_about_a_target_on_disk() {
    let sandbox = Sandbox::new();
    let top = r#"
        description = "Mine\u001b[2J"
        values = ["cpu=4"]
        vars.site = { env = "SITE", help = "Where it is" }
        vars.flags.default = ["-v", 2.50, { a = true }]
        vars.key = { default = "hunter2", secret = true }"#;
    sandbox.write("mine/target.toml", [top, SMALLEST].concat());
    sandbox.write(
        "mine/scenarios/slow.toml",
        "description = 'Slow'\nin_all = false\nsteps = [{ check = true }]",
    );
    assert_eq!(
        sandbox.resverify(["list", "mine"]).exits(0).stdout,
        r#"mine: Mine\u{1b}[2J

Layers, in the order that a value travels:
  file  polled

Values, unless you give NAME=VALUE:
  cpu  4

Variables, for --set VAR=VALUE:
  site   Where it is
         required; environment: SITE
  flags  default: ["-v", 2.50, {a = true}]
  key    default: not shown

Scenarios, for -s NAME:
  default  Join, inject the values once, and check every layer
  remove   Remove the last of the target's values, and keep the others
           `-s all` leaves it out
  slow     Slow
           `-s all` leaves it out
  update   Raise every value, then raise and lower it in quick succession
           `-s all` leaves it out
"#
    );
}

#[test]
fn every_key_of_the_schemas_is_described_there_and_in_the_docs() {
    let targets =
        ["targets", "layers", "actions"].map(|it| read(&format!("docs/{it}.md"))).concat();
    let scenarios = read("docs/scenarios.md") + &targets;
    for (kind, page, known) in
        [("target", &targets, "depends_on"), ("scenario", &scenarios, "finally")]
    {
        let schema: Value = serde_json::from_str(&output(&format!("schema {kind}"))).unwrap();
        let mut keys = BTreeSet::new();
        for table in tables(&schema) {
            assert_eq!(table["additionalProperties"], false, "a typo would pass in {table}");
            for (key, about) in table["properties"].as_object().unwrap() {
                assert!(about["description"].is_string(), "`{key}` has no description");
                keys.insert(key.as_str());
            }
        }
        assert!(keys.contains(known));
        keys.retain(|key| {
            !page.contains(&format!("`{key}`")) && !page.contains(&format!("`{key} = "))
        });
        assert!(keys.is_empty(), "the docs lack these keys of a {kind}: {keys:?}");
    }
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", output("completions bash"));
    for (typed, completed) in [("doc", "doctor"), ("--dry", "--dry-run"), ("init --fr", "--from")] {
        let script = r#"source ./completions; COMP_WORDS=(resverify "$@"); COMP_CWORD=$#
            _resverify resverify "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
        let mut bash = sandbox.command("bash");
        bash.args(["-c", script, "bash"]).args(typed.split(' '));
        assert_eq!(sandbox.finish(bash).exits(0).stdout.trim_end(), completed);
    }
}

#[test]
fn other_shells_get_every_subcommand() {
    let names = subcommands();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = output(&format!("completions {shell}"));
        assert!(names.iter().all(|name| script.contains(name)), "{script}");
    }
}

#[test]
fn the_man_page_has_every_subcommand_with_its_flags() {
    let page = output("man");
    assert_eq!(page.matches("\n.TH resverify 1 ").count(), 1, "{page}");
    for name in subcommands() {
        let (_, rest) = page.split_once(&format!("\n.SS \"resverify {name}\"\n")).expect(&name);
        let part = rest.split("\n.S").next().unwrap().replace(r"\-", "-");
        let help = output(&format!("{name} -h"));
        let flags = help.split_whitespace().filter(|word| word.starts_with("--"));
        for flag in flags.map(|flag| flag.trim_end_matches(|c: char| !c.is_alphanumeric())) {
            assert!(part.contains(flag), "`{name}` lacks {flag}:\n{part}");
        }
    }
}
