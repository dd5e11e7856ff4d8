//! `restart` finds a layer that does not reconnect to the component that feeds it.

use crate::support::{Sandbox, repository};

/// A chain of three. Each copies its feeder's file, and one that is `deaf` does so only from the
/// instance that ran when it started.
const TARGET: &str = r#"
values = ["mem=8"]
vars.deaf.default = ""
files.worker = ""
files."worker.pid" = ""
files."copy.sh" = '''
echo $$ > "$1.pid"
first=$(cat "$2.pid")
cp "$2" "$1.new" && mv "$1.new" "$1"
echo ready
while sleep 0.01; do
    if [ "$1" != "{{ deaf }}" ] || [ "$(cat "$2.pid")" = "$first" ]; then
        cp "$2" "$1.new" && mv "$1.new" "$1"
    fi
done
'''
worker.inject.run = ["sh", "-c", 'echo "$1" > new && mv new worker', "-", "{{ resource }}={{ value }}"]
"#;

fn target() -> String {
    let link = |pair: &[&str]| {
        let (feeder, name) = (pair[0], pair[1]);
        let needs = if feeder == "worker" { String::new() } else { format!("'{feeder}'") };
        format!(
            "[components.{name}]\nrun = ['sh', 'copy.sh', '{name}', '{feeder}']\n\
             ready.log = 'ready'\ndepends_on = [{needs}]\n\
             [[layers]]\nname = '{name}'\npoll.run = ['cat', '{name}']\n\
             read.regex = '(?<resource>.+)=(?<value>.+)'\n"
        )
    };
    let chain = ["worker", "controller", "scheduler", "apiserver"];
    TARGET.to_owned() + &chain.windows(2).map(link).collect::<String>()
}

#[test]
#[ignore = "takes seconds of CPU"]
fn restart_finds_a_layer_that_does_not_reconnect() {
    let sandbox = Sandbox::new();
    sandbox.write("target.toml", target());
    let scenario = repository("harness/sim/scenarios/restart.toml");
    let run = |more: &[&str]| {
        sandbox.run(["-t", "target.toml", "-s", scenario.to_str().unwrap()].iter().chain(more))
    };
    run(&[]).passes();
    for (layer, step) in [("scheduler", 7), ("apiserver", 11)] {
        let done = run(&["--timeout=3s", &format!("--set=deaf={layer}")]);
        let cell = done.exits(1).cell("mem", layer);
        assert_eq!((&cell["lost_here"], &cell["step"]), (&true.into(), &step.into()), "{done}");
    }
}

#[test]
fn every_shipped_restart_is_followed_by_an_injection_and_a_check() {
    for target in ["harness/sim", "harness/kubernetes", "harness/slurm", "src/cli/tools/starter"] {
        let args =
            ["-t", &format!("{}/{target}", repository("").display()), "-s", "restart", "--dry-run"];
        let done = Sandbox::new().resverify(args);
        let steps = done.exits(0).stdout.lines().filter(|line| line.starts_with("step "));
        let steps: String = steps.collect();
        assert!(steps.contains(", restart"), "{done}");
        for after in steps.split(", restart").skip(1) {
            let injected = after.split_once(", inject");
            assert!(injected.is_some_and(|(_, rest)| rest.contains(", check")), "{done}");
        }
    }
}
