//! One instance's answer must not pass for another's.

use super::run;
use crate::support::{Sandbox, repository};

const START: &str = "{ expect = { log = 'api', matches = ['listening'] }, as = 'first' },
    { worker = 'join' }, { inject = 'given' }, { start = 'api', as = 'second' }";

/// Where the server listens, and its `url`.
const ONE_ADDRESS: [(&str, &str); 4] = [
    ("127.0.0.1:{{ port.all }}", "http://127.0.0.1:{{ port.all }}"),
    (
        "127.0.0.1:{{ port.all }}",
        "http://{{ '127.1' if '.' in instance else 'LocalHost' }}:{{ port.all }}/",
    ),
    ("api.sock", "unix:api.sock"),
    ("api.sock", "unix:{{ dir ~ '/logs/../' if '.' in instance else '' }}api.sock"),
];

fn component(name: &str, (address, url): (&str, &str), if_taken: &str) -> String {
    let script = repository("testdata/http/serve.pl");
    format!(
        r#"[components.{name}]
        run = ["perl", {script:?}, "{address}", "{if_taken}"]
        ports = ["own"]
        url = "{url}"
        ready.log = "started"
        "#
    )
}

fn target(address: (&str, &str), if_taken: &str) -> String {
    let top = r#"values = ["mem=8"]
        ports = ["all"]
        files.values = ""
        worker.inject = { write = "values", text = "{{ resource }}={{ value }}" }
        [[layers]]
        name = "api"
        poll.http = "GET /"
        read.regex = '(?<resource>.+)=(?<value>.+)'
        "#;
    top.to_owned() + &component("api", address, if_taken)
}

#[test]
fn the_first_instance_does_not_answer_for_the_second() {
    for address in ONE_ADDRESS {
        let steps = format!("{START}, {{ check = true, instances = ['second'] }}");
        run(&Sandbox::new(), &target(address, "wait"), &steps, "")
            .errs_with("api.2 shares an address with api")
            .says("the component's own `ports`");
    }
}

#[test]
fn the_second_instance_does_not_answer_for_the_first() {
    let steps = format!(
        "{START}, {{ expect = {{ log = 'second', matches = ['listening'] }} }},
        {{ check = true, instances = ['first'] }}"
    );
    run(&Sandbox::new(), &target(ONE_ADDRESS[2], "replace"), &steps, "")
        .errs_with("api shares an address with api.2");
}

#[test]
fn one_component_does_not_answer_for_another() {
    let target = target(ONE_ADDRESS[0], "wait").replace("\"started\"", "\"listening\"")
        + &component("replica", ONE_ADDRESS[1], "wait")
        + "depends_on = ['api']\n[[layers]]\nname = 'replica'\npoll.http = 'GET /'\n"
        + "read.regex = '(?<resource>.+)=(?<value>.+)'";
    run(&Sandbox::new(), &target, "", "").errs_with("replica shares an address with api");
}

#[test]
fn a_standby_may_wait_for_the_address() {
    let steps = format!(
        "{START}, {{ check = true, instances = ['first'] }}, {{ stop = 'first' }},
        {{ check = true, instances = ['second'] }}"
    );
    run(&Sandbox::new(), &target(ONE_ADDRESS[0], "wait"), &steps, "").passes();
}

#[test]
fn instances_with_addresses_of_their_own_run_side_by_side() {
    let steps = format!(
        "{START}, {{ check = true, instances = ['first'] }}, {{ check = true, instances = ['second'] }}"
    );
    let host = "127.0.0.{{ 2 if '.' in instance else 1 }}:{{ port.all }}";
    for address in [
        ("127.0.0.1:{{ port.own }}", "http://127.0.0.1:{{ port.own }}"),
        (host, &format!("http://{host}")),
        ("{{ instance }}.sock", "unix:{{ instance }}.sock"),
    ] {
        run(&Sandbox::new(), &target(address, "wait"), &steps, "").passes();
    }
}
