//! An action with its templates filled in, ready to be carried out.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use nix::sys::signal::Signal;
use regex::Regex;
use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::config::action::{Action, ActionKind, Body, Patterns, StandardInput, TemplateTable};
use crate::config::file::File;
use crate::config::target::Target;
use crate::source::InputError;
use crate::template::argv::Argv;
use crate::template::scope::Scope;
use crate::template::{PatternTemplate, RequestTemplate};
use crate::verdict::lines::shell_words;

pub(crate) type Pairs = Vec<(String, String)>;

pub(crate) struct Call {
    pub(crate) work: Work,
    pub(crate) patterns: Patterns<Rc<Regex>>,
    pub(crate) timeout: Option<Duration>,
}

pub(crate) enum Work {
    Run(Program),
    Http(HttpRequest),
    Send { lines: String, to: Option<String> },
    Signal(Signal),
    Log,
    Write { path: String, text: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) argv: Vec<String>,
    pub(crate) env: Pairs,
    pub(crate) input: Option<String>,
}

pub(crate) struct HttpRequest {
    pub(crate) method: reqwest::Method,
    pub(crate) path: String,
    pub(crate) json: Option<String>,
    pub(crate) headers: Pairs,
}

impl Action {
    /// `None` if its `when` is false.
    pub(crate) fn fill(&self, scope: &Scope) -> Result<Option<Call>, InputError> {
        let scope = &scope.with_now_and_serial();
        if let Some(when) = &self.when
            && !when.holds(scope)?
        {
            self.templates().iter().try_for_each(|template| template.check(scope))?;
            return Ok(None);
        }
        let work = match &self.kind {
            ActionKind::Run { argv, input, env } => {
                let input = input.as_ref().map(|input| match input {
                    StandardInput::Lines(lines) => lines.render(scope).map(end_line),
                    StandardInput::Json(tree) => tree.to_json(scope),
                });
                Work::Run(Program { input: input.transpose()?, ..Program::new(argv, env, scope)? })
            }
            ActionKind::Http { request, body, headers } => {
                let (method, path) = request_line(request, scope)?;
                let json = match body {
                    Some(Body::Tree(tree)) => Some(tree.to_json(scope)?),
                    Some(Body::Text(text)) => Some(text.render(scope)?),
                    None => None,
                };
                Work::Http(HttpRequest {
                    method,
                    path,
                    json,
                    headers: header_pairs(headers, scope)?,
                })
            }
            ActionKind::Send { lines, to } => {
                Work::Send { lines: end_line(lines.render(scope)?), to: to.as_deref().cloned() }
            }
            ActionKind::Signal(signal) => Work::Signal(signal.0),
            ActionKind::Log => Work::Log,
            ActionKind::Write { path, text } => {
                Work::Write { path: path.render(scope)?, text: text.render(scope)? }
            }
        };
        let compile = |pattern: &Option<PatternTemplate>| {
            pattern.as_ref().map(|p| p.compile(scope)).transpose()
        };
        let patterns = Patterns {
            ok: compile(&self.patterns.ok)?,
            refused: compile(&self.patterns.refused)?,
            missing: compile(&self.patterns.missing)?,
            fatal: compile(&self.patterns.fatal)?,
        };
        Ok(Some(Call { work, patterns, timeout: self.timeout.map(|time| time.0) }))
    }
}

impl Program {
    pub(crate) fn new(argv: &Argv, env: &TemplateTable, scope: &Scope) -> Result<Self, InputError> {
        Ok(Self { argv: argv.render(scope)?, env: pairs(env, scope)?, input: None })
    }

    pub(crate) fn name(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }
}

impl Target {
    /// The path and the text of each file that is generated for a component or a worker's process.
    pub(crate) fn own_files(&self, name: &str, scope: &Scope) -> Result<Pairs, InputError> {
        let files = self.spec(name).into_iter().flat_map(|spec| &spec.files);
        let mut templates = self.worker.paths.iter().filter(|_| self.is_worker(name));
        let fill = |(path, file): (&String, &File)| {
            let path = templates.next().map_or_else(|| Ok(path.clone()), |it| it.render(scope))?;
            file.check_path(&path)?;
            Ok((path, file.render(scope)?))
        };
        files.map(fill).collect()
    }
}

pub(crate) fn pairs(table: &TemplateTable, scope: &Scope) -> Result<Pairs, InputError> {
    table.iter().map(|(name, value)| Ok((name.clone(), value.render(scope)?))).collect()
}

pub(crate) fn header_pairs(table: &TemplateTable, scope: &Scope) -> Result<Pairs, InputError> {
    let headers = pairs(table, scope)?;
    for ((name, value), template) in headers.iter().zip(table.values()) {
        if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
            let error = template.place().error(format!("`{name}` cannot be sent as a header"));
            return Err(error.hint("its name must be one word, and its value one line"));
        }
    }
    Ok(headers)
}

fn request_line(
    template: &RequestTemplate,
    scope: &Scope,
) -> Result<(reqwest::Method, String), InputError> {
    let line = template.render(scope)?;
    let parts = line.split_once(' ').filter(|(_, path)| path.starts_with('/'));
    let parsed = parts.and_then(|(method, path)| Some((method.parse().ok()?, path.to_owned())));
    parsed.ok_or_else(|| {
        let error =
            template.place().error("a request is a method and a path, such as `GET /health`");
        error.hint("the host comes from the component's `url`")
    })
}

fn end_line(mut text: String) -> String {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shell_words(&self.argv))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.work {
            Work::Run(program) => program.fmt(f),
            Work::Http(request) => write!(f, "{} {}", request.method, request.path),
            Work::Send { lines, .. } => f.write_str(&lines.trim_end().replace('\n', "; ")),
            Work::Signal(signal) => signal.fmt(f),
            Work::Log => {
                let pattern = self.patterns.ok.as_ref().map_or("", |ok| ok.as_str());
                write!(f, "a log line that matches `{pattern}`")
            }
            Work::Write { path, .. } => write!(f, "write {path}"),
        }
    }
}
