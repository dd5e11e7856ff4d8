//! Mistakes in whole files are tested through the program, with `testdata/mistakes/`.

mod extraction;
mod sinks;
mod variation;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::source::Source;

fn source(text: &str) -> Source {
    Source { text: text.into(), ..Source::default() }
}

/// Reads one TOML value.
fn parse<T: DeserializeOwned + JsonSchema>(value: &str) -> T {
    #[derive(Deserialize, JsonSchema)]
    struct File<T> {
        key: T,
    }

    source(&format!("key = {value}")).parse::<File<T>>().unwrap().value.key
}
