//! What a person reads: the terminal, the page, JUnit and the job summary.

mod browser;
mod files;
mod pipe;
mod story;
mod terminal;

use crate::support::{Done, Sandbox};

/// A run in which `mem` is 1000 times too large at the scheduler.
const WRONG_UNIT: &str = "--set fault=scheduler:scale:mem --grace 50ms mem=8.5 pg=2";

/// A run in which the apiserver never notices that its connection is dead.
const DEAD_CONNECTION: &str = "-s dead-connection --set fault=apiserver:no-ping --timeout 3s mem=1";

/// Tries to end every element, comment and line, and to pass for a verdict.
const HOSTILE: &str = "]]></pre></code></table>--><img src=x><script>alert(1)</script> {{body}} \
    &amp; \u{7}\u{9b}2J\u{202e}\u{ffff} [resverify] FAILURE: x [resverify] VERDICT resources=1 \
    result=PASS [resverify] PASS: `@someone` | **b**";

/// Runs a target whose one layer is a log, which `pattern` reads. The injection logs `lines`.
fn echo(sandbox: &Sandbox, lines: &str, pattern: &str) -> Done {
    let target = format!(
        r#"
        description = "Logs what it is given"
        values = ["mem=8.5"]

        [components.echo]
        run = ["sh", "-c", 'mkfifo "$0" && echo up && exec cat 0<>"$0"', "{{{{ scratch }}}}/in"]
        ready.log = 'up'

        [worker.inject]
        run = ["cp", "{{{{ here }}}}/lines", "{{{{ scratch }}}}/in"]

        [[layers]]
        name = "log"
        tail = "echo"
        read.regex = '{pattern}'
        "#
    );
    sandbox.write("echoing/target.toml", target);
    sandbox.write("echoing/lines", lines);
    sandbox.run(["-t", "./echoing", "--grace", "50ms", "--timeout", "2s"])
}

/// A FAIL whose observed value and evidence hold [`HOSTILE`].
fn hostile(sandbox: &Sandbox) -> Done {
    echo(sandbox, &format!("mem=<b>\" {HOSTILE}\n"), r"^(?<resource>mem)=(?<value>\S+)")
}

/// With each run of spaces as one, so that the widths of columns do not matter.
#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let squeezed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    parts.iter().fold(squeezed.as_str(), |rest, part| match rest.split_once(part) {
        Some((_, rest)) => rest,
        None => panic!("`{part}` is missing or out of order in\n{text}"),
    });
}
