//! A layer that is read from a reply or a command that does not end.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::run_target;

/// Each start of the stream's command leaves its id in `pid`, and goes on at the end of the journal.
const TARGET: &str = r#"
values = ["mem=8"]
files.journal = ""
worker.inject.run = ["sh", "-c", 'echo "$1 $2" >>journal', "-", "{{ resource }}", "{{ value }}"]
[[layers]]
name = "feed"
read.regex = '^(?<resource>\w+) (?<value>\d+)$'
stream.ok = '^open'
stream.run = ["sh", "-c", """
    if [ -e down ]; then echo "it is down" >&2; exit 1; fi
    n=$(wc -l <journal); echo $$ >pid; echo open; exec tail -n +$((n + 1)) -f journal"""]
"#;

const FIRST: &str = "{ worker = 'join' }, { inject = 'given' }, { check = true }";
const BREAK: &str = "{ do.run = ['sh', '-c', 'touch down; p=$(cat pid); kill $p; while [ -e /proc/$p ]; do :; done'] }";

#[test]
fn a_stream_that_breaks_is_opened_again_before_the_next_injection() {
    let steps = format!(
        "{FIRST}, {BREAK}, {{ do.run = ['rm', 'down'] }}, {{ inject = 'next' }}, {{ check = true }}"
    );
    let done = run_target(TARGET, &steps, "--strict");
    done.passes().prints("the stream of feed was broken for ");
    assert_eq!(done.read("logs/feed.stream"), "open\nmem 8\nopen\nmem 9\n");
}

#[test]
fn a_stream_that_stays_broken_confirms_nothing() {
    let done =
        run_target(TARGET, &format!("{FIRST}, {BREAK}, {{ check = true, timeout = '500ms' }}"), "");
    done.fails_with(&[
        "resource=mem layer=feed status=UNREACHABLE injected=8 observed=<none> step=5",
    ]);
    done.prints("the stream is broken").prints("it is down");
}

#[test]
fn a_reply_is_read_line_by_line_however_it_is_cut_into_pieces() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut watchers: Vec<TcpStream> = Vec::new();
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").unwrap();
            match path.strip_prefix("/set/") {
                None => watchers.push(client),
                // The last digit is lost on its way, and comes in a piece of its own otherwise.
                Some(value) => {
                    let pieces = ["{\"mem\":", &value[..1], &value[1..2], "}\n"];
                    let watcher = watchers.last_mut().unwrap();
                    pieces.iter().for_each(|piece| watcher.write_all(piece.as_bytes()).unwrap());
                }
            }
        }
    });
    let target = format!(
        "components.api.url = '{url}'\nworker.inject.http = 'PUT /set/{{{{ value }}}}'
        layers = [{{ name = 'watch', stream.http = 'GET /watch', read.members = '$' }}]"
    );
    run_target(&target, "", "--grace 0 mem=12").passes();
    run_target(&target, "", "--grace 0 mem=123")
        .fails_with(&["resource=mem layer=watch status=MISMATCH injected=123 observed=12"]);
}

#[test]
fn a_stream_is_for_all_workers_and_its_fatal_line_ends_the_run() {
    let echo = TARGET.replace(r#"journal"""]"#, r#"journal""", "{{ values | length }}"]"#);
    run_target(&echo, "", "").is_refused("a `stream` is one `run` or `http` for all workers");
    run_target(&format!("{TARGET}stream.fatal = '^mem 8'"), "", "--timeout 1h")
        .errs_with("the stream of feed failed");
}

/// A server that has its values in a folder of its own, and a stream that begins with them.
const SNAPSHOT: &str = r#"
values = ["mem=8"]
components.db = { run = ["sh", "-c", "echo 'mem 3' >state; echo up; exec tail -f /dev/null"], ready.log = 'up' }
worker.inject.run = ["sh", "-c", 'echo "$1 $2" >>state', "-", "{{ resource }}", "{{ value }}"]
[[layers]]
name = "db"
read.regex = '^(?<resource>\w+) (?<value>\d+)$'
stream.ok = '^mem 3'
stream.run = ["sh", "-c", 'tail -n +1 -f state 2>&1 | while read -r l; do case $l in *truncated) exit ;; esac; echo "$l"; done']
"#;

#[test]
fn the_state_that_a_stream_begins_with_proves_no_injection() {
    let lost = SNAPSHOT.replace(">>state", ">/dev/null").replace("stream.ok = '^mem 3'", "");
    run_target(&lost, "", "--timeout 500ms mem=3")
        .fails_with(&["resource=mem layer=db status=UNREACHABLE injected=3 observed=<none>"]);
}

#[test]
fn a_new_instance_must_show_the_values_itself() {
    let steps = format!("{FIRST}, {{ restart = 'db' }}, {{ check = true, timeout = '1s' }}");
    let done = run_target(SNAPSHOT, &steps, "");
    assert!(done.exits(1).failures()[0].ends_with(" step=5"), "{done}");
}
