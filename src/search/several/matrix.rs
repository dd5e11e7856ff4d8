//! `--matrix`: the settings to run with, and the names that tell runs apart.

use std::collections::HashSet;
use std::str::FromStr;

use crate::config::target::Target;
use crate::plan::variables::Assignment;
use crate::source::InputError;

/// A longer value is named by its place in the list.
const VALUE_LENGTH: usize = 32;

/// Well within what a file's name may have.
const NAME_LENGTH: usize = 100;

/// One `--matrix VAR=A,B`.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    name: String,
    values: Vec<String>,
}

/// One value of each axis.
#[derive(Clone, Default)]
pub(super) struct Setting {
    pub(super) set: Vec<Assignment>,
    /// What stands for each in a run's name.
    pub(super) words: Vec<String>,
}

/// Gives out names of one word that no earlier run has.
#[derive(Default)]
pub(super) struct RunNames(HashSet<String>);

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = text.split_once('=').ok_or("write it as VAR=A,B")?;
        // No argument can hold a NUL, so it can stand for a comma that is part of a value.
        let list = list.replace("\\,", "\0");
        let values: Vec<_> = list.split(',').map(|value| value.replace('\0', ",")).collect();
        let mut seen = HashSet::new();
        if let Some(value) = values.iter().find(|value| !seen.insert(*value)) {
            return Err(format!("`{value}` is given twice; to run it again, use --repeat"));
        }
        Ok(Self { name: name.into(), values })
    }
}

impl Axis {
    pub(super) fn size(&self) -> usize {
        self.values.len()
    }

    fn words(&self) -> Vec<String> {
        let word = |value: &String| if value.is_empty() { "empty".into() } else { slug(value) };
        let mut words: Vec<_> = self.values.iter().map(word).collect();
        let fit = words.iter().filter(|word| (1..=VALUE_LENGTH).contains(&word.len()));
        if fit.collect::<HashSet<_>>().len() < words.len() {
            words = (1..=words.len()).map(|place| place.to_string()).collect();
        }
        words.iter().map(|word| format!("{}-{word}", slug(&self.name))).collect()
    }
}

/// Every combination, the last axis varying fastest. With no axes there is one, which sets nothing.
pub(super) fn settings(axes: &[Axis], target: &Target) -> Result<Vec<Setting>, InputError> {
    let mut settings = vec![Setting::default()];
    for (index, axis) in axes.iter().enumerate() {
        let name = &axis.name;
        if axes[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(InputError::new(format!("`--matrix {name}` is given twice"))
                .hint("list all its values in one, with commas between them"));
        }
        if target.vars.get(name).is_some_and(|variable| variable.secret) {
            return Err(InputError::new(format!(
                "`{name}` is a secret, and the reports of a matrix show each value"
            ))
            .hint("make a run for each value, with --set"));
        }
        let words = axis.words();
        let extend = |setting: &Setting, (value, word): (&String, &String)| {
            let mut setting = setting.clone();
            setting.set.push(Assignment { name: name.clone(), text: value.clone() });
            setting.words.push(word.clone());
            setting
        };
        settings = settings
            .iter()
            .flat_map(|setting| axis.values.iter().zip(&words).map(|pair| extend(setting, pair)))
            .collect();
    }
    Ok(settings)
}

impl RunNames {
    pub(super) fn next(&mut self, words: &[String]) -> String {
        let mut base = slug(&words.join("_"));
        base.truncate(NAME_LENGTH);
        if base.is_empty() {
            base.push_str("run");
        }
        let mut name = base.clone();
        for count in 2.. {
            if self.0.insert(name.clone()) {
                break;
            }
            name = format!("{base}-{count}");
        }
        name
    }
}

/// Has no dot, so it is never the name of a report.
fn slug(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let joined = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    joined.trim_start_matches(['_', '-']).into()
}
