//! Strings with `{{ }}` in them, compiled when their file is read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use minijinja::Value;
use regex::{Regex, RegexBuilder};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::scope::Scope;
use super::sink::{self, Sink};
use super::source::{At, Place, SpecError, typed_as};

/// Room for a pattern that lists every resource.
const PATTERN_LIMIT: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Template(Rc<Compiled>);

struct Compiled {
    source: At<String>,
    sink: Sink,
    /// The variables that it uses, with any `.field`.
    uses: Vec<String>,
    form: Form,
}

enum Form {
    Literal,
    /// Exactly one `{{ }}`, whose value keeps its type.
    Expression(minijinja::Expression<'static, 'static>),
    Mixed(minijinja::Template<'static, 'static>),
}

impl Template {
    pub(super) fn new(source: At<String>, sink: Sink) -> Result<Self, String> {
        let text = &source.value;
        let (form, uses) = if ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) {
            // A compiled template borrows its text, and is needed until the program ends.
            let text: &'static str = text.clone().leak();
            let inner = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
            let expression = inner.filter(|inner| sink == Sink::Text && !inner.contains("{{"));
            match expression.and_then(|inner| sink.environment().compile_expression(inner).ok()) {
                Some(expression) => {
                    let uses = expression.undeclared_variables(true);
                    (Form::Expression(expression), uses)
                }
                None => {
                    let template = sink
                        .environment()
                        .template_from_str(text)
                        .map_err(|error| describe(&error))?;
                    let uses = template.undeclared_variables(true);
                    (Form::Mixed(template), uses)
                }
            }
        } else {
            (Form::Literal, Default::default())
        };
        let mut uses: Vec<_> = uses.into_iter().filter(|name| !is_builtin(name)).collect();
        uses.sort();
        Ok(Self(Rc::new(Compiled { source, sink, uses, form })))
    }

    pub(crate) fn source(&self) -> &str {
        &self.0.source
    }

    pub(crate) fn place(&self) -> &Place {
        &self.0.source.place
    }

    /// Whether it uses any of the variables `names`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        self.0.uses.iter().any(|used| names.contains(&root(used)))
    }

    pub(crate) fn render(&self, scope: &Scope) -> Result<String, SpecError> {
        let text = match &self.0.form {
            Form::Literal => return Ok(self.source().into()),
            Form::Expression(_) => sink::scalar(&self.evaluate(scope)?),
            Form::Mixed(template) => {
                self.check(scope)?;
                template.render(scope.context())
            }
        };
        let text = text.map_err(|error| describe(&error)).and_then(|text| self.0.sink.finish(text));
        text.map_err(|message| self.place().error(message))
    }

    /// Its text, or if it is exactly one `{{ }}`, that value.
    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Value, SpecError> {
        let Form::Expression(expression) = &self.0.form else {
            return self.render(scope).map(Value::from);
        };
        self.check(scope)?;
        match expression.eval(scope.context()) {
            Ok(value) if value.is_undefined() => Err(self.place().error("the value is undefined")),
            Ok(value) => Ok(value),
            Err(error) => Err(self.place().error(describe(&error))),
        }
    }

    /// One word, or each item if it is a list.
    pub(crate) fn words(&self, scope: &Scope) -> Result<Vec<String>, SpecError> {
        let value = self.evaluate(scope)?;
        let words = match value.try_iter() {
            Ok(items) if sink::is_list(&value) => items.map(|item| sink::scalar(&item)).collect(),
            _ => sink::scalar(&value).map(|word| vec![word]),
        };
        words.map_err(|error| self.place().error(describe(&error)))
    }

    /// Fails if `scope` lacks a variable, even one in a branch that is not taken now.
    pub(super) fn check(&self, scope: &Scope) -> Result<(), SpecError> {
        for used in &self.0.uses {
            let name = root(used);
            let Some(value) = scope.get(name) else {
                return Err(SpecError::unknown("variable", name, scope.names()).at(self.place()));
            };
            if let ("port" | "tls", Some(field)) = (name, used.split('.').nth(1))
                && value.get_attr(field).is_ok_and(|found| found.is_undefined())
            {
                let fields =
                    value.try_iter().into_iter().flatten().map(|field| format!("{name}.{field}"));
                return Err(SpecError::unknown("variable", used, fields).at(self.place()));
            }
        }
        Ok(())
    }
}

fn root(used: &str) -> &str {
    used.split('.').next().unwrap_or(used)
}

fn is_builtin(name: &str) -> bool {
    ["range", "dict", "namespace"].contains(&root(name))
}

fn describe(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (minijinja::ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind} in the template: {detail}"),
        (kind, None) => format!("{kind} in the template"),
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source().fmt(f)
    }
}

/// A type for each sink, so that a key's type says how its insertions are escaped.
macro_rules! templates {
    ($($(#[$doc:meta])* $name:ident: $sink:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name(pub(super) Template);

        impl Deref for $name {
            type Target = Template;

            fn deref(&self) -> &Template {
                &self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Template::new(At::deserialize(input)?, $sink).map(Self).map_err(Error::custom)
            }
        }
        typed_as!($name, { "type": "string" });
    )*};
}

templates! {
    TextTemplate: Sink::Text;
    /// `METHOD /path`.
    RequestTemplate: Sink::Url;
    PatternTemplate: Sink::Pattern;
    LinesTemplate: Sink::Lines;
}

impl PatternTemplate {
    pub(crate) fn compile(&self, scope: &Scope) -> Result<Rc<Regex>, SpecError> {
        thread_local! {
            /// Polls and probes use the same patterns again and again.
            static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default();
        }
        let pattern = self.render(scope)?;
        COMPILED.with_borrow_mut(|compiled| {
            if let Some(regex) = compiled.get(&pattern) {
                return Ok(regex.clone());
            }
            if compiled.len() >= 256 {
                compiled.clear();
            }
            let regex = Rc::new(regex(&pattern).map_err(|message| self.place().error(message))?);
            compiled.insert(pattern, regex.clone());
            Ok(regex)
        })
    }
}

/// Compiles a pattern in which `^` and `$` are the ends of a line.
pub(super) fn regex(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).multi_line(true).size_limit(PATTERN_LIMIT).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default();
        format!("bad pattern: {}", cause.strip_prefix("error: ").unwrap_or(cause))
    })
}

/// A command. One string is one argument, and no shell is involved.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub(crate) struct Argv(At<Vec<TextTemplate>>);

impl Argv {
    pub(crate) fn render(&self, scope: &Scope) -> Result<Vec<String>, SpecError> {
        let mut argv = Vec::new();
        for template in self.0.iter() {
            for word in template.words(scope)? {
                let opens = |text: &&crate::verdict::Text| word.starts_with(&***text);
                if let Some(text) = scope.option_like.iter().find(opens)
                    && template.uses(&[
                        "worker",
                        "workers",
                        "resource",
                        "resources",
                        "value",
                        "values",
                        "held",
                        "before",
                    ])
                    && !template.source().starts_with('-')
                {
                    let message = format!(
                        "`{text}` would be taken for an option, so this target cannot send it"
                    );
                    return Err(template.place().error(message));
                }
                argv.push(word);
            }
        }
        if argv.is_empty() {
            return Err(self.0.place.error("the command is empty"));
        }
        Ok(argv)
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.0.iter().map(Deref::deref)
    }

    pub(super) fn place(&self) -> &Place {
        &self.0.place
    }
}
