//! What the three daemons have in common: the log, the start and the end.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use nix::sys::signal::{SigSet, Signal};

use super::config::Config;
use super::fault::{Fault, Faults, SimLayer};

/// The exit status of a daemon that a fault ends.
const CRASHED: i32 = 3;

/// How long a daemon with `exit-late` lives on.
const EXIT_LATE_DELAY: Duration = Duration::from_millis(20);

static BEFORE_STOP: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

/// What every daemon is started with.
pub(super) struct Setup {
    pub(super) layer: SimLayer,
    pub(super) faults: Faults,
    pub(super) config: Option<PathBuf>,
}

/// Starts up, then hands over to `serve`, which returns only with the reason why it cannot go on.
pub(super) fn run(
    setup: Setup,
    serve: impl FnOnce(Faults, Config) -> Result<Infallible, String>,
) -> ExitCode {
    let Err(reason) = start(&setup).and_then(|config| serve(setup.faults, config));
    log_all(reason.lines());
    ExitCode::FAILURE
}

fn start(setup: &Setup) -> Result<Config, String> {
    let Setup { layer, faults, .. } = setup;
    stop_on_sigterm(*layer).map_err(|error| format!("cannot wait for signals: {error}"))?;
    let starting = format!("starting {}", layer.name());
    log(&starting);
    let config = load(setup)?;
    let loaded = format!("config loaded {config}");
    log(&loaded);
    if faults.has(&Fault::DoubleStart) {
        log_all([starting, loaded]);
    }
    if faults.has(&Fault::Noisy) {
        log("FATAL: lost update");
    }
    Ok(config)
}

fn load(Setup { faults, config, .. }: &Setup) -> Result<Config, String> {
    let text = match config {
        Some(path) => fs::read_to_string(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
        None => String::new(),
    };
    let (mut config, bad) = Config::parse(&text);
    if faults.has(&Fault::StaleConfig) {
        config.interval = Config::DEFAULT.interval;
    }
    match bad.filter(|_| !faults.has(&Fault::Lenient)) {
        Some(bad) if faults.has(&Fault::Terse) => Err(format!("invalid setting: {bad}")),
        Some(bad) => Err(format!("invalid setting: {bad}\nrefusing to start")),
        None => Ok(config),
    }
}

/// Must run before any other thread starts, so that all of them inherit the blocked signal.
fn stop_on_sigterm(layer: SimLayer) -> io::Result<()> {
    let signals = SigSet::from(Signal::SIGTERM);
    signals.thread_block()?;
    thread::Builder::new().spawn(move || {
        if signals.wait().is_ok() {
            BEFORE_STOP.get().into_iter().for_each(|work| work());
            exit(0, format_args!("stopping {}", layer.name()));
        }
    })?;
    Ok(())
}

/// Gives the daemon its one last job, to do on SIGTERM.
pub(super) fn before_stop(work: impl Fn() + Send + Sync + 'static) {
    let _ = BEFORE_STOP.set(Box::new(work));
}

pub(super) fn log(line: impl Display) {
    log_all([line]);
}

/// Logs `lines` in one write, so that no other thread's come between them.
pub(super) fn log_all(lines: impl IntoIterator<Item = impl Display>) {
    let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
    let lines = lines.into_iter().map(|line| format!("{now} {line}\n"));
    // A daemon has nowhere to say that it cannot log.
    let _ = io::stderr().write_all(lines.collect::<String>().as_bytes());
}

/// Ends the process from any thread, with `last_line` last in the log.
pub(super) fn exit(status: i32, last_line: impl Display) -> ! {
    let _log = io::stderr().lock();
    log(last_line);
    process::exit(status)
}

/// The end that the fault `exit` asks for.
pub(super) fn crash() -> ! {
    exit(CRASHED, "crashing, as a fault demands")
}

/// The end that the fault `exit-late` asks for. The daemon works on until then.
pub(super) fn crash_soon() {
    let timer = thread::Builder::new().spawn(|| {
        thread::sleep(EXIT_LATE_DELAY);
        crash()
    });
    if timer.is_err() {
        crash();
    }
}
