//! Replies that are compressed, or start with a byte order mark.

use assert_cmd::Command;

use super::Server;
use crate::support::Sandbox;

fn gzipped(script: &str, input: &[u8]) -> Vec<u8> {
    Command::new("sh").args(["-c", script]).write_stdin(input).unwrap().stdout
}

#[test]
fn a_gzipped_reply_is_read() {
    let server = Server::new(|_, answer| {
        answer.headers.push("Content-Encoding: gzip".into());
        answer.body = gzipped("gzip", &answer.body);
    });
    Sandbox::new().run_target(&server.target(), "", "").passes();
}

#[test]
fn the_limit_on_a_reply_holds_after_decoding() {
    let body = gzipped("head -c 257M /dev/zero | gzip -1", b"");
    let server = Server::new(move |_, answer| {
        answer.headers.push("Content-Encoding: gzip".into());
        answer.body = body.clone();
    });
    let steps = "{ do.http = 'GET /' }, { expect = { reply.run = ['true'], status = 0 } }";
    Sandbox::new()
        .run_target(&server.target(), steps, "")
        .errs_with("longer than the limit of 256 MiB");
}

#[test]
fn json_may_start_with_a_byte_order_mark() {
    let server = Server::new(|_, answer| drop(answer.body.splice(..0, "\u{feff}".bytes())));
    let anchored = server.target() + r"poll.ok = '^\{'";
    Sandbox::new().run_target(&anchored, "", "").passes();

    let of_a_command = r#"
        values = ["mem=8"]
        files.store = "\uFEFF{}"
        worker.inject = { write = "store", text = "\uFEFF{ \"mem\": {{ value }} }" }
        layers = [{ name = "file", poll.run = ["cat", "store"], read.members = "$" }]"#;
    Sandbox::new().run_target(of_a_command, "", "").passes();
}
