//! One instance's answer must not pass for another's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::{env, fs};

use crate::support::{Sandbox, eventually};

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

/// The server is this test program, started again to run just this test with these variables set.
const SERVER_TEST: &str = "http::shared_address::a_standby_may_wait_for_the_address";
const ADDRESS: &str = "RESVERIFY_TEST_SERVE_AT";
const IF_TAKEN: &str = "RESVERIFY_TEST_IF_TAKEN";

/// Serves the file `values` at HOST:PORT or a socket's path. If that is in use, it waits until it
/// is free, or with `replace`, removes the socket.
fn serve(address: &str, if_taken: &str) -> ! {
    eprintln!("started");
    if if_taken == "replace" {
        let _ = fs::remove_file(address);
    }
    if address.contains(':') {
        answer_all(|| TcpListener::bind(address), TcpListener::accept)
    } else {
        answer_all(|| UnixListener::bind(address), UnixListener::accept)
    }
}

fn answer_all<Listener, Stream: Read + Write, Peer>(
    bind: impl Fn() -> io::Result<Listener>,
    accept: impl Fn(&Listener) -> io::Result<(Stream, Peer)>,
) -> ! {
    let mut listener = None;
    eventually("the address is free", || {
        listener = bind().ok();
        listener.is_some()
    });
    let listener = listener.unwrap();
    eprintln!("listening");
    loop {
        let (mut client, _) = accept(&listener).unwrap();
        let request = BufReader::new(&mut client).lines().map_while(Result::ok);
        request.take_while(|line| !line.is_empty()).for_each(drop);
        let values = fs::read_to_string("values").unwrap();
        let _ = write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{values}");
    }
}

fn component(name: &str, (address, url): (&str, &str), if_taken: &str) -> String {
    let program = env::current_exe().unwrap();
    format!(
        r#"[components.{name}]
        run = [{program:?}, "--exact", "{SERVER_TEST}", "--nocapture"]
        env.{ADDRESS} = "{address}"
        env.{IF_TAKEN} = "{if_taken}"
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
        Sandbox::new()
            .run_target(&target(address, "wait"), &steps, "")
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
    Sandbox::new()
        .run_target(&target(ONE_ADDRESS[2], "replace"), &steps, "")
        .errs_with("api shares an address with api.2");
}

#[test]
fn one_component_does_not_answer_for_another() {
    let target = target(ONE_ADDRESS[0], "wait").replace("\"started\"", "\"listening\"")
        + &component("replica", ONE_ADDRESS[1], "wait")
        + "depends_on = ['api']\n[[layers]]\nname = 'replica'\npoll.http = 'GET /'\n"
        + "read.regex = '(?<resource>.+)=(?<value>.+)'";
    Sandbox::new().run_target(&target, "", "").errs_with("replica shares an address with api");
}

#[test]
fn a_standby_may_wait_for_the_address() {
    if let (Ok(address), Ok(if_taken)) = (env::var(ADDRESS), env::var(IF_TAKEN)) {
        serve(&address, &if_taken);
    }
    let steps = format!(
        "{START}, {{ check = true, instances = ['first'] }}, {{ stop = 'first' }},
        {{ check = true, instances = ['second'] }}"
    );
    Sandbox::new().run_target(&target(ONE_ADDRESS[0], "wait"), &steps, "").passes();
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
        Sandbox::new().run_target(&target(address, "wait"), &steps, "").passes();
    }
}
