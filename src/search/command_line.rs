//! Spells out the command that makes a run again.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::config::catalog::DEFAULT_SCENARIO;
use crate::config::scalar::Time;
use crate::config::target::Target;
use crate::engine::Request;
use crate::plan::RunOptions;
use crate::plan::variables::Assignment;
use crate::values::Given;
use crate::verdict::event::RunError;
use crate::verdict::latency::Within;

pub(crate) const DEFAULT_TARGET: &str = "sim";

/// Keeps values that came through a pipe, and that do not fit on a command line.
const VALUES_FILE: &str = "piped-values.json";

/// The most bytes of piped values that are written out as arguments.
const INLINE_LIMIT: usize = 4096;

/// How a command gives the user's values again.
pub(crate) enum ValueArguments {
    Words(Vec<String>),
    /// The contents of a file, which must wait for the run directory.
    File(String),
}

impl ValueArguments {
    /// `from` and `pairs` are the arguments as typed, and `given` is what they amount to.
    pub(crate) fn new(from: Option<&Path>, pairs: &[String], given: Option<&Given>) -> Self {
        let file = from.filter(|file| file.is_file() && !is_pipe(file));
        let json = match given.filter(|_| from.is_some() && file.is_none()) {
            None => {
                let from =
                    file.into_iter().flat_map(|file| flag("--from", &file.to_string_lossy()));
                return Self::Words(from.chain(operands(pairs.to_vec())).collect());
            }
            Some(Given::Shared(values)) => {
                let pair =
                    |(name, value): (_, &Option<_>)| Some(format!("{name}={}", value.as_ref()?));
                let pairs: Vec<_> = values.iter().filter_map(pair).collect();
                if pairs.iter().map(String::len).sum::<usize>() <= INLINE_LIMIT
                    && !values.keys().any(|name| name.contains('='))
                {
                    return Self::Words(operands(pairs));
                }
                serde_json::to_string_pretty(values)
            }
            Some(Given::PerWorker(workers)) => serde_json::to_string_pretty(workers),
        };
        // Names and values are strings, so this cannot have failed.
        Self::File(json.unwrap_or_default() + "\n")
    }

    /// The last words of the command, for a run in or below `dir`.
    pub(crate) fn words(&self, dir: &Path) -> Result<Vec<String>, RunError> {
        match self {
            Self::Words(words) => Ok(words.clone()),
            Self::File(json) => {
                let path = dir.join(VALUES_FILE);
                fs::write(&path, json).map_err(|error| RunError::cannot_write(&path, &error))?;
                Ok(flag("--from", &path.to_string_lossy()))
            }
        }
    }
}

/// Whether reading it a second time would give something else, or nothing.
pub(super) fn is_pipe(path: &Path) -> bool {
    path == Path::new("-")
        || ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|pipe| path.starts_with(pipe))
        || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// The command for `request`, up to its values.
pub(super) fn without_values(target: &Target, request: &Request) -> Vec<String> {
    let RunOptions { set, workers, times, .. } = &request.options;
    let scenario = &request.scenario;
    let times =
        [("--timeout", times.timeout), ("--settle", times.settle), ("--grace", times.grace)];
    let flags = [
        ("-t", Some(request.target.clone()).filter(|target| target != DEFAULT_TARGET)),
        ("-s", (scenario != DEFAULT_SCENARIO).then(|| scenario.into())),
    ]
    .into_iter()
    .chain(set.iter().map(|Assignment { name, text }| ("--set", Some(format!("{name}={text}")))))
    .chain([("--workers", workers.map(|count| count.to_string()))])
    .chain(times.map(|(name, time)| (name, time.map(|time| time.to_string()))))
    .chain([("--known", request.known_file.clone())])
    .chain(request.about.within.iter().flat_map(limit_flags));
    let words = flags.filter_map(|(name, value)| Some(flag(name, &value?))).flatten();
    let strict = request.about.strict.then(|| "--strict".into());
    program(target).chain(words).chain(strict).collect()
}

fn limit_flags(within: &Within) -> impl Iterator<Item = (&'static str, Option<String>)> {
    let time = |micros| Time(Duration::from_micros(micros)).to_string();
    let layers = within.layers.iter().map(move |(name, limit)| format!("{name}={}", time(*limit)));
    let percentile = Some(within.percentile.to_string()).filter(|percent| percent != "100");
    let limits = within.all_us.map(time).into_iter().chain(layers);
    limits.map(|limit| ("--within", Some(limit))).chain([("--percentile", percentile)])
}

/// The command as the user typed it.
pub(super) fn as_typed(target: &Target) -> Vec<String> {
    program(target).chain(typed_arguments()).collect()
}

pub(crate) fn typed_arguments() -> impl Iterator<Item = String> {
    std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned())
}

/// The first words of a command, with what the environment has set, but for secrets.
fn program(target: &Target) -> impl Iterator<Item = String> {
    let shown = target.vars.values().filter(|variable| !variable.secret);
    let set = shown.filter_map(|it| Some(format!("{}={}", it.env.as_ref()?, it.inherited()?)));
    let set: Vec<_> = set.collect();
    let env = (!set.is_empty()).then(|| "env".into());
    env.into_iter().chain(set).chain(["resverify".into()])
}

fn flag(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{name}={value}")]
    } else {
        vec![name.into(), value.into()]
    }
}

fn operands(mut pairs: Vec<String>) -> Vec<String> {
    if pairs.iter().any(|pair| pair.starts_with('-')) {
        pairs.insert(0, "--".into());
    }
    pairs
}
