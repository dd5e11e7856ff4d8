//! The file that `--known` reads, and `check --format known` writes.

use std::num::NonZeroUsize;
use std::path::Path;

use indexmap::IndexSet;
use schemars::JsonSchema;

use super::catalog;
use super::scalar::string_or_number;
use super::target::Target;
use crate::source::{
    At, FromNode, InputError, Node, SourceFile, TableBuilder, from_table, inline_schema, is_typo,
    write_toml,
};
use crate::verdict::Verdict;
use crate::verdict::known::KnownEntry;

/// The statuses of the FAILURE lines that an entry can fit.
const STATUSES: [&str; 10] = [
    "MISMATCH",
    "UNREACHABLE",
    "LATE",
    "REJECTED",
    "ACCEPTED",
    "UNPROVEN",
    "NOT_CHECKED",
    "TOO_COARSE",
    "EXITED",
    "UNMET",
];

/// Failures that a run tolerates.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Known failures")]
pub(crate) struct KnownFile {
    #[schemars(default)]
    known: Vec<At<EntryKeys>>,
}

from_table! { KnownFile { known } }

/// It fits a failure if each of its keys does. In a name, `*` is any run of characters.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Entry")]
struct EntryKeys {
    /// Why it is tolerated. The reports show this.
    reason: At<String>,
    /// The name of the scenario.
    scenario: Option<At<String>>,
    /// The name of the resource.
    resource: Option<At<String>>,
    /// The name of the layer.
    layer: Option<At<String>>,
    /// For EXITED: the name of the component.
    component: Option<At<String>>,
    /// As in the FAILURE line, such as MISMATCH.
    status: Option<At<String>>,
    /// The value that was injected.
    injected: Option<ValueText>,
    /// The value that the layer showed. It is empty for none.
    observed: Option<ValueText>,
    /// The number of the step.
    step: Option<NonZeroUsize>,
    /// The kind of a hunt's finding, in place of all other keys.
    kind: Option<At<String>>,
}

from_table! {
    EntryKeys { reason = required, scenario, resource, layer, component, status, injected, observed, step, kind }
}

/// A value with or without quotes. FAILURE lines write no value as `<none>` or as nothing.
struct ValueText(String);

impl FromNode for ValueText {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        string_or_number(node).map(|text| Self(if text == "<none>" { String::new() } else { text }))
    }
}
inline_schema!(ValueText, { "type": ["string", "number"] });

pub(crate) fn read(path: &Path) -> Result<Vec<KnownEntry>, InputError> {
    let file: KnownFile = Node::parse(SourceFile::open(path)?, KnownFile::KEYS)?.read()?;
    file.known.into_iter().map(entry).collect()
}

/// A warning for each name that is a typo away from one of the target's, or of the `scenarios` that
/// are run. Any other unknown name may be meant for another command.
pub(crate) fn misspellings(
    entries: &[KnownEntry],
    target: &Target,
    scenarios: &[&str],
) -> IndexSet<String> {
    if entries.is_empty() {
        return IndexSet::new();
    }
    let given = scenarios.iter().map(|name| name.to_string());
    let scenarios = IndexSet::<_>::from_iter(given.chain(catalog::scenario_names(target)));
    let layers = IndexSet::<_>::from_iter(target.layers.iter().map(|layer| layer.name.to_string()));
    let components = IndexSet::<_>::from_iter(target.specs().map(|(name, _)| name.to_owned()));
    let places = &layers | &components;
    let warning = |(key, text): (&str, String)| {
        let (name, names) = match key {
            "scenario" => (&*text, &scenarios),
            "layer" => (&*text, &layers),
            "component" => (&*text, &components),
            "kind" => (text.split(':').next()?, &places),
            _ => return None,
        };
        let is_right = name.contains('*') || names.contains(name);
        let near = names.iter().find(|it| !is_right && is_typo(name, it))?;
        Some(format!("warning: a `{key}` of `--known` has `{name}`: did you mean `{near}`?"))
    };
    entries.iter().flat_map(KnownEntry::fields).filter_map(warning).collect()
}

fn entry(At { value: keys, place }: At<EntryKeys>) -> Result<KnownEntry, InputError> {
    if keys.reason.trim().is_empty() {
        let error = keys.reason.place.error("the reason is empty");
        return Err(error.hint("say why this failure is tolerated, or link to its report"));
    }
    let status = keys.status.map(status).transpose()?;
    let name = |name: Option<At<String>>| match name {
        Some(name) if name.is_empty() => {
            Err(name.place.error("no name is empty").hint("to fit any, leave the key out"))
        }
        name => Ok(name.map(|name| name.value)),
    };
    let entry = KnownEntry {
        scenario: name(keys.scenario)?,
        resource: name(keys.resource)?,
        layer: name(keys.layer)?,
        component: name(keys.component)?,
        kind: name(keys.kind)?,
        status,
        injected: keys.injected.map(|value| value.0),
        observed: keys.observed.map(|value| value.0),
        step: keys.step.map(usize::from),
        reason: keys.reason.value,
    };
    let fits_any = |(key, text): (&str, String)| match key {
        "injected" | "observed" => false,
        "step" => true,
        "kind" => text.chars().all(|c| "*:".contains(c)),
        _ => text.chars().all(|c| c == '*'),
    };
    if entry.fields().all(fits_any) {
        let error = place.error("this entry would fit every failure");
        return Err(error.hint("name a `resource`, a `layer`, a `status` or a hunt's `kind`"));
    }
    if entry.kind.is_some() && entry.fields().count() > 1 {
        let error = place.error("a `kind` describes a finding by itself");
        return Err(error.hint("keep only `kind` and `reason`, or leave `kind` out"));
    }
    Ok(entry)
}

fn status(word: At<String>) -> Result<String, InputError> {
    match word.to_uppercase() {
        status if STATUSES.contains(&&*status) => Ok(status),
        status if status == "ERROR" => {
            let error = word.place.error("no entry excuses an ERROR");
            Err(error
                .hint("a run that cannot do its work says nothing of the system: mend its cause"))
        }
        status => Err(InputError::unknown("status", &status, STATUSES).at(&word.place)),
    }
}

/// A file that tolerates what has failed in `verdict`.
pub(crate) fn to_toml(verdict: &Verdict) -> String {
    let day = verdict.findings.about.started.split('T').next().filter(|day| !day.is_empty());
    let new_reason = format!(
        "Failed{}; not explained yet",
        day.map(|day| format!(" on {day}")).unwrap_or_default()
    );
    let table = |entry: &KnownEntry| {
        let keys = entry.fields().filter(|(key, _)| *key != "step");
        keys.fold(TableBuilder::default(), |table, (key, text)| table.key(key, &text))
            .optional("step", &entry.step.and_then(NonZeroUsize::new))
            .key("reason", if entry.reason.is_empty() { &new_reason } else { &entry.reason })
            .build()
    };
    let tables = Vec::from_iter(verdict.known_entries().iter().map(table));
    let document =
        TableBuilder::default().optional("known", &Some(tables).filter(|it| !it.is_empty()));
    format!(
        "# Failures that `resverify --known FILE` tolerates.\n\n{}",
        write_toml(&document.build())
    )
}
