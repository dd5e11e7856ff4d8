//! The flags that say what a run must meet: `--known`, `--within` and `--percentile`.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;

use crate::config::known;
use crate::config::scalar::Time;
use crate::engine::Request;
use crate::source::InputError;
use crate::verdict::latency::Within;
use crate::verdict::number::Number;

#[derive(Args)]
pub(super) struct KnownArgs {
    /// Tolerate the failures that this file lists
    ///
    /// `resverify check DIR --format known` writes one from a run.
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct WithinArgs {
    /// Fail if a value takes longer to reach a layer; may repeat
    #[arg(long, value_name = "[LAYER=]TIME")]
    within: Vec<Limit>,
    /// The percentage of each layer's values that must keep --within [default: 100]
    #[arg(long, value_name = "N", value_parser = percentage, requires = "within")]
    percentile: Option<Number>,
}

#[derive(Clone)]
struct Limit {
    layer: Option<String>,
    time: Time,
}

impl KnownArgs {
    pub(super) fn add_to(&self, request: &mut Request) -> Result<(), InputError> {
        if let Some(path) = &self.known {
            request.about.known = known::read(path)?;
            request.known_file = Some(path.to_string_lossy().into());
        }
        Ok(())
    }
}

impl WithinArgs {
    /// Of two limits for one layer, the later counts.
    pub(super) fn limits(&self) -> Option<Within> {
        let own = |it: &Limit| Some((it.layer.clone()?, it.time.micros()));
        (!self.within.is_empty()).then(|| Within {
            all_us: self.within.iter().rfind(|it| it.layer.is_none()).map(|it| it.time.micros()),
            layers: self.within.iter().filter_map(own).collect(),
            percentile: self.percentile.clone().unwrap_or(Number::from(100)),
        })
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (layer, time) =
            text.split_once('=').map_or((None, text), |(it, time)| (Some(it), time));
        match time.parse::<Time>()? {
            time if time.micros() == 0 => Err("no value arrives in no time".into()),
            time => Ok(Self { layer: layer.map(Into::into), time }),
        }
    }
}

fn percentage(text: &str) -> Result<Number, &'static str> {
    let is_in_range = |number: &Number| *number > Number::from(0) && *number <= Number::from(100);
    text.parse().ok().filter(is_in_range).ok_or("it must be a number above 0, and at most 100")
}
