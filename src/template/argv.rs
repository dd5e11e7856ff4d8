//! A command. One string is one argument, and no shell is involved.

use std::ops::Deref;

use schemars::JsonSchema;

use super::compiled::Template;
use super::scope::Scope;
use super::tags;
use super::typed::TextTemplate;
use crate::source::{At, FromNode, InputError, Node, NodeValue, Place, ToNode};

/// The variables that hold what a user gave.
const USER_INPUT: [&str; 7] =
    ["worker", "workers", "resource", "resources", "value", "values", "held"];

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(inline, description = "")]
pub(crate) struct Argv(At<Vec<TextTemplate>>);

impl FromNode for Argv {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        if let NodeValue::String(line) = &node.value {
            return Err(node.wrong_type("a list").hint(list_words_hint(line)));
        }
        node.read::<At<Vec<TextTemplate>>>()?.try_into()
    }
}

impl ToNode for Argv {
    fn to_node(&self) -> Node {
        self.0.to_node()
    }
}

impl TryFrom<At<Vec<TextTemplate>>> for Argv {
    type Error = InputError;

    fn try_from(words: At<Vec<TextTemplate>>) -> Result<Self, InputError> {
        match words.value.as_slice() {
            [only] if only.is_literal() && is_command_line(only.source()) => {
                let error = only.place().error("this is taken for the name of a program");
                Err(error.hint(list_words_hint(only.source())))
            }
            _ => Ok(Self(words)),
        }
    }
}

/// Whether `word` is a program with its arguments, rather than a path with a space in it.
fn is_command_line(word: &str) -> bool {
    word.split_once(' ').is_some_and(|(first, _)| !first.contains('/'))
}

/// The hint for a command that was written as one line.
fn list_words_hint(line: &str) -> String {
    // Hides the spaces inside `{{ }}` from the splitting.
    let mut masked = line.to_owned();
    for code in tags::code(line) {
        masked.replace_range(code.clone(), &line[code].replace(' ', "\0"));
    }
    let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '*']) && !line.contains("{{");
    let words = match shlex::split(&masked).filter(|_| !needs_shell) {
        Some(words) => words.iter().map(|word| word.replace('\0', " ")).collect(),
        None => vec!["sh".to_owned(), "-c".into(), line.into()],
    };
    format!("no shell reads a command, so list its words: {words:?}")
}

impl Argv {
    pub(crate) fn render(&self, scope: &Scope) -> Result<Vec<String>, InputError> {
        let mut argv = Vec::new();
        for template in self.0.iter() {
            for word in template.words(scope)? {
                if let Some(text) = scope.option_like.iter().find(|text| word.starts_with(&***text))
                    && template.uses(&USER_INPUT)
                    && !template.source().starts_with('-')
                {
                    return Err(template.place().error(format!(
                        "`{text}` would be taken for an option, so this target cannot send it"
                    )));
                }
                argv.push(word);
            }
        }
        if argv.is_empty() {
            return Err(self.0.place.error("the command is empty").hint("name a program first"));
        }
        Ok(argv)
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.0.iter().map(Deref::deref)
    }

    pub(crate) fn place(&self) -> &Place {
        &self.0.place
    }
}
