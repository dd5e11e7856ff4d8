//! Strings with `{{ }}` in them, compiled when their file is read.

pub(crate) mod argv;
pub(crate) mod escaping;
mod limits;
pub(crate) mod scope;
pub(crate) mod tags;
pub(crate) mod tree;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use minijinja::machinery::{Instruction, get_compiled_template};
use minijinja::{ErrorKind, Value};
use regex::{Regex, RegexBuilder};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::source::{At, InputError, Place, nearest, typed_as};
use crate::template::escaping::Sink;
use crate::template::scope::Scope;

/// Room for a pattern that lists every resource.
const PATTERN_LIMIT: usize = 256 << 20;

/// The filters that a hint may suggest.
const FILTERS: [&str; 22] = [
    "base64", "date", "default", "first", "int", "items", "join", "last", "length", "list",
    "lower", "map", "max", "min", "number", "reject", "replace", "select", "sort", "split", "trim",
    "upper",
];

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
    pub(crate) fn new(source: At<String>, sink: Sink) -> Result<Self, InputError> {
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
                        .map_err(|error| describe(&error).at(&place_of(&error, &source, 0)))?;
                    let uses = template.undeclared_variables(true);
                    (Form::Mixed(template), uses)
                }
            }
        } else {
            (Form::Literal, Default::default())
        };
        if !matches!(form, Form::Literal) {
            check_filters(&source, sink)?;
            source.place.source().variables.borrow_mut().extend(lookups(text, sink));
        }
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

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.0.form, Form::Literal)
    }

    /// Whether what it gives in `scope` is not what it would give in a real run.
    pub(crate) fn uses_stand_in(&self, scope: &Scope) -> bool {
        self.0.uses.iter().any(|used| scope.is_stand_in(root(used)))
    }

    pub(crate) fn render(&self, scope: &Scope) -> Result<String, InputError> {
        let text = match &self.0.form {
            Form::Literal => return Ok(self.source().into()),
            Form::Expression(_) => escaping::scalar(&self.evaluate(scope)?),
            Form::Mixed(template) => {
                self.check(scope)?;
                limits::render(template, scope.context())
            }
        };
        let text = text.or_else(|error| self.excuse(&error, scope))?;
        self.0.sink.finish(text).map_err(|error| error.at(self.place()))
    }

    /// Its text, or if it is exactly one `{{ }}`, that value.
    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Value, InputError> {
        let Form::Expression(expression) = &self.0.form else {
            return self.render(scope).map(Value::from);
        };
        self.check(scope)?;
        limits::begin();
        let defined = |value: Value| {
            if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
        };
        let value = expression.eval(scope.context()).and_then(defined);
        value.or_else(|error| self.excuse(&error, scope).map(Value::from))
    }

    /// One word, or each item if it is a list.
    pub(crate) fn words(&self, scope: &Scope) -> Result<Vec<String>, InputError> {
        let value = self.evaluate(scope)?;
        let words = match value.try_iter() {
            Ok(items) if escaping::is_list(&value) => {
                items.map(|item| escaping::scalar(&item)).collect()
            }
            _ => escaping::scalar(&value).map(|word| vec![word]),
        };
        words.map_err(|error| describe(&error).at(self.place()))
    }

    /// Fails if `scope` lacks a variable, even one in a branch that is not taken now.
    pub(crate) fn check(&self, scope: &Scope) -> Result<(), InputError> {
        for used in &self.0.uses {
            let name = root(used);
            let Some(value) = scope.get(name) else {
                return Err(scope.lacks(name).at(&self.place_of_use(name)));
            };
            if let ("port" | "tls", Some(field)) = (name, used.split('.').nth(1))
                && value.get_attr(field).is_ok_and(|found| found.is_undefined())
            {
                let fields: Vec<_> =
                    value.try_iter().into_iter().flatten().map(|known| known.to_string()).collect();
                let hint = match nearest(field, fields.iter().map(String::as_str)) {
                    Some(nearest) => format!("did you mean `{name}.{nearest}`?"),
                    None if name == "port" => format!("add \"{field}\" to `ports`"),
                    None => "use `tls.cert` or `tls.key`".into(),
                };
                let place = self.place_of_use(used);
                return Err(place.error(format!("unknown variable `{used}`")).hint(hint));
            }
        }
        Ok(())
    }

    /// A stand-in may be unfit where the real value is not: the template then stands for itself.
    fn excuse(&self, error: &minijinja::Error, scope: &Scope) -> Result<String, InputError> {
        let stand_ins =
            self.0.uses.iter().map(|used| root(used)).filter(|name| scope.is_stand_in(name));
        let mut stand_ins = stand_ins.filter_map(|name| scope.get(name));
        // A refusal quotes the text that it is about, which may be a user's.
        let refusal = error.detail().filter(|detail| detail.contains("this target cannot send"));
        if !stand_ins.any(|value| refusal.is_none_or(|why| why.contains(&value.to_string()))) {
            let skipped = if matches!(self.0.form, Form::Expression(_)) { "{{".len() } else { 0 };
            return Err(describe(error).at(&place_of(error, &self.0.source, skipped)));
        }
        Ok(match self.0.sink {
            Sink::Pattern => regex::escape(self.source()),
            _ => self.source().into(),
        })
    }

    fn place_of_use(&self, used: &str) -> Place {
        let text = self.source();
        let is_it = |name: &tags::Name<'_>| {
            !name.is_filter && name.text == root(used) && text[name.start..].starts_with(used)
        };
        let start = tags::names(text).into_iter().find(is_it).map(|name| name.start);
        start.map_or_else(
            || self.place().clone(),
            |start| self.place().part(text, start..start + used.len()),
        )
    }
}

/// Every name that the compiled template looks up, those of its own variables too.
/// `undeclared_variables` misses some, as in `tls.cert[:-4]` and `{% set tls = tls %}`.
fn lookups(text: &str, sink: Sink) -> Vec<String> {
    let Ok(template) = sink.environment().template_from_str(text) else {
        return Vec::new();
    };
    let compiled = get_compiled_template(&template);
    let programs = compiled.blocks.values().chain([&compiled.instructions]);
    let instructions = programs.flat_map(|program| (0..).map_while(|index| program.get(index)));
    let name = |instruction: &Instruction<'_>| match instruction {
        Instruction::Lookup(name) => Some(name.to_string()),
        _ => None,
    };
    instructions.filter_map(name).collect()
}

/// The engine would miss an unknown filter until a run takes the branch that has it.
fn check_filters(source: &At<String>, sink: Sink) -> Result<(), InputError> {
    let is_unknown = |name: &tags::Name<'_>| {
        let applied = || sink.environment().empty_state().apply_filter(name.text, &[]);
        name.is_filter && applied().is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
    };
    tags::names(source).into_iter().find(is_unknown).map_or(Ok(()), |name| {
        let place = source.place.part(source, name.start..name.start + name.text.len());
        Err(InputError::unknown("filter", name.text, FILTERS).at(&place))
    })
}

/// `skipped` bytes of `source` come before what the engine was given.
fn place_of(error: &minijinja::Error, source: &At<String>, skipped: usize) -> Place {
    let whole_line = || {
        let lines = source.split_inclusive('\n').take(error.line()?);
        Some(lines.fold(0..0, |before, line| before.end..before.end + line.len()))
    };
    let range = error.range().map(|range| range.start + skipped..range.end + skipped);
    let range = range.or_else(whole_line);
    range.map_or_else(|| source.place.clone(), |range| source.place.part(source, range))
}

fn root(used: &str) -> &str {
    used.split('.').next().unwrap_or(used)
}

fn is_builtin(name: &str) -> bool {
    ["range", "dict", "namespace"].contains(&root(name))
}

fn describe(error: &minijinja::Error) -> InputError {
    match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => match detail.split_once(escaping::HINT) {
            Some((message, hint)) => InputError::new(message).hint(hint),
            None => InputError::new(detail),
        },
        (ErrorKind::SyntaxError, detail) => {
            InputError::new(format!("bad template: {}", detail.unwrap_or("its syntax is wrong")))
                .hint(
                    "write `{{ expression }}` or `{% statement %}`, and put braces that are only \
                       text between `{% raw %}` and `{% endraw %}`",
                )
        }
        (ErrorKind::OutOfFuel, _) => {
            InputError::new("the template takes more than the limit of steps")
                .hint("look for a loop inside a loop")
        }
        (ErrorKind::UndefinedError, _) => InputError::new("the value is undefined")
            .hint("check the name after the `.` or in the `[ ]`, or add `| default(VALUE)`"),
        (kind, Some(detail)) => InputError::new(format!("{kind} in the template: {detail}")),
        (kind, None) => InputError::new(format!("{kind} in the template")),
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.source(), f)
    }
}

/// A type for each sink, so that a key's type says how its insertions are escaped.
macro_rules! templates {
    ($($(#[$doc:meta])* $name:ident: $sink:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name(pub(crate) Template);

        impl Deref for $name {
            type Target = Template;

            fn deref(&self) -> &Template {
                &self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Template::new(At::deserialize(input)?, $sink)
                    .map(Self)
                    .map_err(|error| Error::custom(error.raise()))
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
    pub(crate) fn compile(&self, scope: &Scope) -> Result<Rc<Regex>, InputError> {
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
            let regex = Rc::new(regex(&pattern).map_err(|error| error.at(self.place()))?);
            compiled.insert(pattern, regex.clone());
            Ok(regex)
        })
    }
}

/// Compiles a pattern in which `^` and `$` are the ends of a line.
pub(crate) fn regex(pattern: &str) -> Result<Regex, InputError> {
    RegexBuilder::new(pattern).multi_line(true).size_limit(PATTERN_LIMIT).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default();
        let cause = cause.strip_prefix("error: ").unwrap_or(cause);
        InputError::new(format!("bad pattern: {cause}")).hint(if cause.contains("not supported") {
            "match that text too, and put a group around the part that you need"
        } else {
            r"to match one of ( ) [ ] { } . * + ? | ^ $ itself, put \ before it"
        })
    })
}
