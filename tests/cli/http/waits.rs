//! HTTP status 429 and 503, and the waits that they ask for.

use std::time::Duration;

use serde_json::Value;

use super::{Answer, Request, Server};
use crate::support::{Done, Sandbox};

const SECOND: Duration = Duration::from_secs(1);

/// These tests count requests, so no poll may come between the steps' own to time a value. None
/// goes to an instance that is not known to be ready.
#[track_caller]
fn run(sandbox: &Sandbox, target: &str, first_steps: &str, args: &str) -> Done {
    let target = target.replace("url =", "run = ['tail', '-f', '/dev/null']\nurl =");
    let steps = format!(
        "{{ restart = 'api', ready = false }}, {first_steps}
        {{ worker = 'join' }}, {{ inject = 'given' }}, {{ check = true }}"
    );
    sandbox.run_target(&target, &steps, args)
}

fn refuse(answer: &mut Answer, status: u16, headers: &[&str]) {
    let headers = headers.iter().map(|header| header.to_string()).collect();
    *answer = Answer { status, headers, body: b"error: busy".into() };
}

/// 0 for the injection that is being answered, 1 for the request after it, and so on.
fn since_injection(requests: &[Request]) -> Option<usize> {
    Some(requests.len() - 1 - requests.iter().position(|request| request.is_put)?)
}

/// The time from each request that got `status` to the next request.
fn pauses_after(server: &Server, status: u16) -> Vec<Duration> {
    let requests = server.requests();
    let pairs = requests.windows(2).filter(|pair| pair[0].status == status);
    pairs.map(|pair| pair[1].at - pair[0].at).collect()
}

#[test]
fn an_injection_is_sent_again_after_the_wait() {
    let by_its_own_clock =
        ["Date: Sun, 06 Nov 1994 08:49:37 GMT", "Retry-After: Sun, 06 Nov 1994 08:49:38 GMT"];
    for (headers, wait) in [
        (vec!["Retry-After: 1"], SECOND),
        (by_its_own_clock.into(), SECOND),
        (vec!["Retry-After: 0"], SECOND / 10),
        (vec!["Retry-After: soon"], SECOND / 10),
        (vec![], SECOND / 10),
    ] {
        let server = Server::new(move |requests, answer| {
            if since_injection(requests) == Some(0) {
                refuse(answer, 429, &headers);
            }
        });
        run(&Sandbox::new(), &server.target(), "", "").passes();
        assert!(matches!(pauses_after(&server, 429)[..], [pause] if pause >= wait));
        assert_eq!(server.requests().iter().filter(|request| request.is_put).count(), 2);
    }
}

#[test]
fn a_wait_beyond_the_time_limit_holds_back_every_request() {
    for header in ["Retry-After: 3600", "Retry-After: 9999999999999999999"] {
        let server = Server::new(move |_, answer| refuse(answer, 429, &[header]));
        run(&Sandbox::new(), &server.target(), "", "").errs_with("HTTP status 429");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn an_injection_that_gets_a_503_is_not_sent_again() {
    let server = Server::new(|requests, answer| {
        if since_injection(requests) == Some(0) {
            refuse(answer, 503, &["Retry-After: 1"]);
        }
    });
    run(&Sandbox::new(), &server.target(), "", "").errs_with("HTTP status 503");
    assert_eq!(since_injection(&server.requests()), Some(0));
}

#[test]
fn a_poll_waits_and_counts_from_when_it_is_sent() {
    for status in [429, 503] {
        let server = Server::new(move |requests, answer| {
            if since_injection(requests) == Some(1) {
                refuse(answer, status, &["Retry-After: 1"]);
            }
        });
        let sandbox = Sandbox::new();
        let done = run(&sandbox, &server.target(), "", "");
        assert!(matches!(pauses_after(&server, status)[..], [pause] if pause >= SECOND));
        let history = done.passes().read("history.jsonl");
        let first_sight = history.lines().find(|line| line.contains(r#"{"value":"8"}"#)).unwrap();
        let look = &serde_json::from_str::<Value>(first_sight).unwrap()["event"]["looked"];
        assert!(look["began"].as_u64().unwrap() >= 1_000_000, "{look}");
        assert_eq!(history.contains("the server asked for a wait"), status == 429);
    }
}

#[test]
fn a_wait_that_outlasts_the_timeout_fails_no_value_that_has_arrived() {
    let server = Server::new(|requests, answer| {
        if since_injection(requests) == Some(2) {
            refuse(answer, 429, &["Retry-After: 2"]);
        }
    });
    run(&Sandbox::new(), &server.target(), "", "--timeout 100ms --grace 0").passes();
    assert!(pauses_after(&server, 429)[0] >= 2 * SECOND);
}

#[test]
fn a_503_does_not_put_off_the_look_at_the_timeout() {
    let down_for = |polls: usize| {
        Server::new(move |requests, answer| {
            if since_injection(requests).is_some_and(|count| (1..=polls).contains(&count)) {
                refuse(answer, 503, &["Retry-After: 3600"]);
            }
        })
    };
    run(&Sandbox::new(), &down_for(1).target(), "", "--timeout 1s").passes();
    run(&Sandbox::new(), &down_for(2).target(), "", "--timeout 1s")
        .fails_with(&["resource=mem layer=api status=UNREACHABLE injected=8 observed=<none>"]);
}

#[test]
fn a_429_is_an_answer_where_the_files_say_so() {
    let refusing = |headers: &'static [&str]| {
        Server::new(|requests, answer| {
            if since_injection(requests) == Some(0) {
                refuse(answer, 429, headers);
            }
        })
    };
    let target = |server: &Server| server.target().replace("json =", "refused = 'error'\njson =");
    run(&Sandbox::new(), &target(&refusing(&[])), "", "").exits(1).prints("status=REJECTED");
    run(&Sandbox::new(), &target(&refusing(&["Retry-After: 0"])), "", "").passes();

    let steps = "{ expect = { reply.http = 'PUT /', status = 429 } },";
    run(&Sandbox::new(), &refusing(&["Retry-After: 3600"]).target(), steps, "").passes();
}

#[test]
fn the_wait_after_a_429_does_not_count_as_settling() {
    let server = Server::new(|requests, answer| {
        if since_injection(requests) == Some(2) {
            refuse(answer, 429, &["Retry-After: 1"]);
        }
    });
    let sandbox = Sandbox::new();
    let verdict = run(&sandbox, &server.target(), "", "--settle 3s").passes().verdict();
    assert!(verdict["cells"][0]["gap_us"].as_u64() >= Some(1_000_000), "{verdict}");
}
