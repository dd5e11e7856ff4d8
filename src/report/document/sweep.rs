//! A sweep's map: what each layer holds, refuses, rounds and corrupts.

use indexmap::{IndexMap, IndexSet};

use super::parts::{Element, Mark, MarkedText, SizeLimits, Table};
use crate::report::words;
use crate::verdict::Text;
use crate::verdict::findings::Findings;
use crate::verdict::lines::shell_words;
use crate::verdict::sweep::{Share, Span, Treatment, Unstable};

/// A table for each resource, and under it the command of each finding.
pub(crate) fn map<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Vec<Element> {
    let mut elements = Vec::new();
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
                    treatment(span.treatment),
                    example(span).unwrap_or_default().into(),
                    command.unwrap_or_default().into(),
                ]);
            }
        }
        elements.extend([Element::Heading(resource.to_string()), Element::Table(table.trimmed())]);
        let literal = |(number, command): (usize, &Vec<String>)| {
            Element::Literal(format!("[{number}]"), shell_words(command))
        };
        elements.extend((1..).zip(commands).map(literal));
    }
    elements
}

/// The values that had different results in different tries, if there are any.
pub(crate) fn unstable<'a>(
    values: impl IntoIterator<Item = &'a Unstable>,
    limits: SizeLimits,
) -> Vec<Element> {
    let mut values = values.into_iter();
    let mut table = Table::new(["resource", "layer", "value", "was", "in", "for example"]);
    table.rows.extend(values.by_ref().take(limits.rows).map(|it| {
        vec![
            (*it.resource).into(),
            (*it.layer).into(),
            (*it.value).into(),
            treatment(it.treatment),
            format!("{} of {} tries", it.times, it.tries).into(),
            outcome(&it.value, it.treatment, it.observed.as_deref()).unwrap_or_default().into(),
        ]
    }));
    if table.rows.is_empty() {
        return Vec::new();
    }
    let mut elements = vec![Element::Heading("unstable values".into()), Element::Table(table)];
    if let more @ 1.. = values.count() {
        let more = words::count(more, "more value");
        elements.push(Element::Remark("not shown", format!("{more}; verdict.json has all")));
    }
    elements
}

/// The first of a layer's values that went wrong in only some tries.
pub(crate) fn first_unstable<'a>(
    findings: &'a Findings,
    resource: &Text,
    layer: &Text,
) -> Option<&'a Unstable> {
    let is_here = |it: &&Unstable| it.resource == *resource && it.layer == *layer;
    findings.unstable.iter().filter(is_here).find(|it| it.treatment.is_finding())
}

/// Whether values went wrong, but none in every try.
pub(crate) fn is_only_unstable(findings: &Findings) -> bool {
    findings.unstable.iter().any(|it| it.treatment.is_finding())
        && !findings.sweep.iter().any(|span| span.treatment.is_finding())
}

/// Resources by layers, each with the worst that the layer does to it.
pub(crate) fn overview(findings: &Findings) -> Table {
    let spans = &findings.sweep;
    let layers: IndexSet<_> = spans.iter().map(|span| &span.layer).collect();
    let mut table = Table::new(["resource"].into_iter().chain(layers.iter().map(|name| &***name)));
    for (resource, spans) in by_resource(spans) {
        let at = |layer| match spans.get(layer).map(|spans| worst(spans)) {
            Some(Some(span)) => {
                let MarkedText { mark, text } = treatment(span.treatment);
                MarkedText { mark, text: format!("{text} at {}", span.from) }
            }
            Some(None) => match first_unstable(findings, resource, layer) {
                Some(it) => Mark::Wrong.with(format!("unstable at {}", it.value)),
                None => Mark::Right.with("nothing changed or lost"),
            },
            None => Mark::Skipped.with("(not checked)"),
        };
        let entries = layers.iter().copied().map(at);
        table.rows.push([(**resource).into()].into_iter().chain(entries).collect());
    }
    table
}

/// The first span of the most severe kind, if an accepted value was changed or lost.
pub(crate) fn worst<'a>(spans: &[&'a Span]) -> Option<&'a Span> {
    let first =
        |mark| spans.iter().copied().find(|span| treatment(span.treatment).mark == Some(mark));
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

/// The layers, grouped where they treat every value alike.
fn merged<'a>(layers: &'a ByLayer<'a>) -> Vec<(Vec<&'a str>, &'a [&'a Span])> {
    let key = |span: &&Span| (span.series.clone(), range(span), span.treatment, example(span));
    let mut merged: Vec<(Vec<&str>, &[&Span])> = Vec::new();
    for (layer, spans) in layers {
        match merged.iter_mut().find(|(_, other)| other.iter().map(key).eq(spans.iter().map(key))) {
            Some((names, _)) => names.push(layer),
            None => merged.push((vec![layer], spans)),
        }
    }
    merged
}

pub(crate) fn range(span: &Span) -> String {
    let Span { from, to, .. } = span;
    match span.share {
        Some(Share { alike, tried }) => format!("{from} to {to} ({alike} of {tried} tried)"),
        None if from == to => from.to_string(),
        None => format!("{from} to {to}"),
    }
}

pub(crate) fn treatment(treatment: Treatment) -> MarkedText {
    match treatment {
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
    outcome(&span.from, span.treatment, span.observed.as_deref())
}

fn outcome(value: &str, treatment: Treatment, observed: Option<&str>) -> Option<String> {
    match (treatment, observed) {
        (Treatment::Held, _) => None,
        (Treatment::Refused, reason) => reason.map(Into::into),
        (Treatment::Dropped, Some(old)) => Some(format!("{value} leaves it at {old}")),
        (_, Some(shown)) => Some(format!("{value} shows as {}", words::value(shown))),
        (_, None) => Some(format!("{value} does not show")),
    }
}
