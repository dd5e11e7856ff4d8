//! `resverify list`.

use textwrap::{Options, WordSplitter};

use crate::cli::output::show_lines;
use crate::config::catalog;
use crate::config::layer::{Layer, Observer};
use crate::config::target::{Target, Variable};
use crate::source::InputError;

/// Longer lines are wrapped.
const WIDTH: usize = 100;

type ListRow = (String, Vec<String>);

pub(super) fn main(target: Option<&str>) -> Result<u8, InputError> {
    let lines = match target {
        Some(target) => details(&catalog::target(target)?)?,
        None => overview()?,
    };
    Ok(show_lines(&lines))
}

fn overview() -> Result<Vec<String>, InputError> {
    let mut lines = Vec::new();
    for name in catalog::built_in_targets() {
        let target = catalog::target(name)?.configured_by(&[])?;
        let layers = target.layers.iter().map(|layer| layer.name.to_string()).collect();
        let variables = target.vars.keys().cloned().collect();
        let lists: [(_, Vec<_>); 3] = [
            ("layers", layers),
            ("variables", variables),
            ("scenarios", catalog::scenario_names(&target)),
        ];
        lines.push(title(&target));
        lines
            .extend(table(lists.map(|(what, names)| (what.into(), vec![names.join(", ")])).into()));
        lines.push(String::new());
    }
    lines.push("For all about one of them: resverify list TARGET".into());
    Ok(lines)
}

fn details(target: &Target) -> Result<Vec<String>, InputError> {
    let value = |pair: &str| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (name.into(), vec![value.into()])
    };
    let scenario = |name: String| {
        let scenario = catalog::scenario(target, &name)?;
        let aside = (!scenario.in_all).then(|| "`-s all` leaves it out".into());
        Ok((name, [scenario.description].into_iter().chain(aside).collect()))
    };
    let scenarios = catalog::scenario_names(target).into_iter().map(scenario);
    let sections: [(_, Vec<ListRow>); 4] = [
        (
            "Layers, in the order that a value travels",
            target.layers.iter().map(|it| layer(it)).collect(),
        ),
        ("Values, unless you give NAME=VALUE", target.values.iter().map(|it| value(it)).collect()),
        (
            "Variables, for --set VAR=VALUE",
            target.vars.iter().map(|(name, it)| variable(name, it)).collect(),
        ),
        ("Scenarios, for -s NAME", scenarios.collect::<Result<_, InputError>>()?),
    ];
    let mut lines = vec![title(target)];
    for (heading, rows) in sections.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        lines.extend([String::new(), format!("{heading}:")]);
        lines.extend(table(rows));
    }
    Ok(lines)
}

fn title(target: &Target) -> String {
    match target.description.as_str() {
        "" => target.name.clone(),
        description => format!("{}: {description}", target.name),
    }
}

fn layer(layer: &Layer) -> ListRow {
    let how = match &layer.observer {
        Observer::Tail { component, .. } => format!("read in the log of {}", component.value),
        Observer::Stream { .. } => "read from a stream".into(),
        Observer::Poll { .. } => "polled".into(),
        Observer::Probe { .. } => "probed".into(),
    };
    let when = layer.when.as_ref().map(|when| format!("only if {}", when.source()));
    (layer.name.to_string(), [how].into_iter().chain(when).collect())
}

fn variable(name: &str, variable: &Variable) -> ListRow {
    let mut source = match &variable.default {
        None => "required".into(),
        Some(_) if variable.secret => "default: not shown".into(),
        Some(default) => format!("default: {default}"),
    };
    source.extend(variable.env.iter().map(|name| format!("; environment: {name}")));
    (name.into(), vec![variable.help.clone(), source])
}

/// Each row's name, and beside it its paragraphs.
fn table(rows: Vec<ListRow>) -> Vec<String> {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
    let available = WIDTH.saturating_sub(width + 4).max(WIDTH / 2);
    let mut lines = Vec::new();
    for (mut name, paragraphs) in rows {
        let mut wrapped: Vec<_> =
            paragraphs.iter().flat_map(|text| wrap(text, available)).collect();
        wrapped.resize(wrapped.len().max(1), String::new());
        for line in wrapped {
            lines.push(format!("  {:width$}  {line}", std::mem::take(&mut name)).trim_end().into());
        }
    }
    lines
}

/// A word is never broken, since it may be a path or a value to copy.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(&text, options).into_iter();
    lines.filter(|line| !line.is_empty()).map(String::from).collect()
}
