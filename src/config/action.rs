//! An action as it is written: one thing to do, and how to tell a good reply.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::scalar::{SignalName, Time};
use crate::source::{At, Place, mistake};
use crate::template::argv::Argv;
use crate::template::tree::Tree;
use crate::template::{LinesTemplate, PatternTemplate, RequestTemplate, Template, TextTemplate};

/// The variables that hold values which a worker reports.
pub(crate) const REPORTED: [&str; 3] = ["value", "values", "held"];

pub(crate) type Table = IndexMap<String, TextTemplate>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Keys")]
#[schemars(with = "Keys")]
pub(crate) struct Action {
    pub(crate) kind: Kind,
    pub(crate) patterns: Patterns<PatternTemplate>,
    pub(crate) on: Option<At<String>>,
    pub(crate) when: Option<TextTemplate>,
    pub(crate) timeout: Option<Time>,
    pub(crate) name: Option<String>,
    pub(crate) place: Place,
    /// How many times it runs.
    pub(crate) reach: Reach,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Run {
        argv: Argv,
        input: Option<Input>,
        env: Table,
    },
    Http {
        request: RequestTemplate,
        json: Option<Tree>,
        headers: Table,
    },
    Send {
        lines: LinesTemplate,
        to: Option<At<String>>,
    },
    Signal(SignalName),
    /// Its pattern is `ok`.
    Log,
    Write {
        path: TextTemplate,
        text: TextTemplate,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Lines(LinesTemplate),
    Json(Tree),
}

/// What a reply may hold, as templates or compiled.
#[derive(Clone, Debug)]
pub(crate) struct Patterns<P> {
    pub(crate) ok: Option<P>,
    pub(crate) refused: Option<P>,
    pub(crate) missing: Option<P>,
    pub(crate) fatal: Option<P>,
}

/// An action runs once for each of the smallest things that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Once,
    PerWorker,
    PerCell,
}

/// One thing to do: exactly one of `run`, `http`, `send`, `signal`, `log` and `write`.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an action, such as { run = [\"true\"] } or { http = \"GET /\" }"
)]
#[schemars(rename = "Action")]
struct Keys {
    /// Runs this command in the run directory. The reply is what it prints.
    run: Option<Argv>,
    /// With `run`: lines for its standard input.
    stdin: Option<LinesTemplate>,
    /// With `run`: more environment variables.
    env: Option<Table>,
    /// Sends `METHOD /path` to the component's `url`. The reply is the body.
    http: Option<RequestTemplate>,
    /// With `http`, the body; with `run`, the standard input.
    json: Option<Tree>,
    /// With `http`: more headers.
    headers: Option<Table>,
    /// Writes these lines to a terminal. The reply is what follows, until a pattern matches.
    send: Option<LinesTemplate>,
    /// With `send`: one of the target's `terminals`, in place of the worker's own.
    to: Option<At<String>>,
    /// Signals the component. The reply is what it logs next, until a pattern matches.
    signal: Option<At<SignalName>>,
    /// Waits for a line of the component's log that matches this pattern.
    log: Option<PatternTemplate>,
    /// Replaces this file in the run directory with `text`.
    write: Option<TextTemplate>,
    /// With `write`: the file's contents.
    text: Option<TextTemplate>,
    /// A pattern that a good reply must hold, besides exit status 0 or HTTP status 2xx.
    ok: Option<PatternTemplate>,
    /// The system said no: a rejection in `inject`, "does not fit" in a `probe`.
    refused: Option<PatternTemplate>,
    /// In a `poll` or `probe`: the layer has no such worker or resource.
    missing: Option<PatternTemplate>,
    /// A reply that makes the run an ERROR.
    fatal: Option<PatternTemplate>,
    /// The component or named instance that the action is for.
    on: Option<At<String>>,
    /// The action is left out unless this `{{ expression }}` is true.
    when: Option<TextTemplate>,
    /// How long it may take.
    timeout: Option<Time>,
    /// What errors call it.
    name: Option<String>,
}

impl TryFrom<Keys> for Action {
    type Error = String;

    fn try_from(mut keys: Keys) -> Result<Self, String> {
        let (kind, place) = keys.take_kind()?;
        let left_over = [
            ("stdin", "goes with `run`", keys.stdin.is_some()),
            ("env", "goes with `run`", keys.env.is_some()),
            ("json", "goes with `http`, or with `run` in place of `stdin`", keys.json.is_some()),
            ("headers", "goes with `http`", keys.headers.is_some()),
            ("to", "goes with `send`", keys.to.is_some()),
            ("text", "goes with `write`", keys.text.is_some()),
        ];
        if let Some((key, rule, _)) = left_over.iter().find(|(.., given)| *given) {
            return Err(mistake(format!("`{key}` {rule}"), "remove it, or change the action"));
        }
        let Keys { ok, refused, missing, fatal, on, when, timeout, name, .. } = keys;
        let patterns = Patterns { ok, refused, missing, fatal };
        if let (Kind::Send { .. } | Kind::Signal(_), None) = (&kind, &patterns.ok)
            && let Some(pattern) = patterns.all().next()
        {
            let error = pattern.place().error("without `ok`, no reply is waited for to match this");
            return Err(error.hint("add `ok`, the pattern of a good reply").raise());
        }
        let mut action =
            Self { kind, patterns, on, when, timeout, name, place, reach: Reach::Once };
        action.reach = if action.uses(&["resource", "value"]) {
            Reach::PerCell
        } else if action.uses(&["worker", "values", "held"])
            || matches!(action.kind, Kind::Send { to: None, .. })
        {
            Reach::PerWorker
        } else {
            Reach::Once
        };
        Ok(action)
    }
}

impl Keys {
    fn take_kind(&mut self) -> Result<(Kind, Place), String> {
        let mut kinds = Vec::new();
        if let Some(argv) = self.run.take() {
            let input =
                self.stdin.take().map(Input::Lines).or_else(|| self.json.take().map(Input::Json));
            let env = self.env.take().unwrap_or_default();
            kinds.push((argv.place().clone(), Kind::Run { argv, input, env }));
        }
        if let Some(request) = self.http.take() {
            let (json, headers) = (self.json.take(), self.headers.take().unwrap_or_default());
            kinds.push((request.place().clone(), Kind::Http { request, json, headers }));
        }
        if let Some(lines) = self.send.take() {
            kinds.push((lines.place().clone(), Kind::Send { lines, to: self.to.take() }));
        }
        if let Some(signal) = self.signal.take() {
            kinds.push((signal.place, Kind::Signal(signal.value)));
        }
        if let Some(pattern) = self.log.take() {
            kinds.push((pattern.place().clone(), Kind::Log));
            if self.ok.replace(pattern).is_some() {
                return Err("`log` is its own pattern: remove `ok`".into());
            }
        }
        if let Some(path) = self.write.take() {
            let text = self.text.take().ok_or("`write` needs `text`")?;
            kinds.push((path.place().clone(), Kind::Write { path, text }));
        }
        match <[_; 1]>::try_from(kinds) {
            Ok([(place, kind)]) => Ok((kind, place)),
            Err(_) => Err(mistake(
                "an action does exactly one thing",
                "give it one of `run`, `http`, `send`, `signal`, `log` and `write`; for several, \
                 write a list of actions",
            )),
        }
    }
}

impl Action {
    pub(crate) fn templates(&self) -> Vec<&Template> {
        let mut all: Vec<&Template> = self.patterns.all().map(|pattern| &**pattern).collect();
        all.extend(self.when.as_deref());
        match &self.kind {
            Kind::Run { argv, input, env } => {
                all.extend(argv.templates().chain(env.values().map(|value| &**value)));
                match input {
                    Some(Input::Lines(lines)) => all.push(lines),
                    Some(Input::Json(tree)) => all.extend(tree.templates()),
                    None => {}
                }
            }
            Kind::Http { request, json, headers } => {
                all.push(request);
                all.extend(
                    json.iter()
                        .flat_map(Tree::templates)
                        .chain(headers.values().map(|value| &**value)),
                );
            }
            Kind::Send { lines, .. } => all.push(lines),
            Kind::Write { path, text } => all.extend([&**path, &**text]),
            Kind::Signal(_) | Kind::Log => {}
        }
        all
    }

    /// Whether it uses any of the variables `names`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        self.user_of(names).is_some()
    }

    /// The first of its templates that does.
    pub(crate) fn user_of(&self, names: &[&str]) -> Option<&Template> {
        self.templates().into_iter().find(|template| template.uses(names))
    }

    /// Whether it cannot run without a component.
    pub(crate) fn needs_component(&self) -> bool {
        matches!(self.kind, Kind::Http { .. } | Kind::Signal(_) | Kind::Log)
    }
}

impl<P> Patterns<P> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &P> {
        [&self.ok, &self.refused, &self.missing, &self.fatal].into_iter().flatten()
    }
}
