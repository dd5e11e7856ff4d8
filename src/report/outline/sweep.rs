//! A sweep's map: what each layer holds, refuses, rounds and corrupts.

use indexmap::{IndexMap, IndexSet};

use super::parts::{Block, Entry, Mark, Table};
use crate::report::words;
use crate::verdict::Text;
use crate::verdict::lines::shell_words;
use crate::verdict::sweep::{Span, Treatment};

/// A table for each resource, and under it the command of each finding.
pub(crate) fn map<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (resource, layers) in by_resource(spans) {
        let mut table = Table::new(["layer", "values", "", "are", "for example", "repeat"]);
        let mut commands = IndexSet::new();
        for (names, spans) in merged(&layers) {
            let all = names.len() > 1 && names.len() == layers.len();
            let mut name = if all { "every layer".into() } else { names.join(", ") };
            for span in spans {
                let command = (span.treatment != Treatment::Held && !span.command.is_empty())
                    .then(|| format!("[{}]", commands.insert_full(&span.command).0 + 1));
                table.rows.push(vec![
                    std::mem::take(&mut name).into(),
                    (*span.series).into(),
                    range(span).into(),
                    treatment(span),
                    example(span).unwrap_or_default().into(),
                    command.unwrap_or_default().into(),
                ]);
            }
        }
        blocks.extend([Block::Heading(resource.to_string()), Block::Table(table.trimmed())]);
        let literal = |(number, command): (usize, &Vec<String>)| {
            Block::Literal(format!("[{number}]"), shell_words(command))
        };
        blocks.extend((1..).zip(commands).map(literal));
    }
    blocks
}

/// Resources by layers, each with the worst that the layer does to it.
pub(crate) fn glance(spans: &[Span]) -> Table {
    let layers: IndexSet<_> = spans.iter().map(|span| &span.layer).collect();
    let mut table = Table::new(["resource"].into_iter().chain(layers.iter().map(|name| &***name)));
    for (resource, spans) in by_resource(spans) {
        let at = |layer| match spans.get(layer).map(|spans| worst(spans)) {
            Some(Some(span)) => {
                let Entry { mark, text } = treatment(span);
                Entry { mark, text: format!("{text} at {}", span.from) }
            }
            Some(None) => Mark::Right.with("nothing changed or lost"),
            None => Mark::Skipped.with("(not checked)"),
        };
        let entries = layers.iter().copied().map(at);
        table.rows.push([(**resource).into()].into_iter().chain(entries).collect());
    }
    table
}

/// The first of the gravest findings, if a value that was accepted is not held.
pub(crate) fn worst<'a>(spans: &[&'a Span]) -> Option<&'a Span> {
    let first = |mark| spans.iter().copied().find(|span| treatment(span).mark == Some(mark));
    first(Mark::Wrong).or_else(|| first(Mark::Doubtful))
}

pub(crate) type ByLayer<'a> = IndexMap<&'a Text, Vec<&'a Span>>;

pub(crate) fn by_resource<'a>(
    spans: impl IntoIterator<Item = &'a Span>,
) -> IndexMap<&'a Text, ByLayer<'a>> {
    let mut resources = IndexMap::<_, ByLayer>::new();
    for span in spans {
        resources.entry(&span.resource).or_default().entry(&span.layer).or_default().push(span);
    }
    resources
}

/// The layers, with those together that treat every value alike.
fn merged<'a>(layers: &'a ByLayer<'a>) -> Vec<(Vec<&'a str>, &'a [&'a Span])> {
    let told = |span: &&Span| (span.series.clone(), range(span), span.treatment, example(span));
    let mut merged: Vec<(Vec<&str>, &[&Span])> = Vec::new();
    for (layer, spans) in layers {
        match merged.iter_mut().find(|(_, other)| other.iter().map(told).eq(spans.iter().map(told)))
        {
            Some((names, _)) => names.push(layer),
            None => merged.push((vec![layer], spans)),
        }
    }
    merged
}

pub(crate) fn range(span: &Span) -> String {
    if span.from == span.to {
        span.from.to_string()
    } else {
        format!("{} to {}", span.from, span.to)
    }
}

pub(crate) fn treatment(span: &Span) -> Entry {
    match span.treatment {
        Treatment::Held => Mark::Right.with("held"),
        Treatment::Refused => Mark::Skipped.with("refused"),
        Treatment::Rounded => Mark::Doubtful.with("rounded"),
        Treatment::Corrupted => Mark::Wrong.with("corrupted"),
        Treatment::Dropped => Mark::Wrong.with("dropped"),
        Treatment::Unreachable => Mark::Wrong.with("unreachable"),
    }
}

/// What became of the span's first value.
fn example(span: &Span) -> Option<String> {
    match (span.treatment, span.observed.as_deref()) {
        (Treatment::Held, _) => None,
        (Treatment::Refused, reason) => reason.map(Into::into),
        (Treatment::Dropped, Some(old)) => Some(format!("{} leaves it at {old}", span.from)),
        (_, Some(shown)) => Some(format!("{} shows as {}", span.from, words::value(shown))),
        (_, None) => Some(format!("{} does not show", span.from)),
    }
}
