//! The test client: it turns commands on stdin into requests, and prints the controller's answers.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{self, ExitCode};
use std::thread;
use std::time::{Duration, Instant};

use super::wire;

const UNREACHABLE: &str = "enter_ctx: invalid\n";

/// How long a change waits for a controller that is away, and the pause between its tries.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// How long `quit` waits for an answer. The controller also learns of it when the process ends.
const QUIT_TIME: Duration = Duration::from_millis(250);

/// Lines to print: `Ok` to go on after them, `Err` to exit with a failure.
type CommandResult = Result<String, String>;

pub(super) fn run() -> ExitCode {
    let mut client = Client::default();
    let mut lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
    loop {
        let line = lines.next().unwrap_or_else(|| b"quit".to_vec());
        let line = String::from_utf8_lossy(&line);
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let is_last = matches!(*words, ["quit" | ".."]);
        let tag = client.tag.take();
        let reply = if is_last { client.quit() } else { client.execute(&words) };
        let reply = match tag {
            Some(tag) => tagged(reply, &tag),
            None => reply,
        };

        let (Ok(text) | Err(text)) = &reply;
        let mut stdout = io::stdout().lock();
        let printed = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        if reply.is_err() || printed.is_err() {
            return ExitCode::FAILURE;
        }
        if is_last {
            return ExitCode::SUCCESS;
        }
    }
}

/// A caller that tags a command can tell its answer from a late one, and goes on without any.
fn tagged(reply: CommandResult, tag: &str) -> CommandResult {
    let text = reply.or_else(|text| if text == UNREACHABLE { Ok(text) } else { Err(text) })?;
    Ok(text.lines().map(|line| format!("{line} #{tag}\n")).collect())
}

#[derive(Default)]
struct Client {
    masters: String,
    name: Option<String>,
    is_worker: bool,
    joined_as: Option<String>,
    /// For the answer to the next command.
    tag: Option<String>,
    /// How long an answer may take, if not for ever.
    answer_time: Option<Duration>,
    connection: Option<ControllerConnection>,
}

impl Client {
    fn execute(&mut self, words: &[&str]) -> CommandResult {
        match *words {
            [] => {}
            ["set", "masters", masters] => self.masters = masters.into(),
            ["set", "myname", name] => self.name = Some(name.into()),
            ["tag", tag] => self.tag = Some(tag.into()),
            ["worker"] => self.is_worker = true,
            ["client"] => self.connection = Some(self.connect()?),
            ["join"] => return self.join(),
            ["resupdate", ref rest @ ..] => return self.report("update", rest, &["-n", "-v"]),
            ["resremove", ref rest @ ..] => return self.report("remove", rest, &["-n"]),
            ["jobplace", job, "-m", host, ref rest @ ..] => {
                return self.report(&format!("place {job} {host}"), rest, &["-n", "-v"]);
            }
            ["jobfinish", job] => return self.ask_patiently(&format!("finish {job}")),
            ["resval", "-n", name, "-m", host] => return self.ask(&format!("value {name} {host}")),
            ["resall"] => return self.ask("all"),
            ["refresh"] => return self.ask("refresh"),
            _ => return Ok(format!("unknown command: {}\n", words.join(" "))),
        }
        Ok(String::new())
    }

    fn join(&mut self) -> CommandResult {
        let Some(name) = self.name.clone().filter(|_| self.is_worker) else {
            return Err("host join failed: give `set myname NAME` and `worker` first\n".into());
        };
        let reply = self.ask_patiently(&format!("join {name} {}", process::id()))?;
        self.joined_as = Some(name);
        Ok(reply)
    }

    /// Sends the operands of `words`, which must repeat `flags` in order.
    fn report(&mut self, verb: &str, words: &[&str], flags: &[&str]) -> CommandResult {
        let pairs = words.as_chunks::<2>().0;
        let in_order = pairs.iter().zip(flags.iter().cycle()).all(|([flag, _], due)| flag == due);
        if words.is_empty() || !words.len().is_multiple_of(2 * flags.len()) || !in_order {
            return Ok(format!("usage: repeat {}, each with its word\n", flags.join(" and ")));
        }
        let operands: Vec<&str> = pairs.iter().map(|[_, operand]| *operand).collect();
        self.ask_patiently(&format!("{verb} {}", operands.join(" ")))
    }

    fn quit(&mut self) -> CommandResult {
        self.answer_time = Some(QUIT_TIME);
        match self.joined_as {
            Some(_) => self.ask("leave"),
            None => Ok(String::new()),
        }
    }

    /// Sends a request once, and never again: a retry could hide the loss that a test looks for.
    fn ask(&mut self, request: &str) -> CommandResult {
        let connection = self.connect()?;
        self.connection.insert(connection).ask(request, self.answer_time)
    }

    /// As [`Client::ask`], but it tries for a while to connect.
    fn ask_patiently(&mut self, request: &str) -> CommandResult {
        let began = Instant::now();
        loop {
            match self.connect() {
                Err(text) if text == UNREACHABLE && began.elapsed() < PATIENCE => {
                    thread::sleep(RETRY_PAUSE);
                }
                connection => return self.connection.insert(connection?).ask(request, None),
            }
        }
    }

    /// The present connection, or a new one if the controller has closed that.
    fn connect(&mut self) -> Result<ControllerConnection, String> {
        if let Some(connection) = self.connection.take().filter(ControllerConnection::is_open) {
            return Ok(connection);
        }
        let stream = self.masters.split(',').find_map(|master| wire::connect(master).ok());
        let mut connection = ControllerConnection(BufReader::new(stream.ok_or(UNREACHABLE)?));
        if let Some(host) = &self.joined_as {
            connection.ask(&format!("resume {host} {}", process::id()), self.answer_time)?;
        }
        Ok(connection)
    }
}

struct ControllerConnection(BufReader<TcpStream>);

impl ControllerConnection {
    /// The controller sends nothing but answers, so an open connection is one with nothing to read.
    fn is_open(&self) -> bool {
        let stream = self.0.get_ref();
        let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            && stream.set_nonblocking(false).is_ok()
    }

    /// Gives a whole answer or none, so that half a list is never printed.
    fn ask(&mut self, request: &str, limit: Option<Duration>) -> CommandResult {
        self.0.get_ref().set_read_timeout(limit).map_err(|_| UNREACHABLE)?;
        let sent = self.0.get_mut().write_all(format!("{request}\n").as_bytes());
        sent.map_err(|_| UNREACHABLE)?;
        let mut text = String::new();
        loop {
            match wire::read_line(&mut self.0).map_err(|_| UNREACHABLE)?.as_str() {
                wire::DONE => return Ok(text),
                wire::FAILED => return Err(text),
                line => text.extend([line, "\n"]),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_marks_every_line_and_excuses_only_a_controller_that_is_away() {
        let answer = Ok("io: accepted\nmem: accepted\n".into());
        assert_eq!(tagged(answer, "7"), Ok("io: accepted #7\nmem: accepted #7\n".into()));
        assert_eq!(tagged(Err(UNREACHABLE.into()), "7"), Ok("enter_ctx: invalid #7\n".into()));
        assert!(tagged(Err("host is not joined\n".into()), "7").is_err());
    }
}
