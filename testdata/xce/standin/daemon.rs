//! What the daemons share: options, a log file, and a slow start.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, process, thread};

use crate::{os, switch};

/// Far longer than any test, so that it hides no leak, yet a leaked daemon goes in the end.
const LIFETIME: Duration = Duration::from_secs(600);

/// The word after `flag` on the command line.
pub fn option(flag: &str) -> io::Result<String> {
    let value = env::args().skip_while(|word| word != flag).nth(1);
    value.ok_or_else(|| io::Error::other(format!("{flag} is missing")))
}

pub struct Log(File);

impl Log {
    pub fn line(&self, text: &str) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let _ = (&self.0).write_all(format!("{now:.6} [{}] {text}\n", process::id()).as_bytes());
    }
}

/// Opens the log, and returns once the daemon may get ready.
pub fn start(component: &str, log: &Path) -> io::Result<Log> {
    os::detach();
    thread::spawn(|| {
        thread::sleep(LIFETIME);
        process::exit(0);
    });
    let file = File::options().append(true).create(true).open(log)?;
    if switch::is_on("TRUNCATE", false) {
        file.set_len(0)?;
    }
    let log = Log(file);
    log.line(&format!("{component} is starting"));
    switch::pause("READY_MS", 50);
    switch::misbehave(component).inspect_err(|error| log.line(&error.to_string()))?;
    Ok(log)
}
