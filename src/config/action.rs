//! An action as it is written: one thing to do, and how to tell a good reply.

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::config::scalar::{SignalName, Time};
use crate::source::{At, FromNode, InputError, Node, Place, TableBuilder, ToNode, from_table};
use crate::template::argv::Argv;
use crate::template::tree::Tree;
use crate::template::{
    JsonTemplate, LinesTemplate, PatternTemplate, RequestTemplate, Template, TextTemplate,
    group_names,
};

/// The variables that hold values which a worker reports.
pub(crate) const REPORTED: [&str; 3] = ["value", "values", "held"];

pub(crate) type TemplateTable = IndexMap<String, TextTemplate>;

// A program makes one with `Action::try_from(ActionKeys { .. })`, which checks it as in a file.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(with = "ActionKeys")]
pub(crate) struct Action {
    pub(crate) kind: ActionKind,
    pub(crate) patterns: Patterns<PatternTemplate>,
    pub(crate) on: Option<At<String>>,
    pub(crate) when: Option<TextTemplate>,
    pub(crate) timeout: Option<Time>,
    pub(crate) name: Option<String>,
    pub(crate) place: Place,
    /// How many times it runs.
    pub(crate) reach: Reach,
    /// It uses a worker's own variables, or is for a worker's process.
    pub(crate) is_bound: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ActionKind {
    Run {
        argv: Argv,
        input: Option<StandardInput>,
        env: TemplateTable,
    },
    Http {
        request: RequestTemplate,
        body: Option<Body>,
        headers: TemplateTable,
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StandardInput {
    Lines(LinesTemplate),
    Json(Tree),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Tree(Tree),
    Text(JsonTemplate),
}

/// What a reply may hold, as templates or compiled.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Patterns<P> {
    pub(crate) ok: Option<P>,
    pub(crate) refused: Option<P>,
    pub(crate) missing: Option<P>,
    pub(crate) fatal: Option<P>,
}

/// How many times an action runs: for each resource of each worker if its templates use
/// `resource` or `value`, for each worker if they use a worker's variables, or else once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Once,
    PerWorker,
    PerCell,
}

/// One thing to do: exactly one of `run`, `http`, `send`, `signal`, `log` and `write`.
#[derive(Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Action")]
pub(crate) struct ActionKeys {
    /// Runs this command in the run directory. The reply is what it prints.
    pub(crate) run: Option<Argv>,
    /// With `run`: lines for its standard input.
    pub(crate) stdin: Option<LinesTemplate>,
    /// With `run`: more environment variables.
    pub(crate) env: Option<TemplateTable>,
    /// Sends `METHOD /path` to the component's `url`. The reply is the body.
    pub(crate) http: Option<RequestTemplate>,
    /// With `http`, the body; with `run`, the standard input.
    pub(crate) json: Option<Tree>,
    /// With `http`, in place of `json`: the body as JSON text. Each `{{ }}` gives a JSON value.
    pub(crate) json_text: Option<JsonTemplate>,
    /// With `http`: more headers.
    pub(crate) headers: Option<TemplateTable>,
    /// Writes these lines to a terminal. The reply is what follows, until a pattern matches.
    pub(crate) send: Option<LinesTemplate>,
    /// With `send`: one of the target's `terminals`, in place of the worker's own.
    pub(crate) to: Option<At<String>>,
    /// Signals the component. The reply is what it logs next, until a pattern matches.
    pub(crate) signal: Option<At<SignalName>>,
    /// Waits for a line of the component's log that matches this pattern.
    pub(crate) log: Option<PatternTemplate>,
    /// Replaces this file in the run directory with `text`.
    pub(crate) write: Option<TextTemplate>,
    /// With `write`: the file's contents.
    pub(crate) text: Option<TextTemplate>,
    /// A pattern that a good reply must hold, besides exit status 0 or HTTP status 2xx.
    pub(crate) ok: Option<PatternTemplate>,
    /// The system said no: a rejection in `inject`, "does not fit" in a `probe`.
    pub(crate) refused: Option<PatternTemplate>,
    /// In a `poll` or `probe`: the layer has no such worker or resource.
    pub(crate) missing: Option<PatternTemplate>,
    /// A reply that makes the run an ERROR.
    pub(crate) fatal: Option<PatternTemplate>,
    /// The component or named instance that the action is for.
    pub(crate) on: Option<At<String>>,
    /// The action is left out unless this `{{ expression }}` is true.
    pub(crate) when: Option<TextTemplate>,
    /// How long it may take.
    pub(crate) timeout: Option<Time>,
    /// What errors call it.
    pub(crate) name: Option<String>,
}

from_table! {
    ActionKeys, "an action" like r#"{ run = ["true"] } or { http = "GET /" }"# {
        run, stdin, env, http, json, json_text, headers, send, to, signal, log, write, text,
        ok, refused, missing, fatal, on, when, timeout, name,
    }
}

impl FromNode for Action {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.read::<ActionKeys>()?.try_into()
    }
}

impl ToNode for Action {
    fn to_node(&self) -> Node {
        let Self { kind, patterns, on, when, timeout, name, place: _, reach: _, is_bound: _ } =
            self;
        let Patterns { ok, refused, missing, fatal } = patterns;
        let table = TableBuilder::default().optional("name", name);
        let table = match kind {
            ActionKind::Run { argv, input, env } => {
                let table = table.key("run", argv).unless_empty("env", env);
                match input {
                    Some(StandardInput::Lines(lines)) => table.key("stdin", lines),
                    Some(StandardInput::Json(tree)) => table.key("json", tree),
                    None => table,
                }
            }
            ActionKind::Http { request, body, headers } => {
                let table = table.key("http", request);
                let table = match body {
                    Some(Body::Tree(tree)) => table.key("json", tree),
                    Some(Body::Text(text)) => table.key("json_text", text),
                    None => table,
                };
                table.unless_empty("headers", headers)
            }
            ActionKind::Send { lines, to } => table.key("send", lines).optional("to", to),
            ActionKind::Signal(signal) => table.key("signal", signal),
            ActionKind::Log => table,
            ActionKind::Write { path, text } => table.key("write", path).key("text", text),
        };
        table
            .optional(if *kind == ActionKind::Log { "log" } else { "ok" }, ok)
            .optional("refused", refused)
            .optional("missing", missing)
            .optional("fatal", fatal)
            .optional("on", on)
            .optional("when", when)
            .optional("timeout", timeout)
            .build()
    }
}

impl TryFrom<ActionKeys> for Action {
    type Error = InputError;

    fn try_from(mut keys: ActionKeys) -> Result<Self, InputError> {
        let (kind, place) = keys.take_kind()?;
        let left_over = [
            ("stdin", "goes with `run`", keys.stdin.is_some()),
            ("env", "goes with `run`", keys.env.is_some()),
            ("json", "goes with `http`, or with `run` in place of `stdin`", keys.json.is_some()),
            ("json_text", "goes with `http`, in place of `json`", keys.json_text.is_some()),
            ("headers", "goes with `http`", keys.headers.is_some()),
            ("to", "goes with `send`", keys.to.is_some()),
            ("text", "goes with `write`", keys.text.is_some()),
        ];
        if let Some((key, rule, _)) = left_over.iter().find(|(.., given)| *given) {
            return Err(
                InputError::new(format!("`{key}` {rule}")).hint("remove it, or change the action")
            );
        }
        let ActionKeys { ok, refused, missing, fatal, on, when, timeout, name, .. } = keys;
        let patterns = Patterns { ok, refused, missing, fatal };
        if let (ActionKind::Send { .. } | ActionKind::Signal(_), None) = (&kind, &patterns.ok)
            && let Some(pattern) = patterns.all().next()
        {
            let error = pattern.place().error("without `ok`, no reply is waited for to match this");
            return Err(error.hint("add `ok`, the pattern of a good reply"));
        }
        let mut action = Self {
            kind,
            patterns,
            on,
            when,
            timeout,
            name,
            place,
            reach: Reach::Once,
            is_bound: false,
        };
        action.reach = if action.uses(&["resource", "value"]) {
            Reach::PerCell
        } else if action.uses(&["worker", "values", "held"])
            || matches!(action.kind, ActionKind::Send { to: None, .. })
        {
            Reach::PerWorker
        } else {
            Reach::Once
        };
        Ok(action)
    }
}

impl ActionKeys {
    fn take_kind(&mut self) -> Result<(ActionKind, Place), InputError> {
        let mut kinds = Vec::new();
        if let Some(argv) = self.run.take() {
            let input = self
                .stdin
                .take()
                .map(StandardInput::Lines)
                .or_else(|| self.json.take().map(StandardInput::Json));
            let env = self.env.take().unwrap_or_default();
            kinds.push((argv.place().clone(), ActionKind::Run { argv, input, env }));
        }
        if let Some(request) = self.http.take() {
            let tree = self.json.take().map(Body::Tree);
            let body = tree.or_else(|| self.json_text.take().map(Body::Text));
            let headers = self.headers.take().unwrap_or_default();
            kinds.push((request.place().clone(), ActionKind::Http { request, body, headers }));
        }
        if let Some(lines) = self.send.take() {
            kinds.push((lines.place().clone(), ActionKind::Send { lines, to: self.to.take() }));
        }
        if let Some(signal) = self.signal.take() {
            kinds.push((signal.place, ActionKind::Signal(signal.value)));
        }
        if let Some(pattern) = self.log.take() {
            kinds.push((pattern.place().clone(), ActionKind::Log));
            if self.ok.replace(pattern).is_some() {
                return Err(InputError::new("`log` is its own pattern: remove `ok`"));
            }
        }
        if let Some(path) = self.write.take() {
            let text = self.text.take().ok_or_else(|| InputError::new("`write` needs `text`"))?;
            kinds.push((path.place().clone(), ActionKind::Write { path, text }));
        }
        match <[_; 1]>::try_from(kinds) {
            Ok([(place, kind)]) => Ok((kind, place)),
            Err(_) => Err(InputError::new("an action does exactly one thing").hint(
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
            ActionKind::Run { argv, input, env } => {
                all.extend(argv.templates().chain(env.values().map(|value| &**value)));
                match input {
                    Some(StandardInput::Lines(lines)) => all.push(lines),
                    Some(StandardInput::Json(tree)) => all.extend(tree.templates()),
                    None => {}
                }
            }
            ActionKind::Http { request, body, headers } => {
                all.push(request);
                match body {
                    Some(Body::Tree(tree)) => all.extend(tree.templates()),
                    Some(Body::Text(text)) => all.push(text),
                    None => {}
                }
                all.extend(headers.values().map(|value| &**value));
            }
            ActionKind::Send { lines, .. } => all.push(lines),
            ActionKind::Write { path, text } => all.extend([&**path, &**text]),
            ActionKind::Signal(_) | ActionKind::Log => {}
        }
        all
    }

    /// Whether it uses any of the variables `names`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        self.template_using(names).is_some()
    }

    /// Whether it is about one worker, by that worker's name or by something of its own.
    pub(crate) fn names_worker(&self) -> bool {
        self.is_bound || self.uses(&["worker"])
    }

    /// The first of its templates that uses any of the variables `names`.
    pub(super) fn template_using(&self, names: &[&str]) -> Option<&Template> {
        self.templates().into_iter().find(|template| template.uses(names))
    }

    /// The names of the groups in its `ok`.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &str> {
        self.patterns.ok.iter().flat_map(|ok| group_names(ok.source()))
    }

    pub(super) fn bind_to_worker(&mut self) {
        (self.is_bound, self.reach) = (true, self.reach.max(Reach::PerWorker));
    }

    /// Whether it cannot run without a component.
    pub(crate) fn needs_component(&self) -> bool {
        matches!(self.kind, ActionKind::Http { .. } | ActionKind::Signal(_) | ActionKind::Log)
    }
}

impl<P> Patterns<P> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &P> {
        [&self.ok, &self.refused, &self.missing, &self.fatal].into_iter().flatten()
    }
}
