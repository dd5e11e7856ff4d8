//! `resverify check`.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::args::CheckArgs;
use super::output::{Format, show};
use crate::config::layer::TimeFlags;
use crate::config::{catalog, known};
use crate::report::stored;
use crate::source::InputError;
use crate::source::encoding;
use crate::verdict::event::{About, LayerRules};
use crate::verdict::findings::Findings;
use crate::verdict::{Outcome, Record, Verdict};

const FIELD_SEPARATOR: char = '\u{1f}';

pub(super) fn main(args: &CheckArgs) -> Result<u8, InputError> {
    let verdict = match (&args.paths[..], args.target.as_ref().zip(args.records.as_ref())) {
        (_, Some((target, records))) => judge_records(target, records)?,
        ([path], None) => judge_stored(path)?,
        (paths, None) => merge_hunts(paths)?,
    };
    let is_stricter = args.strict && !verdict.findings.about.strict;
    let verdict = if is_stricter { verdict.strict() } else { verdict };
    let code = match args.output.format {
        // The file is the result, so a FAIL must not stop the script that wants it.
        Format::Known if verdict.outcome() != Outcome::Error => show(&known::to_toml(&verdict)),
        _ => args.output.conclude(&verdict),
    };
    // Freeing a million cells one by one takes a tenth of the time.
    std::mem::forget(verdict);
    Ok(code)
}

fn judge_stored(path: &Path) -> Result<Verdict, InputError> {
    stored::open(path).map_err(|error| InputError::new(error.to_string()))
}

fn merge_hunts(paths: &[PathBuf]) -> Result<Verdict, InputError> {
    let mut hunts = IndexMap::new();
    for path in paths {
        let verdict = judge_stored(path)?;
        let Findings { about, hunt, errors, .. } = &verdict.findings;
        // One that cannot be read at all may have been a hunt, and makes the result an ERROR.
        if hunt.is_none() && (errors.is_empty() || !about.id.is_empty()) {
            let error = InputError::new(format!("{} holds no hunt", path.display()));
            return Err(error.hint("only hunts can be merged: check other runs one by one"));
        }
        let dir = stored::directory_of(path);
        // A hunt that is named twice counts once.
        hunts.entry(about.id.clone()).or_insert((dir.to_string_lossy().into(), verdict));
    }
    let mut targets =
        hunts.values().map(|(_, it)| &it.findings.about.target).filter(|it| !it.is_empty());
    if let Some((first, other)) =
        targets.next().and_then(|first| Some((first, targets.find(|it| *it != first)?)))
    {
        let error = InputError::new(format!("these are hunts of `{first}` and of `{other}`"));
        return Err(error.hint("merge the hunts of each target on their own"));
    }
    Ok(Verdict::of_hunts(hunts.into_values().collect()))
}

fn judge_records(target: &str, file: &Path) -> Result<Verdict, InputError> {
    let target = catalog::target(target)?.configured_by(&[])?;
    let rules = target.layers.iter().map(|layer| layer.rules(&target, TimeFlags::default()));
    let layers: Vec<_> = rules.collect();
    let text = encoding::read_text(file)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty());
    let records = lines.map(|(number, line)| {
        record(line, &layers)
            .map_err(|why| InputError::new(format!("{}:{number}: {why}", file.display())))
    });
    let about = About { target: target.name.clone(), label: target.label(), ..About::default() };
    Ok(Verdict::of_records(&records.collect::<Result<Vec<_>, _>>()?, &layers, about))
}

fn record(line: &str, layers: &[LayerRules]) -> Result<Record, String> {
    let fields: Vec<_> = line.split(FIELD_SEPARATOR).collect();
    let ([name, injected, answer], observations) = match fields.split_first_chunk() {
        Some((head, rest)) if rest.len() == 2 * layers.len() => (head, rest),
        _ => {
            return Err(format!(
                "a record has {} fields joined by 0x1F, and this has {}",
                3 + 2 * layers.len(),
                fields.len()
            ));
        }
    };
    let record = Record::accepted(name, injected);
    if *answer != "accepted" {
        return Ok(record.with_rejection((*answer).into()));
    }
    Ok(layers.iter().zip(observations.chunks(2)).fold(record, |record, (layer, observation)| {
        match observation {
            ["1", observed] => record.observed(&layer.name, observed),
            _ => record.unreachable(&layer.name),
        }
    }))
}
