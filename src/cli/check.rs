//! `resverify check`.

use std::path::Path;

use super::args::CheckArgs;
use crate::config::catalog;
use crate::config::layer::TimeFlags;
use crate::report::{HISTORY, stored};
use crate::source::InputError;
use crate::source::encoding;
use crate::verdict::event::{About, LayerRules};
use crate::verdict::{Record, Verdict};

const FIELD_SEPARATOR: char = '\u{1f}';

pub(super) fn main(args: &CheckArgs) -> Result<u8, InputError> {
    let verdict = match (&args.path, args.target.as_ref().zip(args.records.as_ref())) {
        (_, Some((target, records))) => judge_records(target, records)?,
        (path, None) => judge_stored(path.as_deref().unwrap_or(Path::new(".")))?,
    };
    let verdict = if args.strict { verdict.strict() } else { verdict };
    let code = args.output.conclude(&verdict);
    // Freeing a million cells one by one takes a tenth of the time.
    std::mem::forget(verdict);
    Ok(code)
}

fn judge_stored(path: &Path) -> Result<Verdict, InputError> {
    let file = if path.is_dir() { path.join(HISTORY) } else { path.into() };
    let is_verdict = file.extension().is_some_and(|extension| extension == "json");
    let verdict = if is_verdict { stored::verdict(&file) } else { stored::judge(&file) };
    verdict.map_err(|error| InputError::new(format!("cannot read {}: {error}", file.display())))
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
