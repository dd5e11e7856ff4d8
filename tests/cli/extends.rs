//! `extends`, `when` and `version` in a target.

use crate::support::{Done, Sandbox, repository};

const BASE: &str = r#"
description = "The base"
values = ["cpu=4"]
vars.cache.default = false
files."note.txt".template = "note.j2"

[components.cache]
when = "{{ cache }}"
run = ["sh", "-c", "touch held; echo up; exec tail -n +1 -f held"]
ready.log = '^up$'

[components.app]
depends_on = ["cache"]
run = ["sh", "{{ here }}/app.sh", "run", "{{ minor }}"]
ready.log = '^running'
version = { run = ["sh", "{{ here }}/app.sh", "version"], ok = 'app (?<version>1\.(?<minor>\d+))' }

[worker.inject]
run = ["sh", "-c", 'echo "$0=$1" >>held', "{{ resource }}", "{{ value }}"]

[[layers]]
name = "file"
poll.run = ["sh", "-c", "cat held; true"]
read.regex = '^(?<resource>\w+)=(?<value>.*)'

[[layers]]
name = "cache"
tail = "cache"
read.regex = '^(?<resource>\w+)=(?<value>.*)'
"#;

const APP: &str = r#"case $1 in version) echo "the app 1.7, built today" ;; *) echo "running $2"; exec sleep 3600 ;; esac"#;

/// `own` is the target in `mine/`, after its `extends`.
fn sandbox(own: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("base/target.toml", BASE);
    sandbox.write("base/app.sh", APP);
    sandbox.write("base/note.j2", "{{ here }}");
    sandbox.write("mine/target.toml", format!("extends = '../base'\n{own}"));
    sandbox
}

fn run(sandbox: &Sandbox, args: &str) -> Done {
    let _ = std::fs::remove_file(sandbox.dir().join("held"));
    sandbox.run(["-t", "mine"].into_iter().chain(args.split_whitespace()))
}

fn layers(done: &Done) -> Vec<String> {
    serde_json::from_value(done.verdict()["layers"].take()).unwrap()
}

/// A layer like `file`, with `more` keys.
fn layer(name: &str, more: &str) -> String {
    let read = r"read.regex = '^(?<resource>\w+)=(?<value>.*)'";
    format!(
        "[[layers]]\nname = '{name}'\npoll.run = ['sh', '-c', 'cat held; true']\n{read}\n{more}\n"
    )
}

#[test]
fn the_example_in_the_docs_adds_a_layer() {
    let page = std::fs::read_to_string(repository("docs/targets.md")).unwrap();
    let example = page.split("```toml\n").find(|block| block.starts_with("extends")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("mine/target.toml", example.split("```").next().unwrap());
    assert_eq!(
        layers(run(&sandbox, "").passes()),
        ["controller", "scheduler", "apiserver", "journal"]
    );
    run(&sandbox, "-s update").passes();
}

#[test]
fn tables_merge_and_inherited_files_keep_their_own_folder() {
    let sandbox =
        sandbox("values = ['mem=2']\nfiles.'own.txt' = '{{ here }}'\n[vars.cache]\ndefault = true");
    let done = run(&sandbox, "");
    assert_eq!(layers(done.passes()), ["file", "cache"]);
    assert_eq!(done.cell("mem", "cache")["status"], "MATCH");
    assert!(done.read("note.txt").ends_with("/base") && done.read("own.txt").ends_with("/mine"));
}

#[test]
fn layers_merge_by_name_and_a_feeder_goes_before_what_it_feeds() {
    let own = [
        layer("last", ""),
        layer("feeder", ""),
        "[[layers]]\nname = 'cache'\nfrom = 'feeder'\nscale.cpu = 2".into(),
    ];
    let sandbox = sandbox(&own.concat());
    let done = run(&sandbox, "--set cache=true --grace 0");
    assert_eq!(layers(&done), ["file", "feeder", "cache", "last"]);
    done.fails_with(&["resource=cpu layer=cache status=MISMATCH injected=4 observed=4"]);
}

#[test]
fn an_action_or_an_observer_of_another_kind_replaces_the_old_one() {
    let own = "[worker.inject]\nwrite = 'held'\ntext = '{{ resource }}={{ value }}'\n".to_owned()
        + &layer("cache", "");
    assert_eq!(layers(run(&sandbox(&own), "--set cache=true").passes()), ["file", "cache"]);
}

#[test]
fn scenarios_are_inherited_unless_replaced() {
    let sandbox = sandbox("");
    let scenario = |text: &str| {
        format!(
            "steps = [{{ expect = {{ reply.run = ['echo', '{{{{ here }}}}'], matches = ['{text}$'] }} }}]"
        )
    };
    sandbox.write("base/scenarios/kept.toml", scenario("/base"));
    sandbox.write("base/scenarios/replaced.toml", "broken");
    sandbox.write("mine/scenarios/replaced.toml", scenario("/mine"));
    let done = run(&sandbox, "-s all --timeout 5s");
    done.passes().says("run 2 of 3, kept: PASS").says("run 3 of 3, replaced: PASS");
}

#[test]
fn a_mistake_is_shown_in_the_file_that_has_it() {
    run(&sandbox("[components.app]\nredy.log = 'x'"), "").is_refused("mine/target.toml:3:1");
    run(&sandbox("[[layers]]\nname = 'fiel'\ngrace = 1"), "").is_refused("did you mean `file`?");
    let spoilt = sandbox("");
    spoilt.write("base/target.toml", BASE.replace("tail = \"cache\"", "tail = \"cash\""));
    run(&spoilt, "").is_refused("unknown component `cash`").says("base/target.toml:");
    spoilt.write("base/target.toml", "extends = '../mine'");
    run(&spoilt, "").is_refused("this target would extend itself");
    spoilt.write("mine/target.toml", "extends = 'kubernets'");
    run(&spoilt, "").is_refused("did you mean `kubernetes`?").says("mine/target.toml:1:11");
}

#[test]
fn a_component_that_is_left_out_takes_its_layers_with_it() {
    let sandbox = sandbox("");
    let done = run(&sandbox, "");
    assert_eq!(layers(done.passes()), ["file"]);
    assert!(!done.dir.join("logs/cache.log").exists());

    sandbox.write("restart.toml", "steps = [{ restart = 'cache' }, { expect.exit = 'app' }]");
    let done = sandbox.resverify(["-t", "mine", "-s", "restart.toml"]);
    done.exits(2).says("this run has no component `cache`");
    run(&self::sandbox("[[layers]]\nname = 'file'\nwhen = '{{ false }}'"), "")
        .is_refused("leaves out every layer");
    run(&self::sandbox("[components.cache]\nwhen = 'cache'"), "")
        .is_refused("`when` must be an expression");
    run(&self::sandbox("[components.cache]\nwhen = '{{ minor }}'"), "")
        .is_refused("before anything runs");
}

#[test]
fn what_a_missing_layer_fed_is_fed_by_its_feeder() {
    let own = [
        layer("side", ""),
        layer("off", "from = 'file'\nwhen = '{{ false }}'"),
        layer("next", ""),
        layer("named", "from = 'off'"),
    ];
    let feeders = run(&sandbox(&own.concat()), "").passes().verdict()["feeders"].take();
    assert_eq!(feeders, serde_json::json!({ "side": "file", "next": "file", "named": "file" }));
}

#[test]
fn a_layer_that_the_version_cannot_show_is_not_checked() {
    let when = |least| format!("when = '{{{{ not cache and minor | int >= {least} }}}}'");
    let sandbox = sandbox(&[layer("old", &when(7)), layer("new", &when(8))].concat());
    let done = run(&sandbox, "");
    assert_eq!(done.passes().cell("cpu", "old")["status"], "MATCH");
    assert_eq!(done.cell("cpu", "new")["status"], "NOT_CHECKED");
    run(&sandbox, "--strict").fails_with(&["layer=new status=NOT_CHECKED"]);
    // The variable decides, so the version is not needed.
    assert_eq!(layers(run(&sandbox, "--set cache=true").passes()), ["file", "cache"]);
}

#[test]
fn the_version_is_recorded_and_its_groups_are_variables() {
    let sandbox = sandbox("");
    let done = run(&sandbox, "");
    assert!(done.passes().read("logs/app.log").contains("running 7\n"));
    let program = done.verdict()["instances"][0]["program"].take();
    let path = program["path"].as_str().unwrap();
    assert!(path.ends_with("/sh") && program["version"] == "1.7", "{program}");
    assert_eq!(program["size"], std::fs::metadata(path).unwrap().len());
    assert_eq!(done.verdict()["format"], 1);

    sandbox.write("base/app.sh", APP.replace("the app 1.7", "no idea"));
    run(&sandbox, "").passes().says("the version of app is not known");
}
