//! `resverify schema`.

use clap::ValueEnum;
use schemars::generate::SchemaSettings;

use crate::config::known::KnownFile;
use crate::config::scenario::Scenario;
use crate::config::target::Target;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(in crate::cli) enum SchemaKind {
    #[default]
    Target,
    Scenario,
    Known,
}

pub(super) fn text(kind: SchemaKind) -> String {
    // Editors' TOML plug-ins know the older drafts best.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match kind {
        SchemaKind::Target => generator.into_root_schema_for::<Target>(),
        SchemaKind::Scenario => generator.into_root_schema_for::<Scenario>(),
        SchemaKind::Known => generator.into_root_schema_for::<KnownFile>(),
    };
    format!("{:#}", schema.as_value())
}
