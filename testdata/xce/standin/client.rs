//! `xce_test`, with the manners of a C program.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::Command;

use crate::net::Channel;
use crate::{os, switch, value};

/// What C's stdio gathers before it writes to a pipe.
const BLOCK_BYTES: usize = 4096;

const NO_CONTEXT: &str = "enter_ctx: invalid";

#[derive(PartialEq)]
enum Context {
    None,
    Worker,
    Client,
}

struct Client {
    out: BufWriter<File>,
    on_terminal: bool,
    masters: String,
    name: String,
    context: Context,
    primary: Option<Channel>,
}

pub fn run() -> io::Result<()> {
    switch::misbehave("xce_test")?;
    // Rust's own stdout would flush at every line.
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut client = Client {
        on_terminal: stdout.is_terminal(),
        out: BufWriter::with_capacity(BLOCK_BYTES, stdout),
        masters: String::new(),
        name: "localhost".into(),
        context: Context::None,
        primary: None,
    };
    client.prompt()?;
    for line in io::stdin().lines() {
        let line = line?;
        if client.on_terminal && switch::is_on("ECHO", true) {
            client.print(&line)?;
        }
        if let Some(script) = line.strip_prefix('!') {
            shell(script)?;
        } else {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["quit" | ".."] => break,
                ref words => client.obey(words)?,
            }
        }
        client.prompt()?;
    }
    client.out.flush()?;
    if client.context == Context::Client && switch::lists("FAIL", "quit") {
        return Err(io::Error::other("some queries have failed"));
    }
    Ok(())
}

fn shell(script: &str) -> io::Result<()> {
    let status = Command::new("sh").args(["-c", script]).status()?;
    if status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("shell command failed: {status}")))
}

impl Client {
    fn prompt(&mut self) -> io::Result<()> {
        if !self.on_terminal {
            return Ok(());
        }
        let prompt = switch::text("PROMPT").unwrap_or_else(|| "xce_test> ".into());
        self.out.write_all(prompt.as_bytes())?;
        self.out.flush()
    }

    fn print(&mut self, line: &str) -> io::Result<()> {
        writeln!(self.out, "{line}")?;
        if self.on_terminal {
            self.out.flush()?;
        }
        Ok(())
    }

    fn obey(&mut self, words: &[&str]) -> io::Result<()> {
        match *words {
            [] => {}
            ["set", "masters", masters] => self.masters = masters.into(),
            ["set", "myname", name] => self.name = name.into(),
            ["worker"] => (self.context, self.primary) = (Context::Worker, None),
            ["client"] => self.enter_client()?,
            ["join"] if self.context == Context::Worker => self.join()?,
            ["resupdate", ref pairs @ ..] if self.context == Context::Worker => {
                self.update(pairs)?
            }
            ["resval", "-n", resource, "-m", host] if self.context == Context::Client => {
                self.query(resource, host)?;
            }
            [command, ..] => self.print(&format!("{command}: no such command here"))?,
        }
        Ok(())
    }

    fn connect(&mut self, step: &str, greeting: &str) -> bool {
        let primary = || Channel::to_primary(&self.masters, greeting);
        self.primary = if switch::lists("FAIL", step) { None } else { primary() };
        self.primary.is_some()
    }

    fn ask(&mut self, request: &str) -> Option<String> {
        self.primary.as_mut()?.ask(request)
    }

    fn enter_client(&mut self) -> io::Result<()> {
        self.context = Context::Client;
        if !self.connect("query", "client") {
            self.print(NO_CONTEXT)?;
        }
        Ok(())
    }

    fn join(&mut self) -> io::Result<()> {
        switch::hang_at("join");
        let joined = self.connect("join", &format!("worker {}", self.name));
        self.print(if joined { "host join ok" } else { "host join refused" })
    }

    fn update(&mut self, words: &[&str]) -> io::Result<()> {
        switch::misbehave("inject")?;
        for pair in words.chunks(4) {
            let ["-n", resource, "-v", word] = *pair else {
                return self.print("usage: resupdate -n NAME -v VALUE ...");
            };
            if value::is_string(resource) && switch::is_on("SEGV", false) {
                os::segfault();
            }
            match self.ask(&format!("{resource} {word}")) {
                None => return self.print(NO_CONTEXT),
                Some(_) if switch::lists("NO_REPLY", resource) => {}
                Some(answer) => self.print(&format!("{resource}: {answer}"))?,
            }
        }
        Ok(())
    }

    fn query(&mut self, resource: &str, host: &str) -> io::Result<()> {
        switch::hang_at("query");
        if switch::lists("FAIL", "resval") {
            os::segfault();
        }
        let Some(shown) = self.ask(&format!("{host} {resource}")) else {
            return self.print(NO_CONTEXT);
        };
        if shown.is_empty() && !switch::is_on("HEADER", true) {
            return Ok(());
        }
        self.print(&format!("resource {resource}@{host}:"))?;
        let before = match switch::text("LAYOUT").as_deref() {
            Some("wordy") => "\n  owner: root@localhost:9991\n  default value: 0\n\n\t",
            Some("inline") => "  max_value: 0, ",
            _ => "  ",
        };
        self.print("  scope: host")?;
        if !shown.is_empty() {
            self.print(&format!("{before}value: {shown}"))?;
        }
        Ok(())
    }
}
