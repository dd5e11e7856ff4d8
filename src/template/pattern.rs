//! Compiles regular expressions.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use crate::source::{Folder, InputError, Place};

/// Room for a pattern that lists every resource.
const PATTERN_LIMIT: usize = 256 << 20;

/// The most patterns that one template keeps compiled.
const CACHE_LIMIT: usize = 256;

/// The patterns that one template has given. Polls and probes ask for the same ones many times.
#[derive(Default)]
pub(super) struct RegexCache(RefCell<HashMap<String, Rc<Regex>>>);

impl RegexCache {
    /// With `will_recur` false, only the latest is kept.
    pub(super) fn get(&self, pattern: String, will_recur: bool) -> Result<Rc<Regex>, InputError> {
        let mut cache = self.0.borrow_mut();
        if let Some(regex) = cache.get(&pattern) {
            return Ok(regex.clone());
        }
        if cache.len() >= CACHE_LIMIT || !will_recur {
            cache.clear();
        }
        let regex = Rc::new(regex(&pattern)?);
        cache.insert(pattern, regex.clone());
        Ok(regex)
    }
}

/// A pattern that is no template. A user's is compiled at once, to show any mistake. That of a
/// built-in target waits for its first use, since a run needs few of them.
#[derive(Clone, Debug)]
pub(crate) struct LazyRegex {
    source: String,
    compiled: Rc<OnceCell<Result<Regex, InputError>>>,
}

impl LazyRegex {
    pub(crate) fn new(source: String, place: &Place) -> Result<Self, InputError> {
        let compiled = match place.folder() {
            Folder::BuiltIn(_) => OnceCell::new(),
            Folder::Disk(_) => Ok(regex(&source)?).into(),
        };
        Ok(Self { source, compiled: compiled.into() })
    }

    pub(crate) fn get(&self) -> Result<&Regex, String> {
        self.compiled.get_or_init(|| regex(&self.source)).as_ref().map_err(|it| it.message.clone())
    }

    /// The names of its groups.
    pub(crate) fn groups(&self) -> Vec<&str> {
        match self.compiled.get() {
            Some(Ok(regex)) => regex.capture_names().flatten().collect(),
            _ => group_names(&self.source).collect(),
        }
    }
}

/// The names of the groups in a pattern that is not compiled, or not yet filled in.
pub(crate) fn group_names(pattern: &str) -> impl Iterator<Item = &str> {
    let groups = pattern.split("(?").skip(1);
    groups.filter_map(|it| Some(it.trim_start_matches('P').strip_prefix('<')?.split_once('>')?.0))
}

/// Compiles a pattern in which `^` and `$` are the ends of a line.
fn regex(pattern: &str) -> Result<Regex, InputError> {
    RegexBuilder::new(pattern).multi_line(true).size_limit(PATTERN_LIMIT).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default();
        let cause = cause.strip_prefix("error: ").unwrap_or(cause);
        InputError::new(format!("bad pattern: {cause}")).hint(if cause.contains("not supported") {
            "match that text too, and put a group around the part that you need"
        } else {
            r"to match one of ( ) [ ] { } . * + ? | ^ $ itself, put \ before it"
        })
    })
}
