//! The values to inject: checks them, and gives each worker values of its own.

mod file;
mod import;
mod ranges;
mod series;
#[cfg(test)]
mod variation_tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::config::target::Target;
use crate::source::encoding;
use crate::source::{At, InputError};
use crate::values::series::Series;
use crate::verdict::Text;
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::event::Values;
use crate::verdict::lines::{Plain, is_unprintable};
use crate::verdict::names::Names;
use crate::verdict::number::{NoNumber, Number};

pub(crate) const NAME_LIMIT: usize = 512;
pub(crate) const VALUE_LIMIT: usize = 16 * 1024;
pub(crate) const RESOURCE_LIMIT: usize = 10_000;
pub(crate) const WORKER_LIMIT: usize = 50_000;
/// The most values of all workers together, in one injection.
pub(crate) const TOTAL_LIMIT: usize = 1_000_000;
/// The most warnings that are shown for one file.
const WARNING_LIMIT: usize = 20;

/// The values that the user gave for a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Given {
    /// One set for all workers. Each worker after the first gets a variation of it.
    Shared(Values),
    /// The exact values of each worker, by its name.
    PerWorker(IndexMap<Text, Values>),
}

/// What the values of a command line amount to.
#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) given: Option<Given>,
    /// For standard error: how the file was read.
    pub(crate) remarks: String,
    /// The variables that the file's form asks for.
    pub(crate) set: IndexMap<String, String>,
}

/// What `--from` names, before it is parsed.
#[derive(Serialize, Deserialize)]
pub(crate) struct ValuesFile {
    name: String,
    text: String,
}

impl ValuesFile {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        Ok(Self { name: encoding::display_name(path), text: encoding::read_text(path)? })
    }
}

/// Builds sets of values, and refuses a name or a value that the target does not allow.
pub(crate) struct Collector<'a> {
    target: &'a Target,
    comparison: Comparison,
    tolerances: Vec<Tolerance>,
    /// The series of each name and value so far, so that the next worker costs only one more step.
    series: RefCell<HashMap<(String, String), Series>>,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(target: &'a Target) -> Self {
        let (comparison, tolerances) = (target.comparison(), target.tolerances());
        Self { target, comparison, tolerances, series: RefCell::default() }
    }

    /// Reads `NAME=VALUE` arguments, after the values in `file`.
    pub(crate) fn given(
        &self,
        file: Option<&ValuesFile>,
        pairs: &[String],
    ) -> Result<Collected, InputError> {
        let mut collected = match file {
            Some(file) => self.import(file)?.map_or_else(|| self.read_file(file), Ok)?,
            None => Collected::default(),
        };
        for pair in pairs {
            match collected.given.get_or_insert_with(|| Given::Shared(Values::new())) {
                Given::Shared(values) => self.add_pair(values, pair)?,
                Given::PerWorker(workers) => {
                    workers.values_mut().try_for_each(|values| self.add_pair(values, pair))?
                }
            }
        }
        Ok(collected)
    }

    /// Reads the `NAME=VALUE` pairs of a target or a scenario.
    pub(crate) fn pairs(&self, pairs: &[At<String>]) -> Result<Values, InputError> {
        let mut values = Values::new();
        for pair in pairs {
            self.add_pair(&mut values, pair).map_err(|error| error.at(&pair.place))?;
        }
        Ok(values)
    }

    /// Checks one value and adds it to `values`. `None` stands for removing the resource.
    pub(crate) fn add(
        &self,
        values: &mut Values,
        name: &str,
        value: Option<&str>,
    ) -> Result<(), InputError> {
        check_text("a resource's name", name, NAME_LIMIT)?;
        let allow = &*self.target.allow;
        if name.trim() != name {
            return Err(InputError::new(format!("the name `{name}` starts or ends with a space")));
        }
        if let Some(pattern) = allow.resource.as_ref().filter(|pattern| !pattern.allows(name)) {
            return Err(InputError::new(format!(
                "this target cannot carry the name `{name}`: it must match `{}`",
                pattern.source
            )));
        }
        if let Some(value) = value {
            check_text(&format!("the value of `{name}`"), value, VALUE_LIMIT)?;
            if let Err(limit @ NoNumber::PastLimit) = self.comparison.injected(name, value) {
                return Err(InputError::new(format!(
                    "the value of `{name}` is past a limit: {limit}"
                )));
            }
            let pattern = allow.value_of.get(name).or(allow.value.as_ref());
            if let Some(pattern) = pattern.filter(|pattern| !pattern.allows(value)) {
                let message = format!(
                    "this target cannot carry `{name}={value}`: the value must match `{}`",
                    pattern.source
                );
                return Err(InputError::new(message));
            }
        }
        if values.len() >= RESOURCE_LIMIT {
            return Err(InputError::new(format!(
                "a worker has more than the limit of {RESOURCE_LIMIT} resources"
            )));
        }
        match values.insert(name.into(), value.map(Text::from)) {
            Some(_) => {
                Err(InputError::new(format!("`{name}` is given twice")).hint("keep one of them"))
            }
            None => Ok(()),
        }
    }

    fn add_pair(&self, values: &mut Values, pair: &str) -> Result<(), InputError> {
        let (name, value) = pair.split_once('=').ok_or_else(|| {
            InputError::new(format!("`{pair}` is not NAME=VALUE")).hint("write it like mem=8.5")
        })?;
        self.add_spelled(values, name, value)
    }

    /// Adds a value as a user wrote it, which the target's `aliases` may turn into others.
    fn add_spelled(&self, values: &mut Values, name: &str, value: &str) -> Result<(), InputError> {
        let pair = format!("{name}={value}");
        // A pattern could match one line of it, and hide the rest from the check in `add`.
        let aliases = if pair.contains(is_unprintable) { &[][..] } else { &self.target.aliases };
        for alias in aliases {
            let mut found = Vec::new();
            let outcome = alias.read(&pair, &mut |fact| {
                found.push((fact.resource.unwrap_or(name).to_owned(), fact.value.to_owned()));
            });
            if outcome.is_ok() && !found.is_empty() {
                return found.iter().try_for_each(|(name, it)| self.add(values, name, Some(it)));
            }
        }
        self.add(values, name, Some(value))
    }

    fn read_file(&self, ValuesFile { name, text }: &ValuesFile) -> Result<Collected, InputError> {
        let at_line = |line: usize, error: InputError| error.within(&format!("{name}:{line}"));
        let parsed = file::parse(text)
            .map_err(|error| at_line(error.line, InputError::new(error.message)))?;
        let mut shared = Values::new();
        let mut workers = IndexMap::<Text, Values>::new();
        for row in parsed.rows {
            let values = match &row.worker {
                Some(worker) => {
                    check_worker(worker).map_err(|error| at_line(row.line, error))?;
                    workers.entry(worker.as_str().into()).or_default()
                }
                None => &mut shared,
            };
            self.add_spelled(values, &row.name, &row.value)
                .map_err(|error| at_line(row.line, error))?;
        }
        let mut warnings = String::new();
        for warning in parsed.warnings.iter().take(WARNING_LIMIT) {
            warnings +=
                &format!("warning: {}:{}: {}\n", Plain(name), warning.line, warning.message);
        }
        if let more @ 1.. = parsed.warnings.len().saturating_sub(WARNING_LIMIT) {
            warnings += &format!("warning: {}: and {more} more\n", Plain(name));
        }
        let given =
            if workers.is_empty() { Given::Shared(shared) } else { Given::PerWorker(workers) };
        Ok(Collected { given: Some(given), remarks: warnings, set: IndexMap::new() })
    }

    /// Variation number `offset` of `values`, so that a mix-up of workers or a stale value shows.
    /// A number grows by `offset` steps, and text gets the suffix `-OFFSET`. Those in `fixed` stay.
    pub(crate) fn vary(
        &self,
        values: &Values,
        offset: usize,
        fixed: &Names,
    ) -> Result<Values, InputError> {
        if offset == 0 {
            return Ok(values.clone());
        }
        let mut varied = Values::new();
        for (name, value) in values {
            let value = value.as_deref().map(|value| {
                let (digits, unit) = Number::split(value);
                match digits.parse::<Number>() {
                    _ if fixed.contains(name) => value.to_owned(),
                    Ok(number) if self.comparison.injected(name, value).is_ok() => {
                        format!("{}{unit}", self.add_steps(name, value, number, offset))
                    }
                    _ => format!("{value}-{offset}"),
                }
            });
            self.add(&mut varied, name, value.as_deref())?;
        }
        Ok(varied)
    }

    /// Adds `offset` steps to `number`, which is `value` without its unit.
    /// A step is 1, or more where a tolerance would hide a difference of 1.
    fn add_steps(&self, name: &str, value: &str, number: Number, offset: usize) -> Number {
        if self.tolerances.is_empty() {
            return &number + &Number::from(offset as u64);
        }
        let mut cache = self.series.borrow_mut();
        let key = (name.to_owned(), value.to_owned());
        let mut series =
            cache.remove(&key).filter(|series| series.offset <= offset).unwrap_or_else(|| {
                let unit = Number::split(value).1;
                Series::new(number, self.comparison.units.get(unit).cloned().unwrap_or(1.into()))
            });
        let varied = series.advance(offset, &self.tolerances);
        cache.insert(key, series);
        varied
    }
}

fn check_text(what: &str, text: &str, limit: usize) -> Result<(), InputError> {
    let problem = if text.is_empty() {
        "is empty".into()
    } else if text.len() > limit {
        format!("is longer than the limit of {limit} bytes")
    } else if text.contains(is_unprintable) {
        "holds a line break or another control character".into()
    } else {
        return Ok(());
    };
    Err(InputError::new(format!("{what} {problem}")))
}

/// Refuses a worker's name that is not safe in a path, a command or a URL.
pub(crate) fn check_worker(name: &str) -> Result<(), InputError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_plain)
        && name.len() <= NAME_LIMIT
    {
        return Ok(());
    }
    Err(InputError::new(format!("`{name}` cannot name a worker"))
        .hint("use letters, digits, `-`, `_` and `.`, a letter or digit first"))
}
