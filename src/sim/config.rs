//! A daemon's settings: `key = value` lines, read once at its start.

use std::fmt;
use std::num::NonZeroU64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Eager,
    /// The controller shows new values to queries only after some refreshes.
    Lazy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Config {
    /// Only logged: it is there for a scenario to change.
    pub(super) interval: NonZeroU64,
    pub(super) mode: Mode,
}

impl Config {
    pub(super) const DEFAULT: Self = Self { interval: NonZeroU64::MIN, mode: Mode::Eager };

    /// Gives the good settings over the defaults, and the first bad one as `KEY = VALUE`.
    pub(super) fn parse(text: &str) -> (Self, Option<String>) {
        let mut config = Self::DEFAULT;
        let mut bad = None;
        let lines = text.lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            let (key, value) = (key.trim(), value.trim());
            match (key, value, value.parse()) {
                ("interval", _, Ok(interval)) => config.interval = interval,
                ("mode", "eager", _) => config.mode = Mode::Eager,
                ("mode", "lazy", _) => config.mode = Mode::Lazy,
                _ => bad = bad.or_else(|| Some(format!("{key} = {value}"))),
            }
        }
        (config, bad)
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.mode {
            Mode::Eager => "eager",
            Mode::Lazy => "lazy",
        };
        write!(f, "interval={} mode={mode}", self.interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_replace_the_defaults() {
        let (config, bad) = Config::parse("# tuned\n\ninterval=5\n  mode = lazy\n");
        assert_eq!((config.to_string().as_str(), bad), ("interval=5 mode=lazy", None));
        assert_eq!(Config::parse("").0.to_string(), "interval=1 mode=eager");
    }

    #[test]
    fn the_first_bad_setting_is_named() {
        for line in ["interval = 0", "interval = -3", "interval = 1.5", "mode = fast", "speed = 2"]
        {
            let text = format!("{line}\nother = 1\n");
            assert_eq!(Config::parse(&text), (Config::DEFAULT, Some(line.to_owned())));
        }
    }
}
