//! `resverify schema`.

use clap::ValueEnum;
use schemars::generate::SchemaSettings;

use crate::config::scenario::Scenario;
use crate::config::target::Target;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(in crate::cli) enum Kind {
    #[default]
    Target,
    Scenario,
}

pub(super) fn text(kind: Kind) -> String {
    // Editors' TOML plug-ins know the older drafts best.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match kind {
        Kind::Target => generator.into_root_schema_for::<Target>(),
        Kind::Scenario => generator.into_root_schema_for::<Scenario>(),
    };
    format!("{:#}", schema.as_value())
}
