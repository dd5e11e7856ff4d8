//! What is checked before a run accepts what the run does, and `--dry-run` shows it.

use super::SMALLEST;
use crate::support::Sandbox;

/// Each `@NAME@` is a place for a template.
const PLACES: &str = r#"
values = ["cpu=4"]
ports = ["web"]
env.X = "@env@"
files.f = "@file@"
setup = [{ run = ["echo", "7"], ok = '(?<found>\d)' }, { run = ["true", "@setup@"] }]
cleanup.run = ["true", "@cleanup@"]
reports.r = "@report@"

[components.app]
run = ["sh", "-c", "exec sleep 600", "@command@"]
url = "http://127.0.0.1:{{ port.web }}"
headers.X = "@header@"
ready.run = ["true", "@ready@"]

[components.outside]
ready.run = ["true", "@outside@"]

[worker]
join.run = ["true", "@join@"]
leave.run = ["true", "@leave@"]
inject.run = ["sh", "-c", 'echo "$0" >held', "{{ value }}", "@inject@"]

[[layers]]
name = "poll"
poll.run = ["sh", "-c", 'cat held || true', "{{ resource }}", "@poll@"]

[[layers]]
name = "probe"
probe.run = ["sh", "-c", 'test "$0" -le "$(cat held || echo 0)" || echo no', "{{ value }}", "@probe@"]
probe.refused = '^no$'
"#;

const STEPS: &str = r#"
steps = [
    { worker = "join" },
    { inject = "given" },
    { check = true, each.run = ["true", "@each@"] },
    { do.run = ["true", "@do@"] },
    { expect = { reply.run = ["echo", "x@reply@"], matches = ['x@matches@'] } },
    { worker = "leave" },
]
"#;

/// Those that are not known everywhere, each of which stands for its kind.
const VARIABLES: [&str; 8] =
    ["dir", "resources", "found", "instance", "now", "worker", "resource", "held"];

fn write_both(sandbox: &Sandbox, uses: &[(&str, &str)]) {
    for (name, text) in [("target.toml", PLACES), ("steps.toml", STEPS)] {
        let fill = |(index, part): (usize, &str)| match index % 2 {
            0 => part.to_owned(),
            _ => {
                let here = uses.iter().filter(|(place, _)| *place == part);
                here.map(|(_, name)| format!("{{% if {name} %}}{{% endif %}}")).collect()
            }
        };
        sandbox.write(name, text.split('@').enumerate().map(fill).collect::<String>());
    }
}

#[test]
fn a_run_knows_every_variable_where_the_rehearsal_allows_it() {
    let sandbox = Sandbox::new();
    let args = ["-t", "target.toml", "-s", "steps.toml"];
    let places = [PLACES, STEPS].into_iter().flat_map(|text| text.split('@').skip(1).step_by(2));
    let (mut allowed, mut table) = (Vec::new(), String::new());
    for place in places {
        table += &format!("\n{place}:");
        for name in VARIABLES {
            write_both(&sandbox, &[(place, name)]);
            if sandbox.resverify(args.into_iter().chain(["--dry-run"])).code == 0 {
                allowed.push((place, name));
                table += &format!(" {name}");
            }
        }
    }
    assert_eq!(
        table,
        "
env: dir resources
file: dir resources
setup: dir resources found now
cleanup: dir resources now
report: resources
command: dir resources found instance
header: dir resources found instance
ready: dir resources found instance now
outside: dir resources instance now
join: dir resources found now worker resource held
leave: dir resources found now worker resource held
inject: dir resources found now worker resource held
poll: dir resources found now worker resource
probe: dir resources found now worker resource held
each: dir resources found now worker resource held
do: dir resources found now worker resource held
reply: dir resources found now worker held
matches: dir resources worker"
    );
    write_both(&sandbox, &allowed);
    sandbox.run(args).passes();
}

#[test]
fn what_setup_finds_may_be_a_number() {
    let sandbox = Sandbox::new();
    let setup = r#"setup = [
        { run = ["echo", "41"], ok = '(?<found>\d+)' },
        { run = ["cat"], json.n = "{{ found | number }}", ok = ':41}' },
        { run = ["echo", "n={{ found | int + 1 }}"], ok = 'n=42' },
    ]"#;
    sandbox.write("t.toml", [setup, SMALLEST].concat());
    sandbox.run(["-t", "t.toml", "cpu=4"]).passes();
}

#[test]
fn a_value_is_refused_also_beside_what_setup_finds() {
    let sandbox = Sandbox::new();
    let setup = r#"
        setup = { run = ["echo", "41"], ok = '(?<found>\d+)' }
        worker.inject = { run = ["cat"], stdin = "set {{ found }} {{ value }}" }
        layers = [{ name = "a", poll.run = ["echo", "{{ resource }}"] }]"#;
    sandbox.write("t.toml", setup);
    sandbox.run(["-t", "t.toml", "model=a b"]).is_refused("`a b` is not one word");
}

#[test]
fn a_dry_run_shows_input_and_bodies_but_no_secret() {
    let sandbox = Sandbox::new();
    let target = r#"
        vars.key = { secret = true }
        components.api.url = "unix:api.sock"
        setup = { write = "key", text = "key={{ key }}" }
        worker.inject = { http = "PUT /{{ worker }}", json = "{{ values | number }}" }
        [[layers]]
        name = "api"
        poll = { run = ["cat"], stdin = "open\nget {{ resource }}" }"#;
    sandbox.write("t.toml", target);
    let done = sandbox.resverify(["-t", "t.toml", "--dry-run", "--set", "key=hunter2", "cpu=4.5"]);
    done.exits(0).prints("  write key\n    | key=");
    done.prints("  PUT /resverify-worker\n    | {\"cpu\":4.5}\n");
    done.prints("    cat\n      | open\n      | get cpu\n");
    assert!(!done.stdout.contains("hunter2"), "{done}");
}
