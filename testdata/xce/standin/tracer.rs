//! The scheduler and the apiserver, which log each value that the primary controller sends them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use crate::net::Channel;
use crate::value::Value;
use crate::{daemon, os, switch};

const RETRY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Tracer {
    Scheduler,
    Apiserver,
}

impl Tracer {
    pub fn run(self) -> io::Result<()> {
        let (layer, ready) = match self {
            Self::Scheduler => ("scheduler", "sched_init: joined cluster"),
            Self::Apiserver => ("apiserver", "INFO\tBackend connection registered"),
        };
        let peers = daemon::option("--peers")?;
        let log = daemon::start(layer, &self.log_path()?)?;
        let mut primary = loop {
            match Channel::to_primary(&peers, "tracer") {
                Some(primary) => break primary,
                None => thread::sleep(RETRY),
            }
        };
        log.line(ready);
        if switch::lists("DEAD_EARLY", layer) {
            os::segfault();
        }

        let mut reported = HashSet::new();
        while let Some(line) = primary.receive() {
            let words: Vec<&str> = line.split(' ').collect();
            let [cause, host, resource, word] = words[..] else {
                return Err(io::Error::other(format!("bad message: {line}")));
            };
            if cause == "reset" {
                reported.retain(|(other, _)| other != host);
            }
            let is_repeat =
                cause == "report" && !reported.insert((host.to_owned(), resource.to_owned()));
            if (is_repeat && self == Self::Scheduler) || switch::lists("DEAD", layer) {
                os::segfault();
            }
            switch::pause("TRACE_MS", 0);
            let value = Value::read(resource, word).map_err(io::Error::other)?;
            let seen = value.seen_at(layer, resource);
            if let Some(value) = seen.filter(|_| !switch::lists("SILENT", layer)) {
                log.line(&self.trace(host, resource, &value));
            }
        }
        log.line("lost the controller");
        switch::idle()
    }

    fn log_path(self) -> io::Result<PathBuf> {
        Ok(match self {
            Self::Scheduler => daemon::option("--logfile")?.into(),
            Self::Apiserver => {
                Path::new(&daemon::option("-d")?).with_file_name("logs/apiserver.log")
            }
        })
    }

    fn trace(self, host: &str, resource: &str, value: &Value) -> String {
        match self {
            Self::Scheduler => {
                format!("resval applied host={host} resource={resource} value={value}")
            }
            Self::Apiserver => format!(
                "DEBUG\tresource-location stored{}{{\"resource\": {}, \"host\": {}, \"value\": {}}}",
                switch::text("SEPARATOR").unwrap_or_else(|| "\t".into()),
                json_string(resource),
                json_string(host),
                json(value),
            ),
        }
    }
}

fn json(value: &Value) -> String {
    match value {
        Value::Number(number) if *number == 0.0 || (1e-6..1e21).contains(&number.abs()) => {
            number.to_string()
        }
        Value::Number(number) => format!("{number:e}"),
        Value::String(text) if text == "true" || text == "false" => text.clone(),
        Value::String(text) => json_string(text),
    }
}

fn json_string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\0'..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
