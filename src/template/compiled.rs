//! One template: compiles it, and fills it in.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use minijinja::machinery::{Instruction, get_compiled_template};
use minijinja::{ErrorKind, Value};
use regex::Regex;

use super::errors::{check_filters, describe, place_of};
use super::escaping::{self, Escaping};
use super::pattern::RegexCache;
use super::scope::Scope;
use super::{limits, tags};
use crate::source::{At, InputError, Place, nearest};

#[derive(Clone)]
pub(crate) struct Template(Rc<CompiledTemplate>);

struct CompiledTemplate {
    source: At<String>,
    escaping: Escaping,
    /// The variables that it uses, with any `.field`.
    uses: Vec<String>,
    form: Form,
    /// Used only if it is a pattern.
    regexes: RegexCache,
}

enum Form {
    Literal,
    /// Exactly one `{{ }}`, whose value keeps its type.
    Expression(minijinja::Expression<'static, 'static>),
    Mixed(minijinja::Template<'static, 'static>),
}

impl Template {
    pub(crate) fn new(source: At<String>, escaping: Escaping) -> Result<Self, InputError> {
        let text = &source.value;
        let (form, uses) = if ["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)) {
            let text = interned(text);
            let inner = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
            let expression =
                inner.filter(|inner| escaping == Escaping::Text && !inner.contains("{{"));
            match expression.and_then(|inner| escaping.environment().compile_expression(inner).ok())
            {
                Some(expression) => {
                    let uses = expression.undeclared_variables(true);
                    (Form::Expression(expression), uses)
                }
                None => {
                    let template = escaping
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
            check_filters(&source, escaping)?;
        }
        let mut uses: Vec<_> = uses.into_iter().filter(|name| !is_builtin(name)).collect();
        uses.sort();
        Ok(Self(Rc::new(CompiledTemplate {
            source,
            escaping,
            uses,
            form,
            regexes: RegexCache::default(),
        })))
    }

    pub(crate) fn source(&self) -> &str {
        &self.0.source
    }

    pub(crate) fn place(&self) -> &Place {
        &self.0.source.place
    }

    /// Whether it uses any of the variables `names`, each of which may have a `.field`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        self.0.uses.iter().any(|used| names.contains(&root(used)) || names.contains(&used.as_str()))
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.0.form, Form::Literal)
    }

    /// Whether it uses a variable that has only a stand-in value in `scope`.
    pub(crate) fn uses_stand_in(&self, scope: &Scope) -> bool {
        self.0.uses.iter().any(|used| scope.is_stand_in(root(used)))
    }

    pub(crate) fn render(&self, scope: &Scope) -> Result<String, InputError> {
        let text = match &self.0.form {
            Form::Literal => return Ok(self.source().into()),
            Form::Expression(_) => escaping::scalar(&self.evaluate(scope)?),
            Form::Mixed(template) => {
                self.check(scope)?;
                limits::render(template, self.context(scope))
            }
        };
        let text = text.or_else(|error| self.recover(&error, scope))?;
        self.0.escaping.finish(text).map_err(|error| error.at(self.place()))
    }

    /// Its text, or if it is exactly one `{{ }}`, that value.
    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Value, InputError> {
        let Form::Expression(expression) = &self.0.form else {
            return self.render(scope).map(Value::from);
        };
        self.check(scope)?;
        let defined = |value: Value| {
            if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
        };
        let value = expression.eval(self.context(scope)).and_then(defined);
        value.or_else(|error| self.recover(&error, scope).map(Value::from))
    }

    pub(super) fn expression(&self) -> Option<&minijinja::Expression<'static, 'static>> {
        match &self.0.form {
            Form::Expression(expression) => Some(expression),
            _ => None,
        }
    }

    /// In a file that a target inherits, `here` is still the folder of that file's own target.
    fn context(&self, scope: &Scope) -> Value {
        match self.place().file().and_then(|file| file.base.as_ref()) {
            Some(base) if self.uses(&["here"]) => scope.with("here", base.path()).context(),
            _ => scope.context(),
        }
    }

    /// Fills it in, and compiles the text as a pattern.
    pub(super) fn regex(&self, scope: &Scope) -> Result<Rc<Regex>, InputError> {
        let will_recur = !self.uses(&["serial", "now"]);
        self.0.regexes.get(self.render(scope)?, will_recur).map_err(|error| error.at(self.place()))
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
                return Err(scope.unknown_variable(name).at(&self.place_of_use(name)));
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

    /// Returns `error`, unless a stand-in value may have caused it. The real value may well work,
    /// so the template's own text is then given in place of its result.
    fn recover(&self, error: &minijinja::Error, scope: &Scope) -> Result<String, InputError> {
        let stand_ins =
            self.0.uses.iter().map(|used| root(used)).filter(|name| scope.is_stand_in(name));
        let mut stand_ins = stand_ins.filter_map(|name| scope.get(name));
        // A refusal quotes the text that it refuses. If that is no stand-in, the error is real.
        let refusal = error.detail().filter(|detail| detail.contains("this target cannot send"));
        if !stand_ins.any(|value| refusal.is_none_or(|why| why.contains(&value.to_string()))) {
            let skipped = if matches!(self.0.form, Form::Expression(_)) { "{{".len() } else { 0 };
            return Err(describe(error).at(&place_of(error, &self.0.source, skipped)));
        }
        Ok(match self.0.escaping {
            Escaping::Pattern => regex::escape(self.source()),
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

/// A compiled template borrows its text until the program ends. The same text is kept only once,
/// however often its file is read.
fn interned(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let text = texts.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
    texts.insert(text);
    text
}

/// Whether `text`, taken as a template, may read the variable `name`.
pub(crate) fn reads(text: &str, name: &str) -> bool {
    if !text.contains(name) {
        return false;
    }
    let Ok(template) = Escaping::Text.environment().template_from_str(text) else {
        return false;
    };
    // `undeclared_variables` misses some, as in `tls.cert[:-4]` and `{% set tls = tls %}`.
    let compiled = get_compiled_template(&template);
    let programs = compiled.blocks.values().chain([&compiled.instructions]);
    programs
        .flat_map(|program| (0..).map_while(|index| program.get(index)))
        .any(|instruction| matches!(instruction, Instruction::Lookup(found) if *found == name))
}

/// `port` of `port.web`.
fn root(used: &str) -> &str {
    used.split('.').next().unwrap_or(used)
}

fn is_builtin(name: &str) -> bool {
    ["range", "dict", "namespace"].contains(&root(name))
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source() && self.0.escaping == other.0.escaping
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.source(), f)
    }
}
