//! A command. One string is one argument, and no shell is involved.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::toml_errors::as_command;
use crate::source::{At, InputError, Place};
use crate::template::scope::Scope;
use crate::template::{Template, TextTemplate};

/// The variables that hold what a user gave.
const USERS_TEXT: [&str; 7] =
    ["worker", "workers", "resource", "resources", "value", "values", "held"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "At<Vec<TextTemplate>>")]
#[schemars(inline, description = "")]
pub(crate) struct Argv(At<Vec<TextTemplate>>);

impl TryFrom<At<Vec<TextTemplate>>> for Argv {
    type Error = String;

    fn try_from(words: At<Vec<TextTemplate>>) -> Result<Self, String> {
        match words.value.as_slice() {
            [only] if only.is_literal() && is_line(only.source()) => {
                let error = only.place().error("this is taken for the name of a program");
                Err(error.hint(as_command(only.source())).raise())
            }
            _ => Ok(Self(words)),
        }
    }
}

/// Whether `word` is a name with arguments, and no path that has a space in it.
fn is_line(word: &str) -> bool {
    word.split_once(' ').is_some_and(|(first, _)| !first.contains('/'))
}

impl Argv {
    pub(crate) fn render(&self, scope: &Scope) -> Result<Vec<String>, InputError> {
        let mut argv = Vec::new();
        for template in self.0.iter() {
            for word in template.words(scope)? {
                if let Some(text) = scope.option_like.iter().find(|text| word.starts_with(&***text))
                    && template.uses(&USERS_TEXT)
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
